"""The real driver against exported Verilog. These run inside Icarus; tests/sim/test_axi.py starts them.

The folder in SCENARIO holds `first`, the model that was exported, `second`, another of its shape,
`other`, one of another shape, and measured recordings. Each name begins with the cores that it is for.
"""

import os
from dataclasses import replace
from pathlib import Path

import cocotb
import numpy as np
import pytest
from cocotb.task import bridge
from cocotb.triggers import RisingEdge
from waves import codes

from nilm_fpga.app.design import Design
from nilm_fpga.board.driver.core import Core
from nilm_fpga.board.driver.recordings import read_npz
from nilm_fpga.board.driver.transport import BoardError
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.golden import registers
from nilm_fpga.golden.classifier.classifier import analyse, blank_result
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.windows import Blank, windows
from nilm_fpga.golden.identity import Identity
from nilm_fpga.golden.model import load_model
from nilm_fpga.golden.packets import Result, read_packets
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.sim.axi import AxiBench, SimulatedTransport

FOLDER = Path(os.environ["SCENARIO"])
FIRST, SECOND, OTHER = (load_model(FOLDER / name) for name in ("first", "second", "other"))
RECORDINGS = [read_npz(path) for path in sorted(FOLDER.glob("*.npz"))]
PIXELS = FIRST.settings.image_size**2
RNG = np.random.default_rng(0)

scenario = cocotb.test(timeout_time=5, timeout_unit="ms")


async def start(dut, model=None, timeout=300e-6):
    bench = AxiBench(dut)
    await bench.reset(4)
    core = await bridge(Core)(SimulatedTransport(bench), timeout=timeout)
    if model:
        await bridge(core.load)(model)
    return bench, core


async def flags(core):
    return {name for name, value in (await bridge(core.status)()).items() if value}


async def packet(bench):
    (result,) = read_packets(bytes((await bench.sink.recv()).tdata))
    return result


def noise(length=PIXELS):
    return RNG.integers(0, 256, length).astype(np.uint8).tobytes()


def golden_image(model, frame, sequence=0, flags=0):
    image = np.frombuffer(frame[:PIXELS].ljust(PIXELS, b"\0"), np.uint8)
    (winner,), (probabilities,), _ = model.network(image[None])
    return Result(sequence, Flags(flags), winner, tuple(probabilities))


def golden_windows(model, voltage, current, calibration):
    return [
        blank_result(model, each, n)
        if isinstance(each, Blank)
        else analyse(model, each, calibration).result(n)
        for n, each in enumerate(windows(voltage, current, calibration))
    ]


async def classify_measured(core, recordings):
    name = core.identity.core
    for sequence, recording in enumerate(recordings):
        stale, right = (
            replace(
                Design(name, model, resolve_plan(model.network)).backend.expected_result(recording),
                sequence=sequence,
            )
            for model in (replace(FIRST, settings=SECOND.settings), SECOND)
        )
        assert (await bridge(core.classify)(recording)).result == right != stale


@scenario
async def cnn_works_from_reset_and_counts(dut):
    bench, core = await start(dut)
    assert core.identity == Identity.of("cnn", FIRST)
    short, long = Flags.SHORT_FRAME, Flags.LONG_FRAME
    cases = [(PIXELS, 0), (10, short), (PIXELS, 0), (PIXELS + 10, long), (3 * PIXELS, long), (PIXELS, 0)]
    for sequence, (length, flag) in enumerate(cases):
        frame = noise(length)
        assert await bridge(core.exchange)(frame) == [golden_image(FIRST, frame, sequence, flag)]
    with pytest.raises(InputError, match="beats of 2, not 99 bytes"):
        await bridge(core.exchange)(noise(PIXELS - 1))
    counts = await bridge(core.counters)()
    assert (counts["frames"], counts["results"], counts["errors"]) == (6, 6, 3)
    assert await bridge(core.measure_clock)(10e-6) == pytest.approx(100e6, rel=0.01)
    assert [await bench.read(address) for address in (0x034, 0x100, 0xFFC)] == [0, 0, 0]


@scenario
async def each_is_busy_from_its_first_beat_to_its_last_word(dut):
    bench, core = await start(dut)
    exchange, cycle, first, last = cocotb.start_soon(bridge(core.exchange)(noise(20))), 0, None, None
    while not exchange.done():
        await RisingEdge(dut.aclk)
        cycle += 1
        if first is None and dut.s_axis_tvalid.value and dut.s_axis_tready.value:
            first = cycle
        if dut.m_axis_tvalid.value and dut.m_axis_tready.value:
            last = cycle
    assert await bench.read(registers.BUSY_CYCLES.address) == last - first


@scenario
async def cnn_classifies_measured_recordings_with_a_second_model(dut):
    _, core = await start(dut, FOLDER / "second")
    await classify_measured(core, RECORDINGS)


@scenario
async def cnn_refuses_another_shape_on_both_sides(dut):
    bench, core = await start(dut, SECOND)
    with pytest.raises(InputError, match="shape id"):
        await bridge(core.load)(OTHER)
    await bench.write(registers.LOAD_START.address, Identity.of("cnn", OTHER).shape)
    for _ in range(4):
        await bench.write(registers.LOAD_DATA.address, 0x7F7F7F7F)
    assert await flags(core) == {"whole", "refused"}
    await classify_measured(core, RECORDINGS[:1])


