import gzip
import hashlib
import json
import shutil

import numpy as np
import pytest
from houses import frames

from nilm_fpga.app.monitoring import state
from nilm_fpga.app.monitoring.running import monitor, undo
from nilm_fpga.app.monitoring.ticks import line_ticks
from nilm_fpga.app.monitoring.totals import ALWAYS_ON
from nilm_fpga.datasets.waveforms.read import ReadOptions
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.house.settings import Watch

RATE = 4000
TIMES = np.arange(6 * RATE) / RATE
VOLTS = 325 * np.sin(2 * np.pi * 49.9 * TIMES) + np.random.default_rng(0).normal(size=len(TIMES))
AMPERES = VOLTS / np.where(TIMES < 2, 500, 50)


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "state.json"


@pytest.fixture
def part(tmp_path):
    def part(start_s, stop_s, *, sign=1):
        rows, path = slice(round(start_s * RATE), round(stop_s * RATE)), tmp_path / f"{start_s}-{stop_s}.npz"
        np.savez(path, voltage=VOLTS[rows], current=sign * AMPERES[rows], rate=RATE)
        return path

    return part


def joules(kept):
    totals = state.load(kept).totals
    return totals.imported_kwh * 3.6e6, totals.exported_kwh * 3.6e6


def true(start_s, stop_s):
    rows = slice(round(start_s * RATE), round(stop_s * RATE))
    return pytest.approx((VOLTS[rows] @ AMPERES[rows] / RATE, 0), rel=0.003, abs=1)


def zipped(path):
    (copy := path.with_name(f"{path.name}.gz")).write_bytes(gzip.compress(path.read_bytes(), 1))
    return copy


def test_a_recording_counts_once_however_it_is_stored_or_scaled(part, kept, tmp_path):
    monitor(first := part(0, 2), state=kept)
    columns = np.c_[TIMES, VOLTS, AMPERES][: 2 * RATE]
    np.savetxt(
        text := tmp_path / "copy.csv", columns, delimiter=",", header="time,voltage,current", comments=""
    )
    for copy, options in ((zipped(first), None), (text, ReadOptions(current_scale=2))):
        assert any("already" in note for note in monitor(copy, state=kept, options=options).notes)
    assert joules(kept) == true(0, 2)


@pytest.mark.parametrize(
    "parts",
    [
        [(0, 3), (3, 6)],
        [(0, 3.5), (2.51, 6)],
        [(3, 6), (0, 4), (1, 2)],
        [(2.2, 3), (0, 6)],
        [(0, 5.9), (0, 6)],
    ],
)
def test_parts_add_up_to_the_whole_however_they_overlap(part, kept, parts):
    for each in parts:
        monitor(part(*each), state=kept)
    assert joules(kept) == true(0, 6)


def test_a_file_with_the_wrong_polarity_is_redone_and_undone(run, part, kept):
    monitor(part(0, 2), state=kept)
    before, wrong = state.load(kept), part(2, 4, sign=-1)
    assert run("monitor", wrong, "--state", kept)[0] == 0 and joules(kept)[1] > 2000
    assert run("monitor", wrong, "--state", kept, "--reversed", "--redo")[0] == 0
    assert joules(kept) == true(0, 4)
    status, out, _ = run("monitor", zipped(wrong), "--state", kept, "--undo")
    assert status == 0 and "0.00058" in out
    assert (joules(kept), state.load(kept).recordings) == (true(0, 2), before.recordings)
    for option in ("--undo", "--redo"):
        status, _, err = run("monitor", wrong, "--state", kept, option)
        assert status == 2 and "not in the totals" in err


def test_a_file_that_has_grown_is_taken_back_whole(part, kept, tmp_path):
    growing = tmp_path / "house.npz"
    for seconds in (1, 2):
        monitor(part(0, seconds, sign=-1).replace(growing), state=kept)
    monitor(growing, state=kept, watch=Watch(reversed=True), redo=True)
    assert joules(kept) == true(0, 2)
    undo(part(0, 3, sign=-1).replace(growing), state=kept)
    assert joules(kept) == (0, 0)


def test_undoing_a_part_frees_its_overlap_and_needs_no_file(part, kept):
    first, second = part(0, 4), part(3, 6)
    for each in (first, second):
        monitor(each, state=kept)
    first.unlink()
    undo(first, state=kept)
    assert joules(kept) == true(4, 6)
    monitor(second, state=kept)
    assert joules(kept) == true(3, 6)
    undo(second, state=kept)
    assert (joules(kept), state.load(kept).recordings) == ((0, 0), ())


def test_the_released_state_opens_whole(shared_data, part, kept):
    shutil.copyfile(shared_data.parent / "released/monitor-state-v1.json", kept)
    released = json.loads(kept.read_bytes())
    monitor(part(0, 2), state=kept)
    undo(part(0, 2), state=kept)
    now = json.loads(kept.read_bytes())
    assert (now["version"], now["recordings"], released.pop("version")) == (4, [], 1)
    assert now["events_kwh"].pop(ALWAYS_ON, 0) == now["events_kwh"].pop("Electric Vehicle") == 0
    for key, value in released.items():
        assert now[key] == pytest.approx(value, abs=1e-15), key


def test_version_1_keeps_its_files_and_its_board(part, kept):
    old, heard = part(0, 2), frames([1000] * 9)
    board = {"sequence": 2, **heard[2].result.house._asdict()}
    files = {hashlib.sha256(old.read_bytes()).hexdigest(): old.stat().st_size, "0" * 64: 5}
    state.save(kept, state.State())
    content = json.loads(kept.read_bytes()) | {"version": 1, "files": files, "board": board}
    del content["recordings"]
    kept.write_text(json.dumps(content))

    assert "already" in monitor(zipped(old), state=kept).notes[0]
    assert joules(kept) == (0, 0)
    assert json.loads(kept.read_bytes())["board"].items() >= board.items()
    # Nothing says that the board which speaks now is that one.
    assert sum(tick.imported_j for tick in line_ticks(heard[7:], state.load(kept).board)) == pytest.approx(
        400
    )
    with pytest.raises(InputError, match="count the files again"):
        undo(old, state=kept)
    old.write_bytes(old.read_bytes() + b"more")
    with pytest.raises(InputError, match="already counted"):
        monitor(old, state=kept)


def test_version_2_keeps_its_recordings(part, kept):
    monitor(part(0, 4), state=kept)
    old, keys = json.loads(kept.read_bytes()) | {"version": 2}, ("device_kwh", "merged_kwh")
    keys += ("generated_kwh", "self_consumed_kwh")
    for table in (old, *old["recordings"]):
        for key in (*keys, "learnt", "classes", "never_counted", "named_ids"):
            table.pop(key, None)
    kept.write_text(json.dumps(old))
    assert "already" in monitor(part(0, 4), state=kept).notes[0]
    now = json.loads(kept.read_bytes())
    assert [now["recordings"][0].pop(key) for key in keys] == [{}, {}, 0, 0]
    assert now.items() >= (old | {"version": 4}).items()
    undo(part(0, 4), state=kept)
    assert joules(kept) == (0, 0)
