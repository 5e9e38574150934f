"""The real driver against an exported disaggregator. tests/sim/test_axi_disaggregator.py starts these.

The folder in SCENARIO holds `first`, the model that was exported, and `second`, another of its shape.
"""

import os
from pathlib import Path

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge
from cocotb.triggers import RisingEdge
from cocotbext.axi import AxiResp

from nilm_fpga.board.driver.disaggregator import DisaggregatorCore
from nilm_fpga.board.driver.transport import BoardError
from nilm_fpga.golden import registers
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.identity import Identity, loaded_bytes
from nilm_fpga.golden.packets import read_disaggregations
from nilm_fpga.golden.transformer.estimate import estimate
from nilm_fpga.golden.transformer.model import load_disaggregator
from nilm_fpga.golden.transformer.parameters import weight_image
from nilm_fpga.sim.axi import IMAGE_ADDRESS, AxiBench, SimulatedTransport

FIRST, SECOND = (load_disaggregator(Path(os.environ["SCENARIO"]) / name) for name in ("first", "second"))
WINDOW, RNG = FIRST.network.shape.window, np.random.default_rng(0)

scenario = cocotb.test(timeout_time=2, timeout_unit="ms")


async def start(dut):
    """With the model that was exported, and no load."""
    bench = AxiBench(dut)
    await bench.reset(4)
    if hasattr(bench, "memory"):
        bench.memory.ram.write(IMAGE_ADDRESS, weight_image(FIRST.network))
        await bench.write(registers.WEIGHTS_ADDRESS.address, IMAGE_ADDRESS)
    return bench


async def driver(bench):
    return await bridge(DisaggregatorCore)(SimulatedTransport(bench), timeout=500e-6)


async def send(bench, length=WINDOW):
    readings = RNG.integers(0, 3000, length)
    await bench.source.send(readings.astype("<i2").tobytes())
    return readings


async def packet(bench):
    (result,) = read_disaggregations(bytes((await bench.sink.recv()).tdata), FIRST.network.appliances)
    return result


async def check(bench, readings, model=FIRST, flags=0):
    result, window = await packet(bench), np.append(readings, [0] * WINDOW)[None, :WINDOW]
    assert result.flags == flags, "wrong flags"
    assert np.array_equal(result.answers, model.network(window)[0]), "wrong answers"


async def check_void(bench):
    result = await packet(bench)
    assert result.flags == Flags.NO_WEIGHTS, "wrong flags"
    assert result.answers.shape[0] == WINDOW and not result.answers[..., 0].any()
    assert (result.answers[..., 1] < 0).all(), "an appliance is on"


async def in_mid_fetch(bench, dut):
    """Leaves bursts owed, and a request that has not been taken."""
    memory = bench.memory
    bench.stuck = [memory.data_channel]
    readings = await send(bench)
    while memory.outstanding < 3:
        await RisingEdge(dut.aclk)
    bench.stuck, memory.request_channel.pause = memory.channels, True
    await bench.idle(10)
    assert dut.m_axi_arvalid.value
    return readings


@scenario
async def streamed_resets_in_mid_fetch(dut):
    bench = await start(dut)
    await in_mid_fetch(bench, dut)
    await bench.reset()
    bench.stuck = []
    await bench.write(registers.WEIGHTS_ADDRESS.address, IMAGE_ADDRESS)

    # The memory knows nothing of this reset, and answers only once the next window is in.
    await in_mid_fetch(bench, dut)
    await driver(bench)
    readings = await send(bench)
    await bench.source.wait()
    bench.stuck = []
    await check(bench, readings)


@scenario
async def streamed_flags_a_bus_error_and_then_is_right(dut):
    bench, size = await start(dut), len(weight_image(FIRST.network))
    for offset, response in ((8, AxiResp.DECERR), (size - 8, AxiResp.SLVERR)):
        bench.memory.errors = {IMAGE_ADDRESS + offset: response}
        await send(bench)
        await check_void(bench)
    bench.memory.errors = {}
    readings = await send(bench)
    await bench.source.wait()
    await bench.write(registers.WEIGHTS_ADDRESS.address, 0)  # only the next window would go there
    await check(bench, readings)
    assert await bench.read(registers.ERRORS.address) == 2
    assert all(0 <= address - IMAGE_ADDRESS < size for address in bench.memory.requests)


@scenario
async def resident_mends_short_and_long_frames(dut):
    bench = await start(dut)
    cases = [(5, Flags.SHORT_FRAME), (WINDOW + 7, Flags.LONG_FRAME), (WINDOW, 0)]
    sent = [await send(bench, length) for length, _ in cases]
    for readings, (_, flags) in zip(sent, cases, strict=True):
        await check(bench, readings, flags=flags)
    counted = (registers.FRAMES, registers.RESULTS, registers.ERRORS)
    assert [await bench.read(each.address) for each in counted] == [3, 3, 2]


@scenario
async def resident_finishes_a_frame_before_a_load_and_disaggregates_with_the_new_model(dut):
    bench = await start(dut)
    core = await driver(bench)
    assert core.identity == Identity.of("disaggregator", FIRST)
    readings = await send(bench)
    while not (dut.s_axis_tvalid.value and dut.s_axis_tready.value):
        await RisingEdge(dut.aclk)
    bench.stuck, bench.source.pause = [bench.source], True
    await bench.write(registers.LOAD_START.address, core.identity.shape)
    await bench.idle(20)
    assert not bench.source.idle()
    bench.stuck, bench.stalling = [], False
    await bridge(core.load)(SECOND)
    await check(bench, readings)

    bench.stalling = True
    mains = np.concatenate([RNG.uniform(0, 3000, WINDOW + 2), [np.nan], RNG.uniform(0, 3000, 3)])
    found, right = await bridge(core.disaggregate)(mains), estimate(mains, SECOND)
    assert all(map(np.array_equal, found, right)) and right.watts.any()


@scenario
async def streamed_loads_another_model_in_mid_fetch_and_misses_it_at_a_wrong_address(dut):
    bench = await start(dut)
    core = await driver(bench)
    assert core.identity == Identity.of("disaggregator", FIRST, streamed=True)
    assert core.identity.model_bytes < len(loaded_bytes("disaggregator", FIRST))
    readings = await in_mid_fetch(bench, dut)
    loading = cocotb.start_soon(bridge(core.load)(SECOND))
    await bench.idle(100)
    bench.stuck, bench.stalling = [], False
    await loading
    await check(bench, readings)

    bench.stalling, windows = True, readings[None]
    assert np.array_equal(await bridge(core.run)(windows), SECOND.network(windows))
    bench.memory.ram.write(0x1000, weight_image(FIRST.network))
    await bench.write(registers.WEIGHTS_ADDRESS.address, 0x1000)
    with pytest.raises(BoardError, match="weights are not in memory"):
        await bridge(core.run)(windows)
