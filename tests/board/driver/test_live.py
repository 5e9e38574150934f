"""The live driver over its PYNQ transport. tests/hdl/bus/test_live.py runs it against the Verilog."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from threading import Event

import networks
import numpy as np
import pynq_stand_in as pynq
import pytest
from waves import polyphase_codes

from nilm_fpga.app.design import Design
from nilm_fpga.app.pynq.folder import pynq_files
from nilm_fpga.board.driver.addresses import addresses
from nilm_fpga.board.driver.board import Board, PynqRegisters
from nilm_fpga.board.driver.device import CoreRegisters
from nilm_fpga.board.driver.meter_setup import MeterSetup
from nilm_fpga.board.driver.transport import BoardError
from nilm_fpga.golden import registers
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.files import write_files
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.header import markdown_table
from nilm_fpga.golden.house.supply import Installation, Supply
from nilm_fpga.golden.model import save_model
from nilm_fpga.golden.seal import Speaker, sealed

SETTINGS = Settings(periods=1, image_size=4)
MODEL, OTHER = (replace(networks.model(networks.build(4, [], 3, n)), settings=SETTINGS) for n in (1, 2))
SETUP = MeterSetup(7, Installation.alike(Supply.named("split-phase"), SETTINGS), 4000)
CODES = polyphase_codes([[1, 2, 0, 0]] * 5, lags=(0, 180, 0, 0))


@pytest.fixture
def board(tmp_path, monkeypatch):
    """Opens the board. All the packets are due at once."""
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    monkeypatch.setattr(
        CoreRegisters, "measure_clock", lambda _: 1e6 * pynq.Clocks.pll_mhz / pynq.Clocks.divider
    )
    save_model(MODEL, tmp_path / "pynq/classifier.safetensors")
    save_model(OTHER, tmp_path / "other")

    def opened(reuse=True):
        return Board(tmp_path / "pynq/nilm.bit", reuse=reuse)

    def play(codes):
        opened.environment = pynq.live_board(tmp_path / "pynq", codes, speed=1e9, models=[tmp_path / "other"])
        monkeypatch.setenv(pynq.FABRIC, opened.environment[pynq.FABRIC])

    play(CODES)
    opened.play, opened.bitstream = play, tmp_path / "pynq/nilm.bit"
    return opened


def golden(model=MODEL, setup=SETUP, codes=CODES):
    calibration = setup.registers(SETTINGS, setup.rate)
    speaker = Speaker.of(setup.board, model, calibration, setup.installation.supply)
    return [frame for _, frame in sealed(model, calibration, speaker, codes)]


def take(core, frames):
    return list(islice(core.frames(Event()), frames))


def fabric():
    return pynq.devices[addresses("classifier").registers]


def test_a_reader_that_stops_ends_its_window_and_the_next_loses_nothing(board):
    expected, stop = golden(), Event()
    with board() as first:
        assert first.downloaded and not (core := first.live()).start(MODEL, SETUP)
        assert [stop.set() or frame for frame in core.frames(stop)] == expected[:3]
    with board() as second:
        assert not second.downloaded and (core := second.live()).start(MODEL, SETUP)
        assert take(core, len(expected) - 3) == expected[3:]
    assert expected[0].speaker.supply == SETUP.installation.supply
    assert pynq.progress(board.environment).taken == len(expected)


@pytest.mark.parametrize("words", [1, 20, 300])
def test_after_a_reader_that_was_killed_only_its_frame_is_lost(board, words):
    (core := board().live()).start(MODEL, SETUP)
    fabric().pop(words)
    assert take(core, 4) == golden()[1:5]


@pytest.mark.parametrize(
    ("model", "setup", "loads"),
    [(OTHER, SETUP, 1), (MODEL, replace(SETUP, step_watts=40), 0), (MODEL, replace(SETUP, rate=4001), 0)],
    ids=["model", "calibration", "rate"],
)
def test_any_change_starts_afresh_and_only_another_model_is_loaded(board, monkeypatch, model, setup, loads):
    (core := board().live()).start(MODEL, SETUP)
    take(core, 3)
    written, write = [], fabric().write
    monkeypatch.setattr(fabric(), "write", lambda *access: (written.append(access[0]), write(*access)))
    assert not core.start(model, setup)
    assert written.count(registers.LOAD_START.address) == loads
    assert take(core, 1)[0].result.sequence == 0
    written.clear()
    assert core.start(model, setup) and not written


@pytest.mark.parametrize("writes", [1, 2, 4, 5, 8, 45, 60])
def test_a_start_that_was_killed_is_never_taken_for_the_model_before(board, monkeypatch, writes):
    with board() as first, monkeypatch.context() as patched:
        (core := first.live()).start(MODEL, SETUP)
        write, done = fabric().write, count()
        patched.setattr(
            fabric(), "write", lambda *access: write(*access) if next(done) < writes else sys.exit()
        )
        with pytest.raises(SystemExit):
            core.start(OTHER, SETUP)
    with board() as second:
        core = second.live()
        assert not core.start(MODEL, SETUP)
        assert take(core, 3) == golden()[:3]


def test_a_model_of_another_shape_leaves_the_core_running(board):
    (core := board().live()).start(MODEL, SETUP)
    with pytest.raises(InputError, match="shape id"):
        core.start(networks.model(networks.tiny()), SETUP)
    assert core.start(MODEL, SETUP)


def test_a_full_buffer_drops_whole_windows(board):
    board.play(polyphase_codes([[1, 2, 0, 0]] * 21))
    (core := board().live()).start(MODEL, SETUP)
    frames = take(core, 51)
    assert (core.status()["waiting"], frames[-1].result.lane) == (0, 2)
    assert core.counters()["dropped"] == len(pynq.progress(board.environment).frames) // 3 - 17 > 0


def test_a_core_that_is_silent_is_reported_and_then_starts_afresh(board, monkeypatch):
    (core := board().live()).start(MODEL, SETUP)
    clock = count(step=4)
    monkeypatch.setattr(PynqRegisters, "now", lambda _: next(clock))
    with pytest.raises(BoardError, match="sent nothing for 10 s"):
        take(core, 100)
    assert not core.start(MODEL, SETUP)


@pytest.mark.parametrize("cause", ["power cut", "another download", "a new bitstream", "a new boot"])
def test_the_bitstream_is_downloaded_unless_it_is_known_to_be_there(board, monkeypatch, tmp_path, cause):
    board().close()
    if cause == "power cut":
        pynq.power_cut(board.environment)
    elif cause == "another download":
        board(reuse=False).close()
    elif cause == "a new bitstream":
        board.bitstream.write_text(board.bitstream.read_text() + " ")
    else:
        monkeypatch.setattr("nilm_fpga.board.driver.loaded._BOOT_ID", tmp_path / "other")
    assert board().downloaded


def test_a_second_program_is_kept_off_the_board(board):
    with board():
        for reuse in (False, True):
            with pytest.raises(BoardError, match="another program"):
                board(reuse)


@pytest.mark.parametrize(("pll_mhz", "cycles"), [(1000, 25_000), (900, 22_500), (1500, 25_000)])
def test_the_rate_is_kept_under_another_boot_images_clock(board, pll_mhz, cycles):
    board.bitstream.write_text(json.dumps(json.loads(board.bitstream.read_bytes()) | {"pll_mhz": pll_mhz}))
    board().live().start(MODEL, SETUP)
    assert fabric().read(registers.SAMPLE_CYCLES.address) == cycles


def test_each_kind_of_classifier_is_refused_by_the_others_driver(board):
    with pytest.raises(InputError, match="classifier is live"):
        board().core("classifier")
    board.bitstream.write_text(json.dumps({"cores": json.loads(board.bitstream.read_bytes())["cores"]}))
    with pytest.raises(InputError, match="build it with `--live`"):
        board().live()


@pytest.mark.parametrize(
    ("absent", "status", "said"), [(False, 0, "clamp 2 "), (True, 2, "missing or stuck")]
)
def test_run_py_shows_the_first_window_with_only_numpy(tmp_path, absent, status, said):
    design = Design.of(model=replace(MODEL, settings=replace(SETTINGS, periods=2)), profile=None)
    write_files(pynq_files([design], tmp_path / "pynq", 4000, SETUP), overwrite=False)
    codes = polyphase_codes([[1, 2, 0, 0]] * 8, lags=(0, 180, 0, 0))
    environment = pynq.live_board(tmp_path / "pynq", codes, absent=np.full(len(codes[0]), absent))
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        Path(environment["PYTHONPATH"], path.name).symlink_to(path)
    command = [sys.executable, "-S", tmp_path / "pynq/run.py"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True)


def test_the_manual_has_the_generated_table():
    assert markdown_table(registers.LIVE) in (Path(__file__).parents[3] / "docs/driver.md").read_text("utf-8")
