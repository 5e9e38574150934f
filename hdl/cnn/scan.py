"""Windows from a stored map, for a layer that is slow enough to take them a pixel at a time."""

from typing import Any

from amaranth import Const, Module, Mux, Signal

from ...golden.plan import latency
from ...golden.plan.cnn.geometry import Sweep
from ..arith.adder import add_to
from ..stream.counter import Counter
from ..stream.memory import Ram
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe
from ..stream.values import bits, select


class Scan(Pipe):
    """Gives the pixels of each window of `sweep` in reading order, `repeats` times over.

    Each has the shape `pixel`, and stays valid for `hold` cycles. One memory stands in for a queue, a line
    buffer, the window's registers and the choice among them. The next map may begin once the last window has
    been read.

    Latency: `latency.SCAN` from the pixel that completes a window. Throughput: one beat a cycle on both
    sides.
    """

    latency = latency.SCAN

    def __init__(self, sweep: Sweep, *, pixel: Any, repeats: int, hold: int) -> None:
        self._sweep, self._repeats, self._hold = sweep, repeats, hold
        super().__init__(pixel, pixel)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        size, kernel, stride = self._sweep.size, self._sweep.kernel, self._sweep.stride
        across, span = len(self._sweep.emitting_rows), (kernel - 1) * (size + 1)
        m.submodules.pixels = pixels = Ram(width=len(bits(self.i.payload)), depth=size**2)
        pipeline = Pipeline(m)

        # The pixels written beyond the window's last. Its sign says whether the window is complete, so no
        # comparison lies in the loop.
        lead = Signal(range(-2 * size**2, 2 * size**2), init=-span - 1)
        reading = ~lead[-1]
        cycle = Counter(m, self._hold, reading, name="cycle")
        place = Counter(m, kernel**2, cycle, name="place")
        repeat = Counter(m, self._repeats, place, name="repeat")
        column = Counter(m, across, repeat, name="column")
        row = Counter(m, across, column, name="row")
        to_next_row, to_next_map = stride * (size - across + 1), size**2 - (across - 1) * stride * (size + 1)
        hop = Mux(column.last, to_next_row, stride)
        back = Mux(column.last, Mux(row.last, -to_next_map, -to_next_row), -stride)
        m.d.sync += lead.eq(add_to(lead, Mux(repeat.wraps, back, 0), width=len(lead), carry=self.i.valid))

        origin = Signal(range(size**2))  # the window's first pixel
        with m.If(row.wraps):
            m.d.sync += origin.eq(0)
        with m.Elif(repeat.wraps):
            m.d.sync += origin.eq(origin + hop)
        offsets = [Const(at // kernel * size + at % kernel, len(origin)) for at in range(kernel**2)]
        m.d.comb += [
            pixels.write.en.eq(self.i.valid),
            pixels.write.addr.eq(Counter(m, size**2, self.i.valid, name="written").value),
            pixels.write.data.eq(self.i.payload),
            pixels.read.addr.eq(
                pipeline.register(origin + select(offsets, place.value), "address", shape=len(origin))
            ),
            self.o.payload.eq(pixels.read.data),
            self.o.valid.eq(pipeline.valid(reading, cycles=self.latency - latency.CREDIT)),
        ]
        return m
