"""Sharing the stages after the resampler among the lanes of the polyphase core."""

from amaranth import Cat, Module, Signal, signed
from amaranth.lib.wiring import In, Out

from ...golden.frontend.routes import CLAMP_COUNT, LANES
from ...golden.frontend.settings import POINTS
from ...golden.plan.classifier.latency import EDGES, REGISTER, REPLAY_LANE
from ...golden.plan.latency import RAM
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.replay import play, record
from .formats import AREA_BITS


class ReplayLanes(Pipe):
    """Stores the areas of all LANES of a window, and passes them on one lane at a time, as `Resample` would.

    `lane` is the lane in progress. Lane 0 leaves at once. A pulse on `done` says that a lane's packet is
    sent, and one of two pulses follows `NEXT_LANE` cycles later:

    - `again`, as the next lane begins. Its areas then leave, unless the result is `blank` and has none.
    - `finished`, after the lane whose number is `clamps`, or the last that there is.

    Latency: `REPLAY_LANE`, from the last area in or from `again`. The next window may come after `finished`.
    """

    clamps: Signal
    blank: Signal
    done: Signal
    lane: Signal
    again: Signal
    finished: Signal
    latency = REPLAY_LANE

    def __init__(self) -> None:
        super().__init__(
            signed(AREA_BITS),
            signed(AREA_BITS),
            clamps=In(CLAMP_COUNT.bits),
            blank=In(1),
            done=In(1),
            lane=Out(range(LANES)),
            again=Out(1),
            finished=Out(1),
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        areas, recorded = record(m, self.i, count=LANES * 2 * POINTS, name="areas")
        more = pipeline.register((self.lane < self.clamps) & (self.lane != LANES - 1), "more")
        m.d.sync += [self.again.eq(self.done & more), self.finished.eq(self.done & ~more)]
        with m.If(self.done):
            m.d.sync += self.lane.eq((self.lane + 1) & more.replicate(len(self.lane)))

        playback = play(m, recorded.wraps | self.again & ~self.blank, beats=EDGES + POINTS)
        reading = playback.running & ~playback.beat.flag({POINTS}, "between")
        m.d.comb += [
            areas.addr.eq(Cat(Counter(m, 2 * POINTS, reading, name="point").value, self.lane)),
            self.o.valid.eq(pipeline.valid(reading, cycles=RAM + REGISTER)),
            self.o.payload.eq(pipeline.register(areas.data, "area")),
        ]
        return m
