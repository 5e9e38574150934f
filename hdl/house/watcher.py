"""The stage that watches a house: each mean period in, and for an event only its step out."""

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import LEVEL, POINTS
from ...golden.house.figures import HOUSE_BYTES, ONSET_BITS
from ...golden.house.settings import CONDUCTANCE, CONDUCTANCE_FRACTION, POWER, POWER_SHIFT
from ..arith.divide import Divide
from ..arith.multiply import SumOfProducts, negated_if
from ..arith.saturate import saturated
from ..frontend.formats import DURATION_BITS, REGISTERS
from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, Stream, array, bits, fires, shape_of, widened
from ..stream.replay import BLOCK_RAM
from .counter import CountEnergy
from .steps import FindSteps

_WORD_BITS = 32


class Watcher(Stage):
    """Takes the voltage's levels and then the current's, and gives them again; at an event, less the past.

    `figures` is a `House` from its `reading_samples` on. It and `duration` stay until the next window.
    While `least_step` is 0, there are no events and the counters are held at 0.
    Latency: 58 cycles from the last level in to the first out. Throughput: a level in 23 cycles.
    """

    registers: Stream
    duration: Signal
    figures: Signal

    def __init__(self) -> None:
        figures = Out(8 * HOUSE_BYTES - _WORD_BITS)
        super().__init__(
            shape_of(LEVEL),
            shape_of(LEVEL),
            registers=In(REGISTERS),
            duration=In(DURATION_BITS),
            figures=figures,
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        registers, steps, counter, idle = self.registers, FindSteps(), CountEnergy(), Signal()
        m.d.sync += idle.eq(registers.least_step == 0)
        m.submodules.steps, m.submodules.counter = ResetInserter(idle)(steps), ResetInserter(idle)(counter)
        m.submodules.levels = levels = Memory(
            shape=shape_of(LEVEL), depth=2 * POINTS, init=[], attrs=BLOCK_RAM
        )
        m.submodules.conductance = divide = Divide(
            divisor_bits=POWER.bits - 1, quotient_bits=CONDUCTANCE.bits
        )
        read, verdict = levels.read_port(), steps.o.payload

        square, magnitude, power, weighed, turned = self._weigh(m, levels.write_port(), read)
        too_large = Pipeline(m).register(
            magnitude >> CONDUCTANCE.bits - CONDUCTANCE_FRACTION >= square, "too_large"
        )
        conductance = Signal(CONDUCTANCE.bits, reset_less=True)
        with m.If(divide.o.valid):
            m.d.sync += conductance.eq(Mux(too_large, CONDUCTANCE.max, divide.o.payload))
        m.d.sync += steps.i.valid.eq(divide.o.valid)
        m.d.comb += [
            divide.i.valid.eq(weighed),
            divide.i.payload.dividend.eq(magnitude << CONDUCTANCE_FRACTION),
            divide.i.payload.divisor.eq(square),
            divide.o.ready.eq(1),
            bits(steps.i.payload).eq(Cat(power, conductance)),
            steps.least_step.eq(registers.least_step),
            counter.start.eq(weighed),
            counter.power.eq(power),
            counter.duration.eq(self.duration),
            counter.reading_samples.eq(registers.reading_samples),
        ]
        # `steps` may be held in reset, so its own `valid` cannot start the replay.
        self._replay(m, read, Pipeline(m).valid(steps.i.valid, cycles=4), verdict, turned)

        words = (
            registers.reading_samples,
            registers.log_volts + registers.log_amperes,
            power,
            verdict.step,
            counter.reading,
        )
        onset = widened(verdict.onset, ONSET_BITS)
        m.d.comb += self.figures.eq(
            Cat(
                *(widened(word, _WORD_BITS) for word in words),
                onset,
                counter.readings,
                counter.imported,
                counter.exported,
            )
        )
        return m

    def _weigh(self, m: Module, write: Stream, read: Stream) -> tuple[Value, Value, Value, Value, Value]:
        """Stores the levels, and multiplies them by the voltage's.

        Gives the mean square, the power's magnitude, the power, the cycle in which those are new, and whether
        the period began in the voltage's negative half.
        """
        m.submodules.sums = sums = SumOfProducts(
            first_bits=LEVEL.bits, second_bits=LEVEL.bits, sum_bits=POWER.bits + POWER_SHIFT
        )
        second = Counter(m, 2, fires(sums.i), name="factor").last
        point = Counter(m, POINTS, fires(self.i), name="point")
        is_current = Counter(m, 2, point.wraps, name="channel").last
        m.d.comb += [
            sums.i.valid.eq(self.i.valid),
            sums.i.payload.value.eq(Mux(second & is_current, read.data, self.i.payload)),
            bits(sums.i.payload.tag).eq(Cat(second, Const(0, 1), point.last)),
            sums.o.ready.eq(1),
            self.i.ready.eq(sums.i.ready & second),
            write.en.eq(fires(self.i)),
            write.addr.eq(Cat(point.value, is_current)),
            write.data.eq(self.i.payload),
            read.addr.eq(point.value),
        ]
        square, total = Signal(POWER.bits - 1, reset_less=True), Signal(shape_of(POWER), reset_less=True)
        with m.If(sums.o.valid & is_current):
            m.d.sync += square.eq(sums.o.payload[POWER_SHIFT:])
        with m.If(summed := sums.o.valid & ~is_current):
            m.d.sync += total.eq(sums.o.payload[POWER_SHIFT:])
        turned, pipeline = Signal(reset_less=True), Pipeline(m)
        with m.If(fires(self.i) & point.first & ~is_current):
            m.d.sync += turned.eq(self.i.payload[-1])
        magnitude = pipeline.register(negated_if(total[-1], total), "magnitude")
        power = pipeline.register(negated_if(self.registers.reversed, total).as_signed(), "power")
        return square, magnitude, power, pipeline.valid(summed, cycles=2), turned

    def _replay(self, m: Module, read: Stream, start: Value, verdict: Stream, turned: Value) -> None:
        """The history holds the reference and the previous window, both as if their periods began high."""
        m.submodules.history = history = Memory(
            shape=array(shape_of(LEVEL), 2), depth=POINTS, init=[], attrs=BLOCK_RAM
        )
        earlier: Stream = history.read_port()
        write, pipeline, playing = history.write_port(), Pipeline(m, self.o), Signal()
        beat = Counter(m, 2 * POINTS, playing & pipeline.advance, name="beat")
        m.d.sync += playing.eq(start | playing & ~beat.wraps)
        with m.If(playing):
            m.d.comb += read.addr.eq(beat.value)
        place = Cat(beat.value[:-2], beat.value[-2] ^ turned)
        is_current = pipeline.valid(playing & beat.value[-1], cycles=1)
        reference, previous = earlier.data
        step = pipeline.register(read.data - Mux(is_current & verdict.onset.any(), reference, 0), "step")
        m.d.comb += [
            read.en.eq(pipeline.advance),
            earlier.en.eq(pipeline.advance),
            earlier.addr.eq(place),
            write.en.eq(pipeline.advance & is_current),
            write.addr.eq(pipeline.register(place, "place")),
            write.data.eq(
                Cat(Mux(verdict.this, read.data, Mux(verdict.previous, previous, reference)), read.data)
            ),
            self.o.valid.eq(pipeline.valid(playing, cycles=3)),
            self.o.payload.eq(pipeline.register(saturated(step, LEVEL), "level")),
        ]
