"""From marked samples to the areas under each part of a window's periods."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import Out

from ...golden.frontend.settings import POINTS, SAMPLE, TIME_BITS
from ...golden.plan.classifier.latency import AREA_BEFORE, EDGES, REGISTER, RESAMPLE
from ...golden.plan.latency import ACCUMULATE, RAM
from ..arith.adder import add_to
from ..arith.divide import Divide
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import View, array, shape_of, signal_of
from .formats import AREA_BITS, DURATION_BITS, MARKED, MARKS, PERIOD_BITS, POINT_BITS, SLOPE_BITS

_TICK_BITS = TIME_BITS + POINT_BITS  # fraction bits of an edge between two parts of a period
_PART_BITS = SAMPLE.bits + PERIOD_BITS + TIME_BITS  # of one part's area
# Areas are only ever subtracted, so the running sum may wrap.
_ENTRY = data.StructLayout({"sample": shape_of(SAMPLE), "before": _PART_BITS - _TICK_BITS})
_ENTRIES = array(_ENTRY, 2)


class Resample(Pipe):
    """Gives the areas of a window's POINTS parts, summed over its periods: the voltage's, then the current's.

    A ring keeps the running sum beside each sample, so a period of any length takes one read for each of its
    `EDGES`. `duration` is the window's, and stays from its first area until the next window closes.

    The next boundary may come once `fraction` has placed this one, and the next valid period once `swept`
    has been high. Latency: `RESAMPLE` from the sample that closes a window. Throughput: one sample a cycle.
    """

    duration: Signal
    swept: Signal
    latency = RESAMPLE

    def __init__(self) -> None:
        self.fraction = Divide(divisor_bits=SLOPE_BITS + 1, quotient_bits=TIME_BITS)
        super().__init__(MARKED, signed(AREA_BITS), duration=Out(DURATION_BITS), swept=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, head = Pipeline(m), Signal(PERIOD_BITS)
        marks = signal_of(MARKS, reset_less=True)
        with m.If(self.i.valid):
            m.d.sync += head.eq(head + 1)
            with m.If(self.i.payload.marks.period):
                m.d.sync += marks.eq(self.i.payload.marks)
        start, length, measured = self._measure(m, head)

        sweeping, position = Signal(), Signal(len(start) + POINT_BITS, reset_less=True)
        edge = Counter(m, EDGES, sweeping, name="edge")
        channel = Counter(m, 2, edge.wraps, name="channel")
        m.d.sync += [
            sweeping.eq(measured | sweeping & ~channel.wraps),
            position.eq(Mux(sweeping & ~edge.last, position + length, start << POINT_BITS)),
        ]

        elapsed = Signal.like(self.duration, reset_less=True)
        begins = pipeline.valid(measured, cycles=REGISTER)
        counted = pipeline.valid(begins, cycles=ACCUMULATE)
        with m.If(begins):
            m.d.sync += elapsed.eq(add_to(length, Mux(marks.first, 0, elapsed), width=len(elapsed)))
        with m.If(counted & marks.closes):
            m.d.sync += self.duration.eq(elapsed)

        area = self._area_before(m, head, position, channel.value)
        part = pipeline.register(area - pipeline.register(area, "earlier"), "part", shape=signed(_PART_BITS))
        self._add_up(
            m, part, pipeline.valid(sweeping & ~edge.first, cycles=AREA_BEFORE + REGISTER - RAM), marks
        )
        return m

    def _measure(self, m: Module, head: Value) -> tuple[Value, Value, Value]:
        """Places each boundary in time. Gives the latest valid period's start and length.

        The third result is high in the first cycle of a new start. The length follows in the next.
        """
        m.submodules.fraction = fraction = self.fraction
        pipeline, crossing = Pipeline(m), self.i.payload.crossing
        past = Signal(SLOPE_BITS, reset_less=True)
        revealed, is_period = Signal.like(head, reset_less=True), Signal(reset_less=True)
        with m.If(self.i.valid):
            m.d.sync += past.eq(crossing.magnitude)
            with m.If(crossing.boundary):
                m.d.sync += [revealed.eq(head), is_period.eq(self.i.payload.marks.period)]
        m.d.comb += [
            fraction.i.valid.eq(pipeline.valid(self.i.valid & crossing.boundary, cycles=REGISTER)),
            fraction.i.payload.dividend.eq(past << TIME_BITS),
            fraction.i.payload.divisor.eq(pipeline.register(past + crossing.magnitude, "swing")),
        ]

        start, end, length = (
            Signal(PERIOD_BITS + TIME_BITS, name=name, reset_less=True) for name in ("start", "end", "length")
        )
        measured = pipeline.valid(fraction.o.valid & is_period, cycles=REGISTER)
        with m.If(fraction.o.valid):
            m.d.sync += end.eq((revealed << TIME_BITS) - fraction.o.payload)
            with m.If(is_period):  # any other boundary only begins one, and may come during a sweep
                m.d.sync += start.eq(end)
        with m.If(measured):
            m.d.sync += length.eq(end - start)
        return start, length, measured

    def _area_before(self, m: Module, head: Value, position: Value, channel: Value) -> Value:
        """The area under `channel` up to `position`, after `AREA_BEFORE` cycles."""
        m.submodules.ring = ring = Ram(width=_ENTRIES.size, depth=1 << PERIOD_BITS, block=True)
        pipeline, samples = Pipeline(m), (self.i.payload.sample.voltage, self.i.payload.sample.current)
        sums = [Signal(_PART_BITS - _TICK_BITS, name="before", reset_less=True) for _ in samples]
        with m.If(self.i.valid):
            m.d.sync += [total.eq(total + sample) for total, sample in zip(sums, samples, strict=True)]
        m.d.comb += [
            ring.write.en.eq(self.i.valid),
            ring.write.addr.eq(head),
            ring.write.data.eq(Cat(zip(samples, sums, strict=True))),
            ring.read.addr.eq(position[_TICK_BITS:]),
        ]

        voltage, current = _ENTRIES(ring.read.data)
        is_current = pipeline.register(channel, "is_current", cycles=RAM)
        entry = pipeline.register(Mux(is_current, current, voltage), "entry", shape=_ENTRY)
        # Flip-flops, because a multiplier is too slow to follow a shift-register LUT.
        ticks = pipeline.flip_flops(position[:_TICK_BITS], "ticks", RAM + REGISTER)
        whole = Cat(Const(0, _TICK_BITS), pipeline.register(entry.before, "whole"))
        return pipeline.register(
            pipeline.register(entry.sample * ticks, "rest") + whole, "area", shape=_PART_BITS
        )

    def _add_up(self, m: Module, part: Value, is_coming: Value, marks: View) -> None:
        """Adds each `part` to those of the window's earlier periods. `is_coming` leads it by `RAM`."""
        m.submodules.sums = sums = Ram(width=AREA_BITS, depth=2 * POINTS, block=True)
        pipeline = Pipeline(m)
        adding = pipeline.valid(is_coming, cycles=RAM)
        added = pipeline.valid(adding, cycles=ACCUMULATE)
        total = pipeline.register(add_to(part, Mux(marks.first, 0, sums.read.data), width=AREA_BITS), "total")
        written = Counter(m, 2 * POINTS, added, name="written")
        m.d.comb += [
            sums.read.addr.eq(Counter(m, 2 * POINTS, is_coming, name="point").value),
            sums.write.en.eq(added),
            sums.write.addr.eq(written.value),
            sums.write.data.eq(total),
            self.swept.eq(written.wraps),
            self.o.payload.eq(total),
            self.o.valid.eq(pipeline.valid(adding & marks.closes, cycles=ACCUMULATE)),
        ]
