"""The driver over its PYNQ transport. tests/sim/test_axi.py runs it against the Verilog."""

import json
import sys
from dataclasses import replace

import networks
import numpy as np
import pynq_stand_in as pynq
import pytest

from nilm_fpga.app.classification import classify
from nilm_fpga.app.design import Design
from nilm_fpga.board.driver.addresses import addresses
from nilm_fpga.board.driver.board import Board, PynqTransport
from nilm_fpga.board.driver.core import Core
from nilm_fpga.board.driver.transport import BoardError, wait_until
from nilm_fpga.datasets.simulated.sensor import simulate
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.golden import registers
from nilm_fpga.golden.errors import InputError, ToolError
from nilm_fpga.golden.model import save_model

MODEL = networks.model(networks.tiny(), seed=1)
RECORDING = simulate("Heater", np.random.default_rng(0), rate=8000)
PLACE = addresses("classifier")


@pytest.fixture
def bitstream(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    save_model(MODEL, tmp_path / "model")
    (tmp_path / "nilm.hwh").touch()

    def write(**board):
        fabric = {"cores": {"classifier": [str(tmp_path / "model")]}, **board}
        (tmp_path / "nilm.bit").write_text(json.dumps(fabric))
        return tmp_path / "nilm.bit"

    return write


@pytest.fixture
def core(bitstream):
    Board(bitstream())
    core = Core(PynqTransport(pynq, "classifier"), timeout=0.2)
    core.load(MODEL)
    return core


def test_it_answers_as_the_command_does(core, tmp_path):
    answer, expected = core.classify(RECORDING), classify(RECORDING, Design.of(model=tmp_path / "model"))
    assert answer.appliance == expected.appliance
    assert (answer.probabilities, answer.meter) == (expected.probabilities, expected.meter)


def test_each_packet_of_a_long_recording_comes_though_the_counters_wrap(core):
    pynq.devices[PLACE.registers].frames = pynq.devices[PLACE.registers].results = 2**32 - 1
    answers = core.follow(RECORDING, replace(MODEL.settings, periods=4))
    assert [answer.result.sequence for answer in answers] == [0, 1, 2, 3, 4]


def test_a_timeout_resets_the_dma_too(core):
    expected, pynq.devices[PLACE.registers].deaf = core.classify(RECORDING), True
    with pytest.raises(BoardError, match=r"waited 0\.2 s for a result"):
        core.classify(simulate("Laptop", np.random.default_rng(0)))
    pynq.devices[PLACE.registers].deaf = False
    assert core.classify(RECORDING) == expected


def test_an_error_of_the_dma_is_named_and_cleared(core):
    expected, pynq.devices[PLACE.dma].send.errors = core.classify(RECORDING), 0x40
    with pytest.raises(BoardError, match="decode error while sending"):
        core.classify(RECORDING)
    assert core.classify(RECORDING) == expected


def test_an_interrupt_in_mid_packet_leaves_no_word_behind(core, monkeypatch):
    expected, fabric = core.classify(RECORDING), pynq.devices[PLACE.registers]

    def give():
        if len(fabric.beats) == 5:
            del fabric.give
            raise KeyboardInterrupt
        return pynq.Core.give(fabric)

    fabric.give = give
    with pytest.raises(KeyboardInterrupt):
        core.classify(RECORDING)
    assert core.classify(RECORDING) == expected


def test_a_wait_that_was_paused_past_its_deadline_looks_again():
    looks = iter([False, True])
    wait_until(lambda: next(looks), iter([0, 0, 9]).__next__, 1, "nothing")
    with pytest.raises(BoardError, match="waited 1 s for nothing"):
        wait_until(lambda: False, iter([0, 0, 9]).__next__, 1, "nothing")


@pytest.mark.parametrize(("pll", "crystal", "mhz"), [(1000, 33.33, 100), (1500, 33.33, 100), (800, 50, 80)])
def test_a_fast_clock_is_slowed_whatever_the_crystal(bitstream, pll, crystal, mhz):
    with Board(bitstream(pll_mhz=pll, crystal_mhz=crystal)) as board:
        assert board.core("classifier").measure_clock() == pytest.approx(mhz * 1e6, rel=0.01)
    assert not pynq.devices[PLACE.dma].receive.active


@pytest.mark.parametrize(("timed", "mhz"), [("83.333336", 1000 / 12), ("142.857132", 100)])
def test_the_limit_is_the_clock_that_the_bitstream_was_timed_for(bitstream, timed, mhz):
    path = bitstream()
    path.with_suffix(".hwh").write_text(
        f'<PARAMETER NAME="PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ" VALUE="{timed}"/>'
    )
    with Board(path) as board:
        assert board.timed_mhz == float(timed)
        assert board.core("classifier").measure_clock() == pytest.approx(mhz * 1e6, rel=0.01)


def test_a_clock_that_stays_too_fast_is_refused(bitstream):
    with pytest.raises(BoardError, match=r"runs at 10[34]\.. MHz"):
        Board(bitstream(pll_mhz=1040)).core("classifier")


def test_a_new_bitstream_at_the_same_path_is_known_by_its_own_cores(bitstream):
    Board(bitstream()).core("classifier")
    with pytest.raises(InputError, match="has no classifier core"):
        Board(bitstream(cores={})).core("classifier")


def test_failures_of_pynq_are_named(bitstream, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("No Devices Found")

    monkeypatch.setattr(pynq, "allocate", fail)
    with pytest.raises(BoardError, match="contiguous memory"):
        Board(bitstream()).core("classifier")
    monkeypatch.setattr(pynq, "Overlay", fail)
    with pytest.raises(BoardError, match="No Devices Found"):
        Board(bitstream())


def test_what_is_missing_is_named(bitstream, monkeypatch):
    with pytest.raises(InputError, match="has no cnn core"):
        Board(bitstream()).core("cnn")
    with pytest.raises(InputError, match="load a model first"):
        Board(bitstream()).core("classifier").classify(RECORDING)
    monkeypatch.setitem(sys.modules, "pynq", None)
    with pytest.raises(ToolError, match="PYNQ is missing"):
        Board(bitstream())
    bitstream().with_suffix(".hwh").unlink()
    with pytest.raises(InputError, match=r"nilm\.hwh is missing"):
        Board(bitstream())


@pytest.mark.parametrize(
    ("register", "word", "cause"),
    [(registers.IDENTITY, 0, "no nilm-fpga core"), (registers.VERSION, 0x02FF, "another release")],
)
def test_a_strange_core_is_refused(bitstream, register, word, cause):
    board = Board(bitstream())
    pynq.devices[PLACE.registers].words[register.address] = word
    with pytest.raises(BoardError, match=cause):
        board.core("classifier")


@pytest.mark.parametrize(
    ("voltage", "current", "rate", "cause"),
    [
        ([1, 2], [1], 8000, "one length"),
        ([[1], [2]], [[1], [2]], 8000, "one length"),
        ([1, np.nan], [1, 2], 8000, "finite"),
        ([], [], 8000, "too short"),
        ([1], [1], 100, "at least 3000"),
        ([1], [1], np.nan, "at least 3000"),
    ],
)
def test_a_bad_recording_is_refused(core, voltage, current, rate, cause):
    with pytest.raises(InputError, match=cause):
        core.follow(Recording(voltage, current, rate))


@pytest.mark.parametrize(("length", "cause"), [(0, "not 0 bytes"), (6, "not 6 bytes"), (2**26, "64 MiB")])
def test_a_frame_that_the_dma_cannot_send_is_refused(core, length, cause):
    with pytest.raises(InputError, match=cause):
        core.exchange(bytes(length))
