"""An AXI master that only reads, within the limits of a Zynq's high-performance ports."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.plan import BUS_BYTES
from ..stream.credits import Credits
from ..stream.ports import Port, Stream, fires
from ..stream.values import bits

OFFSET_BITS = 32
MAX_BEATS = 16  # the longest burst in AXI3
MAX_OUTSTANDING = 8  # as many bursts as a Zynq's high-performance port queues
FETCHED = data.StructLayout({"data": 8 * BUS_BYTES, "error": 1})
AXI_READ = wiring.Signature(
    {
        **{"arid": Out(1), "rid": In(1)},  # always 0, which keeps the answers in order
        **{"araddr": Out(OFFSET_BITS), "arlen": Out(8), "arsize": Out(3), "arburst": Out(2)},
        **{"arcache": Out(4), "arprot": Out(3), "arvalid": Out(1), "arready": In(1)},
        **{"rdata": In(8 * BUS_BYTES), "rresp": In(2), "rlast": In(1), "rvalid": In(1), "rready": Out(1)},
    }
)
_INCREMENTING, _BUFFERABLE_AND_MODIFIABLE = 0b01, 0b0011


class AxiReader(wiring.Component):
    """An AXI read master on `bus`. For each byte offset on `i`, it reads a burst of `beats` beats to `o`.

    The address is `base` + the offset, each rounded down to a whole burst, so that no burst crosses 4 KiB.
    The data comes in order. SLVERR or DECERR sets a beat's `error` bit, and changes nothing else.

    AXI cannot cancel a request, so `flush` makes the reader take and drop all the data that is outstanding.
    For the same reason, reset it only together with the bus.

    Latency: 1 cycle to the request, and 0 for the data. Throughput: one beat a cycle and one request in 3
    cycles, with up to `MAX_OUTSTANDING` bursts outstanding.
    """

    base: Signal
    flush: Signal
    i: Stream
    o: Stream
    bus: Port

    def __init__(self, *, beats: int) -> None:
        if not 1 <= beats <= MAX_BEATS or beats & beats - 1:
            raise ValueError(f"a burst is a power of two of beats, up to {MAX_BEATS}")
        self._beats = beats
        super().__init__(
            {
                "base": In(OFFSET_BITS),
                "flush": In(1),
                "i": In(stream.Signature(OFFSET_BITS)),
                "o": Out(stream.Signature(FETCHED)),
                "bus": Out(AXI_READ),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, low = self.bus, (self._beats * BUS_BYTES - 1).bit_length()
        asked, answered, free, draining = (
            Signal(name=name) for name in ("asked", "answered", "free", "draining")
        )
        room = Credits(
            m, most=MAX_OUTSTANDING, initial=MAX_OUTSTANDING, spent=asked, returned=answered, name="room"
        )
        dropping = self.flush | draining
        m.d.comb += [
            bus.arlen.eq(self._beats - 1),
            bus.arsize.eq((BUS_BYTES - 1).bit_length()),
            bus.arburst.eq(_INCREMENTING),
            bus.arcache.eq(_BUFFERABLE_AND_MODIFIABLE),
            self.i.ready.eq(free & ~self.flush),
            bus.rready.eq(self.o.ready | dropping),
            self.o.valid.eq(bus.rvalid & ~dropping),
            bits(self.o.payload).eq(Cat(bus.rdata, bus.rresp[1])),
        ]
        m.d.sync += [
            bus.arvalid.eq(fires(self.i) | bus.arvalid & ~bus.arready),
            asked.eq(fires(self.i)),
            answered.eq(bus.rvalid & bus.rready & bus.rlast),
            # A credit is spent two cycles after its request. `arvalid` blocks the next request meanwhile.
            free.eq(~fires(self.i) & ~bus.arvalid & room.available & ~dropping),
            draining.eq(dropping & (asked | ~room.holds(MAX_OUTSTANDING))),
        ]
        with m.If(free):
            m.d.sync += bus.araddr[low:].eq(self.base[low:] + self.i.payload[low:])
        return m
