"""Writes a head's keys or values into the weights' memory, as they are computed."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer import latency
from ...golden.plan.transformer.instructions import Finish
from ...golden.plan.transformer.program import Program
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Pipe, join
from ..stream.values import array, bits, signal_of
from ..stream.width import Gather, Serialise
from .loops import Walk
from .sequencer import instructions
from .values import OPERAND
from .weights import weight_write


class Transposer(Pipe):
    """Gathers `lanes` channels of a group of tokens, and gives a write of those channels for each token.

    The `instruction` says whether they are keys or values. A key is a row of weights, so its channels go
    along one lane. A value is a column, so they go down one term. Either way, the squares lie by channel and
    then by token. `done` comes with the last write.

    Latency: `latency.TRANSPOSE` to the first token's write. Throughput: `lanes` beats in `vectors` cycles.
    """

    instruction: AlwaysReadyStream
    done: Signal
    latency = latency.TRANSPOSE

    def __init__(self, program: Program) -> None:
        self._program = program
        super().__init__(
            array(OPERAND, program.plan.vectors),
            weight_write(program),
            instruction=In(instructions(program)),
            done=Out(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        program, pipeline, tokens = self._program, Pipeline(m), self._by_token(m)
        shape, lanes, parts = program.network.shape, program.plan.lanes, program.grain // program.plan.lanes
        vector = Counter(m, program.plan.vectors, tokens.valid, name="vector")
        part = Counter(m, parts, vector, name="part")
        walk = Walk(m, self.instruction, part.wraps)

        token_bits, address_bits = (shape.tokens - 1).bit_length(), len(self.o.payload.address)
        token = pipeline.register(walk.row(token_bits) + vector.value, "token", shape=token_bits)
        tile = walk.tile.times(shape.tokens // program.grain, bits=address_bits, origin=program.head_square)
        tile, channels = pipeline.register(tile, "tile"), pipeline.register(part.value, "part")
        lane_bits, grain_bits = (lanes - 1).bit_length(), (program.grain - 1).bit_length()
        down = pipeline.register(self.instruction.payload.finish == Finish.AS_VALUES, "down")
        along = Cat((channels == each).replicate(lanes) for each in range(parts))

        write = signal_of(weight_write(program), reset_less=True)
        m.d.sync += [
            write.address.eq(
                Cat(Mux(down, channels, token[lane_bits:grain_bits]), tile + token[grain_bits:])
            ),
            write.lanes.eq(Mux(down, -1, 1 << token[:lane_bits])),
            write.terms.eq(Mux(down, 1 << token[:grain_bits], along)),
            write.down.eq(down),
            bits(write.data).eq(pipeline.register(tokens.payload, "channels").replicate(parts)),
        ]
        m.d.comb += [
            self.o.payload.eq(write),
            self.o.valid.eq(pipeline.valid(tokens.valid, cycles=latency.TOKEN_ADDRESS)),
            self.done.eq(pipeline.valid(walk.tile.wraps, cycles=latency.TOKEN_ADDRESS)),
        ]
        return m

    def _by_token(self, m: Module) -> AlwaysReadyStream:
        vectors, lanes = self._program.plan.vectors, self._program.plan.lanes
        m.submodules.channels = gather = Gather(array(OPERAND, vectors), parts=lanes)
        m.submodules.tokens = serialise = Serialise(OPERAND.width * lanes, parts=vectors)
        join(m, self.i, gather.i)
        gathered = gather.o.payload
        m.d.comb += [
            serialise.i.valid.eq(gather.o.valid),
            bits(serialise.i.payload).eq(Cat(lane[vector] for vector in range(vectors) for lane in gathered)),
        ]
        return serialise.o
