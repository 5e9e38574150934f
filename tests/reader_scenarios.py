"""The AXI master alone, against cocotbext-axi's memory. tests/hdl/bus/test_reader.py runs these in Icarus."""

import logging
import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiResp

from nilm_fpga.sim.axi_memory import AxiMemory

BURST, START = 128, 0xFFFF_D000
CONTENT = random.Random(0).randbytes(3 * 4096)


def expected(memory, addresses):
    beats = (address + at for address in addresses for at in range(0, BURST, 8))
    return [int.from_bytes(CONTENT[at - START :][:8], "little") | (at in memory.errors) << 64 for at in beats]


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(fault=range(8))
async def reads(dut, fault):
    """Every beat comes in order with its error, and none that was asked for before a flush comes after it."""
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
    rng, base = random.Random(1), START + 4096 - 24  # no multiple of a burst, and just short of a page
    dut.fault.value, dut.base.value, dut.rst.value = fault, base, 1
    dut.flush.value = dut.i__valid.value = dut.o__ready.value = 0
    Clock(dut.clk, 10, "ns").start(start_high=False)
    memory = AxiMemory(dut, "bus_", clock=dut.clk, reset=dut.rst, reset_active_level=True)
    memory.ram.write(START, CONTENT)
    memory.errors = {
        START + 4096 + at: (AxiResp.SLVERR, AxiResp.DECERR)[at % 3 == 0] for at in range(0, 4096, 56)
    }
    await ClockCycles(dut.clk, 2)
    dut.rst.value = 0

    asked, found, cycle, flushes = [], [], 0, {150, 170, 600, 601, 602}
    while cycle < 1200 or len(found) < 16 * len(asked):
        await RisingEdge(dut.clk)
        cycle += 1
        if dut.o__valid.value and dut.o__ready.value:
            found.append(int(dut.o__payload.value))
        if taken := dut.i__valid.value and dut.i__ready.value:
            asked.append(base - base % BURST + int(dut.i__payload.value))
        if dut.flush.value:
            assert found == expected(memory, asked)[: len(found)], "wrong data"
            asked, found = [], []
        if taken or not dut.i__valid.value:
            dut.i__valid.value, dut.i__payload.value = (
                cycle < 1100 and rng.random() < 0.5,
                rng.randrange(60) * BURST,
            )
        dut.flush.value, dut.o__ready.value = cycle in flushes, rng.random() < 0.8
        for channel in memory.channels:
            channel.pause = rng.random() < 0.3
    assert found == expected(memory, asked), "wrong data"
    assert len(asked) > 8 == memory.most_outstanding
