"""The stage that watches a house: each mean period in, and for an event only its step out."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib.wiring import In, Out

from ...golden.frontend.settings import LEVEL, POINTS
from ...golden.house.figures import HOUSE_BYTES, ONSET_BITS
from ...golden.house.settings import CONDUCTANCE, CONDUCTANCE_FRACTION, POWER, POWER_SHIFT
from ...golden.plan.classifier.latency import REGISTER, SUBTRACT_REFERENCE, WATCH, WATCHER_PACE
from ...golden.plan.latency import RAM
from ..arith.compare import differ
from ..arith.divide import Divide
from ..arith.multiply import negated_if
from ..arith.products import SumOfProducts
from ..arith.saturate import saturated
from ..frontend.formats import DURATION_BITS, LEVELS, POINT_BITS, REGISTERS
from ..stream.counter import Counter
from ..stream.memory import Ram, ReadPort
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.replay import play, record
from ..stream.values import View, array, bits, shape_of, widened
from .counter import CountEnergy
from .steps import FindSteps

_WORD_BITS = 32
_HISTORY = array(shape_of(LEVEL), 2)


class _Weighed(NamedTuple):
    valid: Value  # high in the first cycle of the others, which stay until the next window
    square: Value  # the voltage's mean square
    power: Value
    magnitude: Value  # of the power


class Watcher(Pipe):
    """Takes the voltage's levels and then the current's, and passes on the mean period in pairs.

    At an event it subtracts the current from before the step. `figures` is a `House` from its
    `reading_samples` on, and stays until the next window, as `duration` must. While `registers.least_step` is
    0, `watching` is low, there are no events, and the counters are held at 0.

    The levels must come as `Level` spaces them. Latency: `WATCH` from the last level in. The pairs are
    `WATCHER_PACE` cycles apart, and the next window may come once they are all out.
    """

    registers: View
    duration: Signal
    figures: Signal
    watching: Signal
    latency = WATCH

    def __init__(self) -> None:
        super().__init__(
            shape_of(LEVEL),
            LEVELS,
            registers=In(REGISTERS),
            duration=In(DURATION_BITS),
            figures=Out(8 * HOUSE_BYTES - _WORD_BITS),
            watching=Out(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, registers, steps, idle = Pipeline(m), self.registers, FindSteps(), Signal(init=1)
        m.d.sync += idle.eq(~differ(pipeline, registers.least_step, 0, "watching"))
        m.d.comb += self.watching.eq(~idle)
        m.submodules.steps = ResetInserter(idle)(steps)
        m.submodules.counter = counter = CountEnergy()
        m.submodules.conductance = divide = Divide(
            divisor_bits=POWER.bits - 1, quotient_bits=CONDUCTANCE.bits
        )
        levels, recorded = record(m, self.i, count=2 * POINTS, name="levels")
        weighed, verdict = self._weigh(m, levels.data, recorded), steps.o.payload

        fits = pipeline.register(
            weighed.magnitude >> CONDUCTANCE.bits - CONDUCTANCE_FRACTION < weighed.square, "fits"
        )
        conductance = pipeline.register(Mux(fits, divide.o.payload, CONDUCTANCE.max), "conductance")
        m.d.comb += [
            divide.i.valid.eq(weighed.valid),
            divide.i.payload.dividend.eq(weighed.magnitude << CONDUCTANCE_FRACTION),
            divide.i.payload.divisor.eq(weighed.square),
            steps.i.valid.eq(pipeline.valid(divide.o.valid, cycles=REGISTER)),
            bits(steps.i.payload).eq(Cat(weighed.power, conductance)),
            steps.least_step.eq(registers.least_step),
            counter.start.eq(weighed.valid),
            counter.clear.eq(idle),
            counter.power.eq(weighed.power),
            counter.duration.eq(self.duration),
            counter.reading_samples.eq(registers.reading_samples),
        ]
        # `steps` may be held in reset, so its own `valid` cannot start the replay.
        self._replay(m, levels, recorded, pipeline.valid(steps.i.valid, cycles=steps.latency), verdict)

        words = (
            registers.reading_samples,
            pipeline.register(registers.log_volts + registers.log_amperes, "log_scale"),
            weighed.power,
            verdict.step,
            counter.reading,
        )
        m.d.comb += self.figures.eq(
            Cat(
                *(widened(word, _WORD_BITS) for word in words),
                widened(verdict.onset, ONSET_BITS),
                counter.readings,
                counter.imported,
                counter.exported,
            )
        )
        return m

    def _weigh(self, m: Module, voltage: Value, recorded: Counter) -> _Weighed:
        """Multiplies each level by the voltage's. For a current, `voltage` is the one at the same point."""
        m.submodules.sums = sums = SumOfProducts(
            first_bits=LEVEL.bits, second_bits=LEVEL.bits, sum_bits=POWER.bits + POWER_SHIFT
        )
        m.d.comb += [
            sums.i.valid.eq(self.i.valid),
            sums.i.payload.first.eq(self.i.payload),
            sums.i.payload.second.eq(Mux(recorded.value[-1], voltage, self.i.payload)),
            sums.i.payload.last.eq(recorded.flag({POINTS - 1, 2 * POINTS - 1}, "channel_ends")),
        ]
        pipeline, channel = Pipeline(m), Counter(m, 2, sums.o.valid, name="channel")
        square, mean = Signal(POWER.bits - 1, reset_less=True), sums.o.payload[POWER_SHIFT:].as_signed()
        with m.If(sums.o.valid & channel.first):
            m.d.sync += square.eq(mean)
        return _Weighed(
            pipeline.valid(channel.wraps, cycles=REGISTER),
            square,
            pipeline.register(negated_if(self.registers.reversed, mean).as_signed(), "power"),
            pipeline.register(negated_if(mean[-1], mean), "magnitude"),
        )

    def _replay(self, m: Module, levels: ReadPort, recorded: Counter, start: Value, verdict: View) -> None:
        """Reads a voltage and a current in turn, and brings the history up to date.

        The history holds the reference and the previous window, both as if their periods began in the
        voltage's positive half.
        """
        m.submodules.history = history = Ram(width=_HISTORY.size, depth=POINTS, block=True)
        pipeline, turned = Pipeline(m), Signal(reset_less=True)
        with m.If(self.i.valid & recorded.first):
            m.d.sync += turned.eq(self.i.payload[-1])
        playback = play(m, start, beats=WATCHER_PACE * POINTS)
        channel, point = playback.beat.value[0], playback.beat.value[1:]
        place = Cat(point[:-1], point[-1] ^ turned)
        is_current = pipeline.valid(channel, cycles=RAM)
        subtracts = pipeline.register(channel & verdict.onset.any(), "subtracts", cycles=RAM)

        level, (reference, previous) = levels.data.as_signed(), _HISTORY(history.read.data)
        step = pipeline.register(level - Mux(subtracts, reference, 0), "step")
        latest = pipeline.register(saturated(step, LEVEL), "latest")
        m.d.comb += [
            levels.addr.eq(Mux(playback.running, Cat(point, channel), recorded.value[:POINT_BITS])),
            history.read.addr.eq(place),
            history.write.en.eq(is_current),
            history.write.addr.eq(pipeline.register(place, "place", cycles=RAM)),
            history.write.data.eq(
                Cat(Mux(verdict.this, level, Mux(verdict.previous, previous, reference)), level)
            ),
            self.o.valid.eq(pipeline.valid(is_current, cycles=SUBTRACT_REFERENCE)),
            bits(self.o.payload).eq(Cat(pipeline.register(latest, "voltage"), latest)),
        ]
