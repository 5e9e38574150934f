"""The `disaggregator` core: a window of readings in, a packet out."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from ...golden.cnn.network import OUTPUT
from ...golden.packets import WORD_BYTES, Flags
from ...golden.plan.transformer.instructions import Finish, Unit
from ...golden.plan.transformer.plan import BUS_BYTES
from ...golden.plan.transformer.program import Program
from ...golden.transformer.graph import READINGS
from ...golden.transformer.parameters import parameters, tag
from ..arith.store import LOAD, load_in_turn
from ..bus.frames import FLAG_BITS, FixLength, framed
from ..bus.reader import FETCHED, OFFSET_BITS
from ..stream.ports import Stage, Stream, Tap, among, array, bits, chain, fires, join
from ..stream.rows import Abreast
from .embedding import Embedding
from .emit import Emitter
from .fetch import Fetcher
from .finish import Finisher
from .matrix import Multiplier, Scaler
from .norm import Affine, normaliser
from .operands import Operands
from .residuals import Residuals
from .restack import Restack
from .sequencer import Sequencer
from .values import READING, WIDE, feed, merge
from .weights import Fill, Weights


class Disaggregator(Stage):
    """Takes a window, a reading a beat, and gives its packet before it takes the next.

    `load` takes the `parameter_bytes` of any network of the same shape, while no window is under way.
    `busy` is high from the cycle after a window's first beat until its packet has left.
    Under a streamed plan, `requests` and `fetched` join a `Reader` of the `weight_image`.
    `taps` has each node's values, for simulation. `golden.plan.transformer.timing` gives their cycles.
    """

    load: Stream
    busy: Signal
    requests: Stream
    fetched: Stream

    def __init__(self, program: Program) -> None:
        self._program, shape, vectors = program, program.network.shape, program.plan.vectors
        self._parameters = loaded = parameters(program.network)
        self._frames = FixLength(width=READING.width, beats=shape.window)
        self._sequencer, self._embedding = (
            Sequencer(program),
            Embedding(shape, program.network.encoding, loaded),
        )
        self._finisher, self._residuals = Finisher(program, loaded.tables), Residuals(program)
        self._results = stream.Signature(array(WIDE, vectors)).create(path=("results",))
        memory = {"requests": Out(stream.Signature(OFFSET_BITS)), "fetched": In(stream.Signature(FETCHED))}
        super().__init__(
            framed(READING.width),
            framed(8 * WORD_BYTES),
            load=In(LOAD),
            busy=Out(1),
            **(memory if program.plan.streamed else {}),
        )
        self.taps = {READINGS: self._frames.o, **self._embedding.taps, **self._node_taps(), OUTPUT: self.o}

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, loaded, results = self._program, self._parameters, self._results
        shape, vectors = program.network.shape, program.plan.vectors
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.embedding = embedding = self._embedding
        m.submodules.multiplier = multiplier = Multiplier(program)
        m.submodules.scaler = scaler = Scaler(program, loaded.scaling)
        m.submodules.normalise = normalise = Abreast([normaliser(shape.width) for _ in range(vectors)])
        m.submodules.affine = affine = Affine(loaded.norms, width=shape.width, vectors=vectors)
        m.submodules.finisher = finisher = self._finisher
        m.submodules.restack = restack = Restack(program)
        m.submodules.emitter = emitter = Emitter(program, loaded.limits)
        m.submodules.operands = operands = Operands(program)
        m.submodules.residuals = residuals = self._residuals
        m.submodules.weights = weights = Weights(program, b"" if program.plan.streamed else loaded.matrices)

        instruction, sent = sequencer.instruction, fires(self.o) & self.o.payload.last
        for unit in (multiplier, scaler, finisher, restack, operands, residuals):
            m.d.comb += unit.instruction.eq(instruction)
        started = {Unit.NORM: residuals, Unit.MULTIPLY: multiplier, Unit.RESTACK: restack, Unit.EMIT: emitter}
        m.d.comb += [
            unit.start.eq(sequencer.start & (instruction.unit == kind)) for kind, unit in started.items()
        ]
        keeps = instruction.finish <= Finish.BOTH
        m.d.comb += sequencer.done.eq(Mux(keeps, residuals.done, operands.done) | restack.done | sent)

        tokens = stream.Signature(results.payload.shape()).create(path=("tokens",))
        m.d.comb += [
            embedding.o.ready.eq(1),
            tokens.valid.eq(embedding.o.valid),
            bits(tokens.payload).eq(embedding.o.payload.replicate(vectors)),
            affine.first.eq(instruction.parameters),
            normalise.o.ready.eq(1),
        ]
        merge(m, [tokens, scaler.o, affine.o], results)
        feed(m, results, residuals.i, when=keeps)
        for source, sink in ((residuals.rows, normalise.i), (normalise.o, affine.i), (results, finisher.i)):
            feed(m, source, sink)
        for source, sink in (
            (multiplier.o, scaler.i),
            (finisher.shares, scaler.shares),
            (finisher.o, operands.i),
            (restack.o, weights.restacked),
            (emitter.o, self.o),
        ):
            join(m, source, sink)
        m.d.comb += [
            operands.request.eq(Mux(instruction.unit == Unit.RESTACK, restack.request, multiplier.request)),
            multiplier.operands.eq(operands.words),
            restack.operands.eq(operands.words),
            weights.address.eq(multiplier.address),
            multiplier.weights.eq(weights.word),
            residuals.address.eq(emitter.address),
            residuals.read.eq(emitter.read),
            emitter.values.eq(residuals.values),
        ]

        flags, taken = self._take_window(m, sent)
        if program.plan.streamed:
            matrices = self._fetch(m, taken, multiplier.claim, weights.filled, emitter.void)
        else:
            matrices = self._load_matrices(m, weights.filled)
        m.d.comb += emitter.flags.eq(flags | Mux(emitter.void, int(Flags.NO_WEIGHTS), 0))
        load_in_turn(
            m, self.load, [*(each.load for each in (embedding, affine, scaler, finisher, emitter)), matrices]
        )
        return m

    def _take_window(self, m: Module, sent: Value) -> tuple[Signal, Value]:
        """Its flags, and the cycle of its last reading."""
        readings, frames = chain(m, self.i, [("frames", self._frames)]), self._frames
        flags, working = Signal(FLAG_BITS), Signal()
        feed(m, readings, self._embedding.i, when=~working)
        m.d.comb += [
            readings.ready.eq(~working),
            frames.flags.ready.eq(1),
            self.busy.eq(frames.busy | working),
        ]
        m.d.sync += working.eq(frames.flags.valid | working & ~sent)
        with m.If(frames.flags.valid):
            m.d.sync += flags.eq(frames.flags.payload)
        return flags, frames.flags.valid

    def _load_matrices(self, m: Module, writes: Stream) -> Stream:
        m.submodules.fill = fill = Fill(self._program, width=1)
        load: Stream = LOAD.flip().create(path=("matrices",))
        m.d.comb += [fill.i.payload.eq(load.data), fill.i.valid.eq(load.valid), load.done.eq(fill.wraps)]
        join(m, fill.o, writes)
        return load

    def _fetch(self, m: Module, start: Value, claim: Stream, writes: Stream, failed: Signal) -> Stream:
        m.submodules.fetcher = fetcher = Fetcher(self._program, tag(self._parameters.matrices))
        fill = Fill(self._program, width=BUS_BYTES)
        m.submodules.fill = ResetInserter(fetcher.start)(
            fill
        )  # each window fills the ring from its beginning
        m.d.sync += fetcher.start.eq(start)
        m.d.comb += failed.eq(fetcher.failed)
        for source, sink in (
            (claim, fetcher.claim),
            (fetcher.requests, self.requests),
            (self.fetched, fetcher.i),
            (fetcher.o, fill.i),
            (fill.o, writes),
        ):
            join(m, source, sink)
        return fetcher.load

    def _node_taps(self) -> dict[str, Any]:
        """The units' streams, each during the steps in which it carries a node."""
        carriers: dict[str, tuple[Stream, list[int]]] = {}
        for number, step in enumerate(self._program.steps):
            if step.instruction.unit in (Unit.RESTACK, Unit.EMIT):
                continue
            finished = self._residuals.o if step.instruction.finish == Finish.ADD else self._finisher.o
            for name, port in ((step.result, self._results), (step.finished, finished)):
                if name:
                    carriers.setdefault(name, (port, []))[1].append(number)
        return {
            name: Tap(port.valid & among(self._sequencer.step, steps), Cat(1), bits(port.payload))
            for name, (port, steps) in carriers.items()
        }