@scenario
async def cnn_forgets_a_frame_that_a_reset_cut(dut):
    bench, core = await start(dut, SECOND)
    for cycles in (30, 150, 230):
        for reset in (bench.reset, bridge(core.reset)):
            await bench.source.send(noise())
            await bench.idle(cycles)
            await reset()
            frame = noise()
            assert await bridge(core.exchange)(frame) == [golden_image(SECOND, frame)]


@scenario
async def cnn_loads_between_two_images(dut):
    bench, core = await start(dut, FIRST)
    frames = [noise() for _ in range(6)]
    for frame in frames:
        await bench.source.send(frame)
    while not await bench.read(registers.FRAMES.address):
        pass
    await bridge(core.load)(SECOND)
    results = [await packet(bench) for _ in frames]
    old = [result.sequence for result in results].index(0, 1)
    assert results[:old] == [golden_image(FIRST, frame, n) for n, frame in enumerate(frames[:old])]
    assert results[old:] == [golden_image(SECOND, frame, n) for n, frame in enumerate(frames[old:])]


@scenario
async def cnn_stays_closed_after_an_abandoned_load(dut):
    bench, core = await start(dut, FIRST)
    await bench.write(registers.LOAD_START.address, core.identity.shape)
    for _ in range(5):
        await bench.write(registers.LOAD_DATA.address, 0x7F7F7F7F)
    assert await flags(core) == {"loading"}
    await bench.reset()
    for _ in range(core.identity.model_bytes // 4 + 1):  # with no start, these complete nothing
        await bench.write(registers.LOAD_DATA.address, 0x01010101)
    with pytest.raises(BoardError, match="no whole model"):
        await bridge(core.classify)(RECORDINGS[0])

    await bench.source.send(frame := noise())
    await bench.idle(500)
    assert await flags(core) == set()
    await bridge(core.load)(SECOND)
    assert await packet(bench) == golden_image(SECOND, frame)


@scenario
async def cnn_works_again_after_a_timeout(dut):
    bench, core = await start(dut, SECOND, timeout=10e-6)
    for channel in (bench.source, bench.sink):
        bench.stuck = [channel]
        await bench.idle(10)
        with pytest.raises(BoardError, match="for a result"):
            await bridge(core.exchange)(noise())
        bench.stuck = []
        assert await bridge(core.exchange)(frame := noise()) == [golden_image(SECOND, frame)]

    # A result that nobody takes holds a load up, and the old model survives that.
    bench.stuck = [bench.sink]
    await bench.source.send(noise())
    await bench.idle(50)
    with pytest.raises(BoardError, match="finish its results"):
        await bridge(core.load)(FIRST)
    bench.stuck = []
    await classify_measured(core, RECORDINGS[:1])


@scenario
async def classifier_classifies_measured_recordings_with_a_second_model_after_resets_in_mid_window(dut):
    bench, core = await start(dut, SECOND)
    # Each reset finds a window on its way to a result, and half of the next one gathered.
    calibration = SECOND.settings.registers(4000)
    earlier = np.column_stack(codes(4000, periods=4.5, lag=-1)).astype("<i2").tobytes()
    for reset, recording in zip((bench.reset, bridge(core.reset)), RECORDINGS, strict=False):
        for address, word in registers.register_writes(calibration).items():
            await bench.write(address, word)
        await bench.source.send(earlier)
        await bench.source.wait()
        assert "busy" in await flags(core)
        await reset()
        await classify_measured(core, [recording])


@scenario
async def classifier_gives_every_result_of_a_recording(dut):
    _, core = await start(dut, SECOND)
    # No mains three times, and then a recording too short for any window.
    for length, expected in ((1500, [Flags.NO_MAINS] * 3), (7, [Flags.SHORT_FRAME])):
        recording = Recording(np.zeros(length), np.zeros(length), 4000)
        answers = await bridge(core.follow)(recording)
        assert [answer.result.flags for answer in answers] == expected
        assert {answer.appliance for answer in answers} == {"unknown"}
    counts = await bridge(core.counters)()
    assert (counts["frames"], counts["results"], counts["errors"]) == (2, 4, 4)


@scenario
async def classifier_finishes_its_window_before_a_load(dut):
    bench, core = await start(dut, FIRST)
    calibration = replace(FIRST.settings, periods=1).registers(4000)
    for address, word in registers.register_writes(calibration).items():
        await bench.write(address, word)
    voltage, current = codes(4000, periods=2)
    old = golden_windows(FIRST, voltage, current, calibration)
    await bench.source.send(np.c_[voltage, current].astype("<i2").tobytes())
    await bench.source.wait()
    bench.stalling = False
    await bridge(core.load)(SECOND)
    assert [await packet(bench)] == old
    assert (await bridge(core.exchange)(bytes(4)))[0] == blank_result(SECOND, Blank(0, Flags.SHORT_FRAME), 0)


@scenario
async def shipped_shape_classifies_a_measured_recording_with_a_second_model(dut):
    bench, core = await start(dut)
    bench.stalling = False
    await bridge(core.load)(SECOND)
    bench.stalling = True
    await classify_measured(core, RECORDINGS[:1])
