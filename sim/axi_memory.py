"""A memory for the core's AXI read master, which checks each request against a Zynq HP port's rules."""

from typing import Any

import cocotb
from cocotb.triggers import RisingEdge
from cocotbext.axi import AxiBurstType, AxiRamRead, AxiReadBus, AxiResp

# From the port's manual, and not from the master's source, so that a mistake there shows.
_MAX_BEATS, _MAX_OUTSTANDING, _PAGE_BYTES = 16, 8, 4096
_REQUEST = ("arid", "araddr", "arlen", "arsize", "arburst")


class AxiMemory:
    """cocotbext-axi's memory. A request that breaks a rule fails the running test.

    `errors` maps an address to the error response that its beat gets, along with the right data. `requests`
    lists the address of each burst so far.
    """

    def __init__(self, dut: Any, prefix: str, *, clock: Any, reset: Any, reset_active_level: bool) -> None:
        self._bus: Any = AxiReadBus.from_prefix(dut, prefix)
        self.ram: Any = AxiRamRead(self._bus, clock, reset, reset_active_level, size=2**32)
        self.channels = self.request_channel, self.data_channel = self.ram.ar_channel, self.ram.r_channel
        self.request_channel.queue_occupancy_limit = -1  # the master alone must keep to the limit
        self.errors: dict[int, AxiResp] = {}
        self.requests: list[int] = []
        self.outstanding = self.most_outstanding = 0
        self._inject_errors()
        cocotb.start_soon(self._watch(clock, reset, reset_active_level))

    def _inject_errors(self) -> None:
        read, send, addresses = self.ram._read, self.data_channel.send, [0]

        async def noting(address: int, length: int) -> bytes:
            addresses[0] = address
            return await read(address, length)

        async def answering(beat: Any) -> None:
            beat.rresp = self.errors.get(addresses[0], beat.rresp)
            await send(beat)

        self.ram._read, self.data_channel.send = noting, answering

    async def _watch(self, clock: Any, reset: Any, reset_active_level: bool) -> None:
        request, data, edge, refused = self._bus.ar, self._bus.r, RisingEdge(clock), None
        while True:
            await edge
            if reset.value != (not reset_active_level):
                self.outstanding, refused = 0, None
                continue
            offer = (
                [int(getattr(request, name).value) for name in _REQUEST] if request.arvalid.value else None
            )
            assert refused in (None, offer), "a request changed before it was taken"
            refused = None if request.arready.value else offer
            if offer and not refused:
                self._take(*offer)
            if self.outstanding and data.rvalid.value and data.rready.value and data.rlast.value:
                self.outstanding -= 1

    def _take(self, identifier: int, address: int, length: int, size: int, burst: int) -> None:
        beat_bytes = self.ram.byte_lanes
        assert (identifier, 1 << size, burst) == (0, beat_bytes, AxiBurstType.INCR), "not a plain burst"
        assert length < _MAX_BEATS, "a burst is too long"
        assert address % beat_bytes == 0, "a burst is not aligned"
        assert address % _PAGE_BYTES + (length + 1) * beat_bytes <= _PAGE_BYTES, "a burst crosses 4 KiB"
        assert self.outstanding < _MAX_OUTSTANDING, "too many bursts are outstanding"
        self.requests.append(address)
        self.outstanding += 1
        self.most_outstanding = max(self.most_outstanding, self.outstanding)
