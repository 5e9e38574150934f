"""The key/value transpose, which lets the matrix engine use a head's keys or values as weights."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...golden.plan.transformer import latency
from ...golden.plan.transformer.instructions import Finish
from ...golden.plan.transformer.program import Program
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import AlwaysReadyStream, Pipe, join
from ..stream.values import array, bits, signal_of
from ..stream.width import Gather, Serialise
from .loops import LoopNest
from .sequencer import instructions
from .values import OPERAND
from .weights import weight_write


class KeyValueTranspose(Pipe):
    """Turns a head's keys or values, as they are computed, into writes of the weight RAM.

    A beat of `i` has one channel of `vectors` tokens. It gathers `lanes` such beats, and gives on `o` one
    write for each token, with those channels. `program` sets the sizes.

    The `instruction` says what they are. A token's key becomes a row of weights, as Q × Kᵀ needs, and its
    value becomes a column, as terms × V needs. Either way the tiles are stored by channel and then by token.
    `done` is high with the last write.

    Latency: `latency.TRANSPOSE`, from the last of the gathered beats to the first write.
    Throughput: `lanes` beats in max(`lanes`, `vectors`) cycles.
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
        shape = program.network.shape
        lanes = program.plan.lanes
        segments = program.tile_size // program.plan.lanes
        vector = Counter(m, program.plan.vectors, tokens.valid, name="vector")
        segment = Counter(m, segments, vector, name="segment")
        loops = LoopNest(m, self.instruction, segment.wraps)

        token_bits, address_bits = ceil_log2(shape.tokens), len(self.o.payload.address)
        token = pipeline.register(loops.row(token_bits) + vector.value, "token", shape=token_bits)
        panel = loops.panel.offset(
            shape.tokens // program.tile_size, bits=address_bits, origin=program.head_tile
        )
        panel, channels = pipeline.register(panel, "panel"), pipeline.register(segment.value, "segment")
        lane_bits, tile_bits = ceil_log2(lanes), ceil_log2(program.tile_size)
        as_column = pipeline.register(self.instruction.payload.finish == Finish.AS_VALUES, "as_column")
        row_terms = Cat((channels == each).replicate(lanes) for each in range(segments))

        write = signal_of(weight_write(program), reset_less=True)
        m.d.sync += [
            write.address.eq(
                Cat(Mux(as_column, channels, token[lane_bits:tile_bits]), panel + token[tile_bits:])
            ),
            write.lanes.eq(Mux(as_column, -1, 1 << token[:lane_bits])),
            write.terms.eq(Mux(as_column, 1 << token[:tile_bits], row_terms)),
            write.as_column.eq(as_column),
            bits(write.data).eq(pipeline.register(tokens.payload, "channels").replicate(segments)),
        ]
        m.d.comb += [
            self.o.payload.eq(write),
            self.o.valid.eq(pipeline.valid(tokens.valid, cycles=latency.TOKEN_ADDRESS)),
            self.done.eq(pipeline.valid(loops.panel.wraps, cycles=latency.TOKEN_ADDRESS)),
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
