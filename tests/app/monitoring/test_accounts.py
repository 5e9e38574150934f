import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from houses import taught, until, write_recording

from nilm_fpga.app.monitoring import accounts as module
from nilm_fpga.app.monitoring import locks, state
from nilm_fpga.app.monitoring.accounts import open_accounts
from nilm_fpga.app.monitoring.editing import forget_device, list_devices, name_device
from nilm_fpga.app.monitoring.ledger import Entry
from nilm_fpga.app.monitoring.overlap import Fingerprint
from nilm_fpga.app.monitoring.running import monitor
from nilm_fpga.app.monitoring.totals import Totals
from nilm_fpga.golden.errors import InputError

TWO_RUNS = ([50] * 20 + [1050] * 40) * 2 + [50] * 30
HOLDER = """
import sys, filelock
held = [filelock.FileLock(name).acquire() for name in sys.argv[1:]]
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_EDIT_POLL_S", 0.01)
    return taught(tmp_path / "state.json", dict.fromkeys(range(1, 7)))


@pytest.fixture
def hold(kept):
    """Starts a process that holds some of the state's locks."""
    started = []

    def hold(*suffixes):
        command = [sys.executable, "-c", HOLDER, *(f"{kept}{each}.lock" for each in suffixes)]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        started[-1].stdout.readline()
        return started[-1]

    yield hold
    for process in started:
        process.kill()
        process.communicate()


def test_a_device_is_named_in_the_middle_of_the_file_that_found_it(tmp_path):
    path, recording = tmp_path / "state.json", write_recording(tmp_path / "house.npz", TWO_RUNS)

    def name_it(event):
        if (event.event, event.device) == ("on", 1):
            name_device(path, 1, "Kettle")

    summary = monitor(recording, state=path, on_event=name_it)
    assert [each.device for each in summary.events] == [1, "Kettle", "Kettle", "Kettle"]
    totals, (device,) = state.load(path).totals, list_devices(path)
    assert totals.imported_kwh * 3.6e6 == pytest.approx(sum(TWO_RUNS) / 10, rel=0.002)
    assert device.kwh == pytest.approx(totals.events_kwh["Kettle"]) == pytest.approx(8000 / 3.6e6, rel=0.03)


def test_a_device_is_forgotten_while_it_runs(tmp_path):
    path, recording = tmp_path / "state.json", write_recording(tmp_path / "house.npz", TWO_RUNS)
    summary = monitor(recording, state=path, on_event=lambda it: it.device == 1 and forget_device(path, 1))
    assert [each.device for each in summary.events] == [1, None, 2, 2]
    assert state.load(path).totals.imported_kwh * 3.6e6 == pytest.approx(sum(TWO_RUNS) / 10, rel=0.002)


def test_edits_at_once_lose_neither_each_other_nor_a_boards_energy(kept):
    with open_accounts(kept, None, Totals(), print) as accounts, ThreadPoolExecutor(6) as pool:
        edits, commits = [pool.submit(name_device, kept, each, f"Lamp {each}") for each in range(1, 7)], 0
        while not all(each.done() for each in edits):
            accounts.commit(Totals.of((commits := commits + 1) * 3.6e6, 0, {}), None)
            threading.Event().wait(0.02)
    assert [each.name for each in list_devices(kept)] == [each.result().name for each in edits]
    assert state.load(kept).totals.imported_kwh == commits


def test_looking_for_an_edit_writes_nothing(kept):
    name_device(kept, 1, "Lamp")
    os.utime(lock := kept.with_name(f"{kept.name}.edit.lock"), (0, 0))
    assert not locks.StateLocks(kept).is_edit_waiting() and lock.stat().st_mtime == 0


def test_an_edit_that_is_suspended_does_not_hold_the_monitor_up(kept, hold, monkeypatch):
    monkeypatch.setattr(locks, "_LENDING_S", 0.05)
    with open_accounts(kept, None, Totals(), print) as accounts:
        hold(".edit").send_signal(signal.SIGSTOP)
        saved = kept.stat().st_mtime_ns
        until(lambda: kept.stat().st_mtime_ns != saved)  # the monitor has begun to lend
        accounts.commit(Totals.of(3.6e6, 0, {}), None)
    assert state.load(kept).totals.imported_kwh == 1


def test_the_monitor_goes_on_after_an_edit_is_killed_with_the_file_in_its_hands(kept, hold):
    with open_accounts(kept, None, Totals(), print) as accounts:
        hold(".edit", "").kill()
        accounts.commit(Totals.of(3.6e6, 0, {}), None)
        name_device(kept, 1, "Lamp")
    assert (state.load(kept).totals.imported_kwh, list_devices(kept)[0].name) == (1, "Lamp")


def test_an_edit_gives_up_on_a_suspended_monitor_and_outlasts_a_killed_one(kept, hold, monkeypatch):
    stuck = hold(".monitor", "")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="nothing was changed"):
        patch.setattr(locks, "_EDIT_WAIT_S", 0.05)
        name_device(kept, 1, "Lamp")
    threading.Timer(0.1, stuck.kill).start()
    assert name_device(kept, 1, "Lamp").name == "Lamp"


def test_a_monitor_of_an_older_version_keeps_this_one_out(kept, monkeypatch):
    monkeypatch.setattr(locks, "_START_WAIT_S", 0.05)
    with FileLock(f"{kept}.lock"), pytest.raises(InputError, match="another monitor"):
        with open_accounts(kept, None, Totals(), print):
            pass


def test_a_state_that_is_damaged_while_it_is_lent_ends_the_run_and_is_left_alone(kept):
    with pytest.raises(InputError, match="damaged"), open_accounts(kept, None, Totals(), print) as accounts:
        with locks.StateLocks(kept).for_edit():
            kept.write_text("{")
        accounts.commit(Totals(), None)
    assert kept.read_text() == "{"


def test_only_the_latest_files_are_remembered_but_all_their_energy_stays(kept, monkeypatch):
    monkeypatch.setattr(module, "MOST_RECORDINGS", 2)
    notes = []
    with open_accounts(kept, None, Totals(), print) as accounts:
        for name in "abc":
            entry = Entry(name, Fingerprint(1, 1, (0,), None), (), Totals.of(3.6e6, 0, {}))
            accounts.enter([entry], [], notes.append)
    content = json.loads(kept.read_bytes())
    assert ([each["name"] for each in content["recordings"]], content["imported_kwh"]) == (["b", "c"], 3)
    assert notes == ["the state remembers 2 files, so a would be counted again"]
