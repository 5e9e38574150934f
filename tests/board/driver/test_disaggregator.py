"""The disaggregator's driver over its PYNQ transport. tests/sim runs it against the Verilog."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pynq_stand_in as pynq
import pytest
from berts import STREAMABLE, as_model, random_transformer

from nilm_fpga.board.driver.addresses import addresses
from nilm_fpga.board.driver.board import Board, PynqTransport
from nilm_fpga.board.driver.core import Core
from nilm_fpga.board.driver.disaggregator import DisaggregatorCore
from nilm_fpga.board.driver.mains import read_npy
from nilm_fpga.board.driver.transport import BoardError
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.transformer.estimate import estimate
from nilm_fpga.golden.transformer.model import disaggregator_file

RNG = np.random.default_rng(0)
# Its packets are larger than the classifier's buffer.
SHAPE = replace(STREAMABLE, window=80)
FIRST, SECOND = (as_model(random_transformer(RNG, SHAPE, appliances=13)) for _ in range(2))
WINDOWS = RNG.integers(0, 3000, (1, SHAPE.window))


@pytest.fixture
def transport(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    for name, model in {"first": FIRST, "second": SECOND}.items():
        (tmp_path / name).write_bytes(disaggregator_file(model))
    fabric = {
        "cores": {"disaggregator": [str(tmp_path / "first"), str(tmp_path / "second")]},
        "streamed": True,
    }
    (tmp_path / "nilm.bit").write_text(json.dumps(fabric))
    (tmp_path / "nilm.hwh").touch()
    Board(tmp_path / "nilm.bit")
    return PynqTransport(pynq, "disaggregator")


@pytest.fixture
def core(transport, tmp_path):
    core = DisaggregatorCore(transport, timeout=0.2)
    core.load(tmp_path / "first")
    return core


def test_a_log_with_a_gap_is_estimated_with_the_weights_of_the_latest_load(core):
    core.load(SECOND)
    mains = [*RNG.uniform(0, 3000, 90), np.nan, 250]
    assert all(map(np.array_equal, core.disaggregate(mains), estimate(np.array(mains), SECOND)))
    assert core.disaggregate([]).watts.shape == (len(core.appliances), 0)


def test_a_short_stretch_gets_no_answer_and_a_warning(core, caplog):
    core.load(replace(FIRST, least_readings=20))
    result = core.disaggregate([3000] * 19)
    assert not result.known.any() and not any(result.kwh) and "needs 2 minutes without a gap" in caplog.text


def test_weights_that_stay_in_the_cache_are_missed_until_the_next_load(core, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pynq.Buffer, "flush", lambda _: None)
        core.load(SECOND)
    with pytest.raises(BoardError, match="weights are not in memory"):
        core.run(WINDOWS)
    core.load(SECOND)
    assert np.array_equal(core.run(WINDOWS), SECOND.network(WINDOWS))


def test_a_timeout_and_a_refused_model_leave_the_one_before(core):
    fabric = pynq.devices[addresses("disaggregator").registers]
    fabric.deaf = True
    with pytest.raises(BoardError, match="for a result"):
        core.run(WINDOWS)
    fabric.deaf = False
    with pytest.raises(InputError, match="shape id"):
        core.load(as_model(random_transformer(RNG, STREAMABLE)))
    assert np.array_equal(core.run(WINDOWS), FIRST.network(WINDOWS))


def test_what_cannot_drive_this_core_is_refused(transport):
    with pytest.raises(InputError, match="a disaggregator core, which Core does not drive"):
        Core(transport)
    plain = {name: getattr(transport, name) for name in ("read", "write", "send", "receive", "reset", "now")}
    with pytest.raises(InputError, match="needs `place`"):
        DisaggregatorCore(SimpleNamespace(**plain)).load(FIRST)
    with pytest.raises(BoardError, match="lie at 0x1008"):
        DisaggregatorCore(SimpleNamespace(**plain, place=lambda _: 0x1008)).load(FIRST)


@pytest.mark.parametrize(
    ("method", "values", "cause"),
    [
        ("disaggregate", [[1, 2]], "one row"),
        ("disaggregate", ["a"], "numbers of watts"),
        ("disaggregate", [1, np.inf], "infinite"),
        ("run", WINDOWS[0], "80 whole numbers"),
        ("run", WINDOWS / 2, "80 whole numbers"),
        ("run", WINDOWS + 2**15, "32,767 W"),
    ],
)
def test_bad_readings_are_refused(core, method, values, cause):
    with pytest.raises(InputError, match=cause):
        getattr(core, method)(values)


@pytest.mark.parametrize(
    "write", [lambda _: None, lambda file: np.savez(file, [1]), lambda file: np.save(file, [[1]])]
)
def test_another_kind_of_file_is_refused(tmp_path, write):
    with (tmp_path / "bad").open("wb") as file:
        write(file)
    with pytest.raises(InputError, match=r"not an \.npy file"):
        read_npy(tmp_path / "bad")
