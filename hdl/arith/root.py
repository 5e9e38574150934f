"""Square roots, rounded down, by the long-hand method: two bits in and one out at each step."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ..stream.pipeline import Pipeline
from ..stream.ports import Counter, Stage, fires


def square_root(pipeline: Pipeline, value: Value) -> Value:
    """Takes a cycle for each bit of the root, which has half as many as `value`."""
    remainder: Value = Const(0, 0)
    root: Value = Const(0, 0)
    while len(value):
        remainder, root = (pipeline.register(each, "root") for each in _step(remainder, root, value[-2:]))
        value = pipeline.register(value[:-2], "radicand")
    return root


class SerialRoot(Stage):
    """Latency: `root_bits` + 1 cycles. It takes the next value once the result is gone."""

    def __init__(self, *, root_bits: int) -> None:
        super().__init__(2 * root_bits, root_bits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        root, running = self.o.payload, Signal()
        value, remainder = Signal(2 * len(root), reset_less=True), Signal(len(root) + 1, reset_less=True)
        m.d.comb += self.i.ready.eq(~running & ~self.o.valid)
        with m.If(fires(self.i)):
            m.d.sync += [running.eq(1), value.eq(self.i.payload), remainder.eq(0), root.eq(0)]
        with m.If(running):
            left, found = _step(remainder, root, value[-2:])
            m.d.sync += [value.eq(value << 2), remainder.eq(left), root.eq(found)]
        with m.If(Counter(m, len(root), running, name="bit").wraps):
            m.d.sync += [running.eq(0), self.o.valid.eq(1)]
        with m.If(fires(self.o)):
            m.d.sync += self.o.valid.eq(0)
        return m


def _step(remainder: Value, root: Value, pair: Value) -> tuple[Value, Value]:
    """A remainder is at most twice its root."""
    brought_down = Cat(pair, remainder)
    difference = brought_down - Cat(Const(1, 2), root)
    fits = ~difference[-1]
    return Mux(fits, difference, brought_down)[: len(root) + 2], Cat(fits, root)
