"""The `disaggregator` core: a window of readings in, a packet out."""

from typing import Any, cast

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.cnn.network import OUTPUT
from ...golden.packets import WORD_BYTES, Flags
from ...golden.plan.transformer.instructions import TO_RESIDUALS, TO_WEIGHTS, Finish, Unit
from ...golden.plan.transformer.plan import BUS_BYTES
from ...golden.plan.transformer.program import Program, ProgramStep
from ...golden.transformer.graph import READINGS
from ...golden.transformer.parameters import parameters, tag
from ..arith.parameter_ram import LOAD, LoadPort, load_in_turn, take_bytes
from ..bus.reader import FETCHED, OFFSET_BITS
from ..stream.frames import FLAG_BITS, FixLength, framed
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Stage, Stream, Tap, chain, fires, join
from ..stream.values import among, bits
from .embedding import Embedding
from .emit import Emitter
from .fetch import Fetcher
from .finish import Finisher
from .matrix import Multiplier
from .norm import LayerNorm
from .operands import Operands
from .residuals import ResidualAdder, Residuals
from .scale import Scaler
from .sequencer import Sequencer
from .transpose import Transposer
from .values import READING, beats, feed, merge
from .weights import Fill, Weights


class Disaggregator(Stage):
    """Takes a window, a reading a beat, and gives its packet before it takes the next.

    `load` takes the `parameter_bytes` of any network of the same shape, while no window is under way.
    `busy` is high from the cycle after a window's first beat until its packet has left.
    Under a streamed plan, `requests` and `fetched` join an `AxiReader` of the `weight_image`.
    `taps` has each node's values, for simulation. `golden.plan.transformer.timing` gives their cycles.
    """

    load: LoadPort
    busy: Signal
    requests: Stream
    fetched: Stream

    def __init__(self, program: Program) -> None:
        self._program, shape = program, program.network.shape
        self._parameters = loaded = parameters(program.network)
        self._frames = FixLength(READING, beats=shape.window)
        self._sequencer = Sequencer(program)
        self._embedding = Embedding(shape, program.network.encoding, loaded)
        self._scaler, self._finisher = Scaler(program, loaded.scaling), Finisher(program, loaded.tables)
        self._adder, self._norm = ResidualAdder(program), LayerNorm(program, loaded.norms)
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
        program, loaded = self._program, self._parameters
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.embedding = embedding = self._embedding
        m.submodules.multiplier = multiplier = Multiplier(program)
        m.submodules.scaler = scaler = self._scaler
        m.submodules.finisher = finisher = self._finisher
        m.submodules.transposer = transposer = Transposer(program)
        m.submodules.adder = adder = self._adder
        m.submodules.norm = norm = self._norm
        m.submodules.emitter = emitter = Emitter(program, loaded.limits)
        m.submodules.operands = operands = Operands(program)
        m.submodules.residuals = residuals = Residuals(program, readers=3, writers=2)
        m.submodules.weights = weights = Weights(program, b"" if program.plan.streamed else loaded.matrices)

        # Instructions, and their ends. A softmax's last share comes after its last term is stored.
        fields, sent = sequencer.instruction.payload, fires(self.o) & self.o.payload.last
        for unit in (scaler, finisher, transposer, adder, operands.scratch):
            join(m, sequencer.instruction, unit.instruction)
        for unit in (norm, operands.normalised):
            join(m, sequencer.norm, unit.instruction)
        feed(m, beats(sequencer.multiply, fields), multiplier.instruction)
        stored = operands.scratch.done & (fields.finish != Finish.EXPONENTIATE)
        m.d.comb += [
            emitter.start.eq(sequencer.emit),
            sequencer.done.eq(Cat(adder.done, stored, finisher.shared, transposer.done, sent).any()),
            sequencer.norm_done.eq(operands.normalised.done),
        ]

        # The way of a multiplication's results.
        to_residuals, to_weights = (
            Pipeline(m).register(among(fields.finish, finishes), "destination")
            for finishes in (TO_RESIDUALS, TO_WEIGHTS)
        )
        tokens = beats(embedding.o.valid, embedding.o.payload.replicate(program.plan.vectors))
        feed(m, merge(m, [tokens, beats(scaler.o.valid & to_residuals, scaler.o.payload[0])]), adder.i)
        feed(m, finisher.o, transposer.i, when=to_weights)
        for source, sink in (
            (multiplier.o, scaler.i),
            (scaler.o, finisher.i),
            (finisher.o, operands.scratch.values),
            (finisher.shares, scaler.shares),
            (transposer.o, weights.transposed),
            (norm.operands, operands.normalised.values),
            *zip((adder.o, norm.residuals), residuals.writers, strict=True),
            (emitter.o, self.o),
        ):
            join(m, source, sink)
        for unit, reader in zip((adder, emitter, norm), residuals.readers, strict=True):
            wiring.connect(m, unit.reader, reader)
        m.d.comb += [
            operands.request.eq(multiplier.request),
            multiplier.operands.eq(operands.words),
            weights.address.eq(multiplier.address),
            multiplier.weights.eq(weights.word),
        ]

        flags, taken = self._take_window(m, sent)
        if program.plan.streamed:
            matrices = self._fetch(m, taken, multiplier.claim, weights.filled, emitter.void)
        else:
            matrices = self._load_matrices(m, weights.filled)
        m.d.comb += emitter.flags.eq(flags | Mux(emitter.void, int(Flags.NO_WEIGHTS), 0))
        load_in_turn(
            m, self.load, [*(each.load for each in (embedding, norm, scaler, finisher, emitter)), matrices]
        )
        return m

    def _take_window(self, m: Module, sent: Value) -> tuple[Signal, Value]:
        """Its flags, and the cycle of its last reading."""
        readings, frames = chain(m, self.i, [("frames", self._frames)]), self._frames
        flags, working = Signal(FLAG_BITS), Signal()
        feed(m, readings, self._embedding.i, when=~working)
        m.d.comb += [
            readings.ready.eq(~working),
            self.busy.eq(frames.busy | working),
        ]
        m.d.sync += working.eq(frames.flags.valid | working & ~sent)
        with m.If(frames.flags.valid):
            m.d.sync += flags.eq(frames.flags.payload)
        return flags, frames.flags.valid

    def _load_matrices(self, m: Module, writes: Stream) -> LoadPort:
        """No keys or values are written during a load, so no byte has to wait."""
        m.submodules.fill = fill = Fill(self._program, width=1)
        load = cast(LoadPort, LOAD.flip().create(path=("matrices",)))
        byte, taken = take_bytes(m, load, fill.last)
        feed(m, beats(taken, byte), fill.i)
        join(m, fill.o, writes)
        return load

    def _fetch(self, m: Module, start: Value, claim: Stream, writes: Stream, failed: Signal) -> LoadPort:
        m.submodules.fetcher = fetcher = Fetcher(self._program, tag(self._parameters.matrices))
        fill = Fill(self._program, width=BUS_BYTES)
        # Each window fills the ring from its beginning.
        m.submodules.fill = ResetInserter(fetcher.start)(fill)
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
        """The units' flows, each during the steps in which it carries a node."""
        carriers: dict[str, tuple[AlwaysReadyStream | Tap, Signal, list[int]]] = {}
        for number, step in enumerate(self._program.steps):
            if step.instruction.unit in (Unit.NORM, Unit.MULTIPLY):
                current = (
                    self._sequencer.norm_step if step.instruction.unit == Unit.NORM else self._sequencer.step
                )
                for name, port in zip((step.result, step.finished), self._ports(step), strict=True):
                    carriers.setdefault(name, (port, current, []))[2].append(number)
        return {
            name: beats(port.valid & among(current, steps), bits(port.payload))
            for name, (port, current, steps) in carriers.items()
            if name
        }

    def _ports(self, step: ProgramStep) -> tuple[AlwaysReadyStream | Tap, AlwaysReadyStream | Tap]:
        """Where the step's wide results pass, and where those pass that are made of them."""
        if step.instruction.unit == Unit.NORM:
            return beats(
                self._norm.residuals.valid, self._norm.residuals.payload["values"]
            ), self._norm.operands
        if step.instruction.finish == Finish.EXPONENTIATE:
            return self._scaler.o, self._finisher.o
        results, operands = (
            beats(unit.o.valid, unit.o.payload[0]) for unit in (self._scaler, self._finisher)
        )
        sums = beats(self._adder.o.valid, self._adder.o.payload["values"])
        return results, sums if step.uses_residuals else operands
