"""An exported core under cocotb, with cocotbext-axi on each of its buses."""

import logging
import random
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import resume
from cocotb.triggers import ClockCycles, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp, AxiStreamBus, AxiStreamSink, AxiStreamSource

from .axi_memory import AxiMemory

PERIOD_NS = 10
IMAGE_ADDRESS = 0x1FFF_FE80  # so that even a small image lies across pages, and its addresses carry
_LONGEST_STALL = 6  # cycles between two draws
_IDLE_CYCLES = 100  # that a look for a packet costs when there is none, which keeps polling cheap


class AxiBench:
    """Starts the clock. While `stalling` is true, each channel pauses at random.

    A core that streams its weights gets a `memory`.
    """

    def __init__(self, dut: Any, *, seed: int = 0) -> None:
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        self._dut, self.stalling = dut, True
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, "ns").start(start_high=False)
        timing = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source: Any = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), **timing)
        self.sink: Any = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), **timing)
        self._master: Any = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **timing)
        write, read = self._master.write_if, self._master.read_if
        requests = [write.aw_channel, write.w_channel, read.ar_channel]
        self._channels = [self.source, self.sink, *requests, write.b_channel, read.r_channel]
        if hasattr(dut, "m_axi_araddr"):
            self.memory = AxiMemory(dut, "m_axi", **timing)
            self._channels += self.memory.channels
        self.stuck: list[Any] = []  # channels that pause for good
        cocotb.start_soon(self._stall(random.Random(seed)))

    async def reset(self, cycles: int = 1) -> None:
        """Resets the core through its `aresetn` pin."""
        await ClockCycles(self._dut.aclk, 1)
        self._dut.aresetn.value = 0
        await ClockCycles(self._dut.aclk, cycles)
        self._dut.aresetn.value = 1
        self.drop_frames()
        await ClockCycles(self._dut.aclk, 1)

    def drop_frames(self) -> None:
        for stream in (self.source, self.sink):
            stream.clear()
            stream.assert_reset()

    async def idle(self, cycles: int) -> None:
        await Timer(cycles * PERIOD_NS, "ns")

    async def read(self, address: int) -> int:
        return int.from_bytes(_okay(await self._master.read(address, 4)).data, "little")

    async def write(self, address: int, word: int) -> None:
        _okay(await self._master.write(address, word.to_bytes(4, "little")))

    async def _stall(self, rng: random.Random) -> None:
        while True:
            for channel in self._channels:
                channel.pause = channel in self.stuck or (self.stalling and rng.random() < 0.4)
            await self.idle(rng.randint(1, _LONGEST_STALL) if self.stalling else _IDLE_CYCLES)


def _okay(response: Any) -> Any:
    if response.resp != AxiResp.OKAY:
        raise AssertionError(f"address {response.address:#x} answered {response.resp.name}")
    return response


class SimulatedTransport:
    """The driver's transport, in simulated time. Call the driver through `cocotb.task.bridge`."""

    def __init__(self, bench: AxiBench) -> None:
        self._bench = bench

    def read(self, address: int) -> int:
        return resume(self._bench.read)(address)

    def write(self, address: int, word: int) -> None:
        resume(self._bench.write)(address, word)

    @resume
    async def send(self, frame: bytes) -> None:
        await self._bench.source.send(frame)

    @resume
    async def receive(self) -> bytes | None:
        if self._bench.sink.empty():
            await self._bench.idle(_IDLE_CYCLES)
            return None
        return bytes(self._bench.sink.recv_nowait().tdata)

    @resume
    async def reset(self) -> None:
        self._bench.drop_frames()

    def place(self, image: bytes) -> int:
        self._bench.memory.ram.write(IMAGE_ADDRESS, image)
        return IMAGE_ADDRESS

    @resume
    async def now(self) -> float:
        return get_sim_time("sec")
