"""What the tests of hdl/bus share: an AXI4-Lite master, and a core whose outputs the test itself drives."""

import random

from amaranth import Module
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from nilm_fpga.hdl.arith.parameter_ram import LOAD
from nilm_fpga.hdl.bus.reader import FETCHED, OFFSET_BITS
from nilm_fpga.hdl.frontend.formats import CLAMP_SAMPLES, MARKED, REGISTERS
from nilm_fpga.hdl.stream.frames import framed
from nilm_fpga.hdl.stream.ports import Stage, always_ready


class HollowCore(Stage):
    """Has the ports of every core, and no logic."""

    packet_words, polyphase = 3, False

    def __init__(self):
        super().__init__(
            framed(32),
            framed(32),
            registers=In(REGISTERS),
            load=In(LOAD),
            busy=Out(1),
            admitted=Out(always_ready(MARKED)),
            clamps=Out(CLAMP_SAMPLES),
            requests=Out(stream.Signature(OFFSET_BITS)),
            fetched=In(stream.Signature(FETCHED)),
        )

    def elaborate(self, platform):
        return Module()


class LiteMaster:
    """Drives the wires of `bus` whose names begin with `prefix`. `tick` waits for one clock edge."""

    def __init__(self, ctx, bus, *, prefix="", tick=None):
        self._ctx, self._tick, self._rng = ctx, tick or ctx.tick, random.Random(0)
        self._wire = lambda name: getattr(bus, prefix + name)

    async def read(self, address):
        return await self._transact({"ar": {"araddr": address}}, "r")

    async def write(self, address, value, strobes=0b1111):
        await self._transact({"aw": {"awaddr": address}, "w": {"wdata": value, "wstrb": strobes}}, "b")

    async def _transact(self, requests, response):
        """Each channel starts after a delay of its own, and carries noise while it is not valid."""
        ctx, wire, waiting = self._ctx, self._wire, set(requests)
        starts = {channel: self._rng.choice([0, 0, 1, 3, 9]) for channel in [*requests, response]}
        for cycle in range(30):
            for channel, fields in requests.items():
                ctx.set(wire(f"{channel}valid"), valid := channel in waiting and cycle >= starts[channel])
                for name, value in fields.items():
                    ctx.set(wire(name), value if valid else self._rng.getrandbits(len(wire(name))))
            ctx.set(wire(f"{response}ready"), cycle >= 2 * starts[response])
            taken = {
                each for each in starts if ctx.get(wire(f"{each}valid")) and ctx.get(wire(f"{each}ready"))
            }
            data = ctx.get(wire("rdata"))
            await self._tick()
            if response in taken:
                assert not waiting, "a response came before its request was taken"
                return data
            waiting -= taken
        raise AssertionError("no response")
