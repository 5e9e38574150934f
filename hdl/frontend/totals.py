"""Sums over a window's samples, from which the meter works out rms values and true power."""

from amaranth import Cat, Const, Module, Signal, Value, signed
from amaranth.lib.wiring import Out

from ...golden.frontend.settings import SAMPLE
from ...golden.frontend.windows import WindowTotals
from ...golden.plan.classifier.latency import CARRY, PRODUCT, TOTALS
from ..arith.extreme import extreme
from ..arith.wide import LOW_BITS, running_sum
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import array, bits, widened
from .formats import COUNT_BITS, MARKED

TOTAL_BITS = 2 * SAMPLE.bits - 1 + COUNT_BITS


class SumWindow(Pipe):
    """Accumulates a window's `WindowTotals`: the count, Σv, Σi, Σv², Σi², Σvi, and the current's extremes.

    A window runs from a sample marked `opens` to the last sample before one marked `closes`. `clipped` says
    that one of its samples was clipped. That flag and `o.payload` stay until the next window closes. For
    timing, `i` must be driven from flip-flops.

    Latency: `TOTALS` from the sample that closes a window. Throughput: one sample a cycle.
    """

    clipped: Signal
    latency = TOTALS

    def __init__(self) -> None:
        super().__init__(MARKED, array(signed(TOTAL_BITS), len(WindowTotals._fields)), clipped=Out(1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, sample, marks = Pipeline(m), self.i.payload.sample, self.i.payload.marks
        v, i, valid, closes = sample.voltage, sample.current, self.i.valid, self.i.valid & marks.closes

        def summed(name: str, term: Value, width: int, cycles: int = 0) -> Signal:
            """The window's sum of a `term` that comes `cycles` after its sample."""
            adding, opens, ends = (
                pipeline.valid(flag, cycles=cycles) for flag in (valid, marks.opens, closes)
            )
            total = running_sum(m, term, width=width, valid=adding, first=opens, name=name)
            return _at_close(m, total, ends)

        held: dict[str, Value] = {"samples": summed("samples", Const(1), COUNT_BITS).as_unsigned()}
        for name, term in {"v": v, "i": i}.items():
            held[name] = summed(name, term, SAMPLE.bits + COUNT_BITS)
        for name, product in {"vv": v * v, "ii": i * i, "vi": v * i}.items():
            held[name] = summed(name, pipeline.register(product, name, cycles=PRODUCT), TOTAL_BITS, PRODUCT)
        for name in ("highest", "lowest"):
            best = extreme(m, i, highest=name == "highest", valid=valid, first=marks.opens, name=name)
            held[name] = _at_close(m, best, closes)

        any_clipped = Signal(reset_less=True)
        with m.If(valid):
            m.d.sync += any_clipped.eq(sample.clipped | any_clipped & ~marks.opens)
        m.d.comb += [
            self.clipped.eq(_at_close(m, any_clipped, closes)),
            self.o.valid.eq(pipeline.valid(closes, cycles=TOTALS)),
            bits(self.o.payload).eq(Cat(widened(held[name], TOTAL_BITS) for name in WindowTotals._fields)),
        ]
        return m


def _at_close(m: Module, running: Signal, closes: Value) -> Signal:
    """Latches `running` before the sample that `closes` is added. A wide sum's high half lags by `CARRY`."""
    held = Signal.like(running, name=f"{running.name}_held", reset_less=True)
    late = Pipeline(m).valid(closes, cycles=CARRY)
    with m.If(closes):
        m.d.sync += held[:LOW_BITS].eq(running[:LOW_BITS])
    with m.If(late):
        m.d.sync += held[LOW_BITS:].eq(running[LOW_BITS:])
    return held
