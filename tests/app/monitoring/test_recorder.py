import csv
import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from houses import frames, line_bytes, until, write_recording

from nilm_fpga.app.classification import classify
from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.app.monitoring import recorder
from nilm_fpga.app.monitoring.accounts import Accounts
from nilm_fpga.app.monitoring.recorder import as_recording, recording_to
from nilm_fpga.app.monitoring.running import Line, monitor
from nilm_fpga.app.monitoring.state import State
from nilm_fpga.app.monitoring.summary import Event
from nilm_fpga.app.monitoring.teaching import teach_device
from nilm_fpga.app.training import train
from nilm_fpga.datasets.waveforms.labelled import read_labelled_set
from nilm_fpga.datasets.waveforms.stretch import steady_stretch
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import POINTS, Settings
from nilm_fpga.golden.model import load_model
from nilm_fpga.train.recipe import Recipe

ANGLES = (np.arange(POINTS) + 0.5) * 2 * np.pi / POINTS
LEVELS_A_VOLT, LEVELS_AN_AMPERE = 16 * 64, 16 * 256


def with_period(packet, watts, *, volts=230, hertz=50.0):
    """Of a load that lags a little, and has harmonics up to the 21st."""
    shape = np.cos(ANGLES - 0.3) + 0.4 * np.cos(3 * ANGLES) + 0.1 * np.cos(21 * ANGLES)
    waves = [volts * LEVELS_A_VOLT * np.cos(ANGLES), watts / volts * LEVELS_AN_AMPERE * shape]
    period = np.rint(np.sqrt(2) * np.array(waves)).astype(np.int64)
    return replace(packet, period=period, log_volts=-6 << 16, readings=(*packet.readings[:-1], hertz))


def event(watts, device=None, appliance="Fan", **options):
    packet = with_period(frames([watts])[0].result, watts, **options)
    return Event(1.0, "on", appliance, watts, 0.9, device=device, packet=packet)


class Home:
    """Two unnamed devices, and a folder to record them in."""

    def __init__(self, folder):
        self.folder, self.notes = folder / "set", []
        self.manifest, self.accounts = self.folder / "manifest.csv", Accounts(folder / "state", State(), None)
        self.devices = self.accounts.state.devices
        for watts, appliance in ((2000, "Heater"), (80, "Fridge")):
            self.devices.discover(Signature.of(*event(watts).packet.waveforms()), appliance)

    def record(self, *events):
        told = []
        with recording_to(self.folder, self.accounts, self.notes.append, told.append) as on_event:
            for each in events:
                on_event(each)
        assert told == list(events)

    @property
    def labels(self):
        return [each.appliance for each in read_labelled_set(self.folder)]

    def edit(self, old, new, count=1):
        self.manifest.write_text(self.manifest.read_text().replace(old, new, count))


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.mark.parametrize(("watts", "hertz", "error"), [(2000, 49.7, 0.01), (15, 60.1, 0.02)])
def test_the_front_end_gets_the_same_period_back_from_a_recording(watts, hertz, error):
    packet = event(watts, hertz=hertz).packet
    stretch = steady_stretch(as_recording(packet), Settings(periods=32))
    again = np.abs(np.fft.rfft([stretch.window.voltage, stretch.window.current]))
    wanted = np.abs(np.fft.rfft(packet.period))
    assert stretch.registers.periods == 32
    assert stretch.codes.rate * 32 * 64 / stretch.window.duration == pytest.approx(hertz, rel=1e-4)
    assert again[1, [1, 3, 21]] == pytest.approx(wanted[1, [1, 3, 21]], rel=error)
    assert again[0, 1] == pytest.approx(wanted[0, 1], rel=1e-3)


def test_a_label_is_the_name_or_else_the_class(home):
    home.devices.rename(1, "Kettle")
    home.record(event(2000, "Kettle"), event(80, 2), event(40), event(30, appliance="unknown"))
    listed = read_labelled_set(home.folder)
    assert home.labels == ["Kettle", "Fridge", "Fan", "other"]
    assert [each.device.split(" of ")[0] for each in listed] == ["device 1", "device 2", *["no device"] * 2]
    assert {each.house for each in listed} == {"home"}
    assert max(each.path.stat().st_size for each in listed) < 8192


def test_a_later_name_or_merge_relabels_the_rows_that_nobody_has_corrected(home):
    home.record(event(2000, 1), event(2001, 1), event(80, 2))
    home.edit("Heater", "Toaster")
    home.devices.rename(1, "Kettle")
    home.record()
    assert home.labels == ["Toaster", "Kettle", "Fridge"]
    home.devices.merge(1, 2)
    home.record()
    assert home.labels == ["Toaster", "Kettle", "Kettle"]
    assert len({each.device for each in read_labelled_set(home.folder)}) == 1


@pytest.mark.parametrize("state", ["another", "state", None])
def test_the_same_id_in_another_or_a_restarted_state_is_another_device(home, tmp_path, state):
    home.record(event(2000, 1))
    home.accounts = Accounts(state and tmp_path / state, State(), None)
    devices = home.accounts.state.devices
    with recording_to(home.folder, home.accounts, print, print) as on_event:
        devices.teach("Lamp", [Signature.of(*event(60).packet.waveforms())])
        on_event(event(60, "Lamp"))
    devices.rename(1, "Desk lamp")
    home.record()
    assert home.labels == ["Heater", "Desk lamp" if state else "Lamp"]


def test_the_owners_layout_comments_and_deletions_stay(home):
    home.record(event(2000, 1), event(2001, 1))
    first, _ = (each.path.name for each in read_labelled_set(home.folder))
    own = f'# mine\nNotes;Appliance;File\n\n"boils; quickly";  Théière;events/{first}\n'
    home.manifest.unlink()
    (manifest := home.folder / "Manifest.csv").write_text(own, "utf-16")
    home.record(event(2000, 1), event(2001, 1), event(80, 2))
    assert home.labels == ["Théière", "Fridge"]
    lines, before = manifest.read_text("utf-8-sig").splitlines(), own.splitlines()
    assert [lines[0], lines[1][: len(before[1])], *lines[2:4]] == before


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "＝1", '../../a, "b"; c', "# 1"])
def test_a_name_stays_text_and_is_never_a_path(home, name):
    home.devices.rename(1, name)
    home.record(event(2000, name))
    (row,) = csv.DictReader(home.manifest.read_text("utf-8-sig").splitlines())
    assert home.labels == [row["appliance"]] == [name if name[0] in ".#" else f"'{name}"]
    (file,) = home.folder.parent.rglob("*.npz")
    assert file.parent == home.folder / "events" and int(file.stem, 16)


def test_the_set_is_bounded(home, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_ROWS", 3)
    monkeypatch.setattr(recorder, "MOST_ROWS_A_DEVICE", 2)
    home.record(*(event(2000 + n, 1) for n in range(3)), event(80, 2), event(81, 2))
    assert home.labels == ["Heater", "Heater", "Fridge"]
    assert len(list(home.folder.rglob("*.npz"))) == 3
    assert ["at most 2 times" in home.notes[0], "full at 3" in home.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("changes", "volts", "note"),
    [
        ({"period": None}, 230, "build --standalone --monitor"),
        ({"flags": Flags.CLIPPED}, 230, "clipped"),
        ({"flags": Flags.NO_LOAD}, 230, "no power"),
        ({}, 80, "85–280 V"),
        ({}, 285, "85–280 V"),
    ],
)
def test_what_could_not_be_trained_on_is_left_out_with_a_warning(home, changes, volts, note):
    whole = event(2000, volts=volts)
    home.record(replace(whole, packet=replace(whole.packet, **changes)))
    assert note in home.notes[0] and not list(home.folder.rglob("*.npz"))


def test_a_spoilt_manifest_is_refused_at_the_start_but_does_not_end_a_run(home):
    with recording_to(home.folder, home.accounts, home.notes.append, print) as on_event:
        home.manifest.write_text("half saved")
        on_event(event(2000))
        with pytest.raises(InputError, match="another monitor is recording"):
            home.record()
    assert "not recorded" in home.notes[0] and home.manifest.read_text() == "half saved"
    with pytest.raises(InputError, match="no header row"):
        home.record()


def test_a_file_is_recorded_once_and_classify_and_teach_read_what_the_monitor_saw(tmp_path):
    house = write_recording(tmp_path / "house.npz", [100] * 15 + [1100] * 25 + [100] * 25)
    events = monitor(house, record=tmp_path / "set").events
    before = {path: path.read_bytes() for path in tmp_path.glob("set/**/*.*")}
    listed = read_labelled_set(tmp_path / "set")
    assert len(events) == len(listed) == 2
    for seen, each in zip(events, listed, strict=True):
        answer = classify(each.path)
        assert answer.appliance == seen.appliance == each.appliance
        assert answer.meter["watts"] == pytest.approx(seen.watts, rel=0.002)
    assert teach_device(tmp_path / "taught.json", "Iron", [listed[0].path]).watts == pytest.approx(
        1000, rel=0.01
    )
    monitor(house.rename(tmp_path / "renamed.npz"), record=tmp_path / "set", state=tmp_path / "state.json")
    assert {path: path.read_bytes() for path in tmp_path.glob("set/**/*.*")} == before


@pytest.mark.parametrize("output", ["state", "report"])
def test_no_other_output_may_replace_the_manifest(tmp_path, output):
    house = write_recording(tmp_path / "house.npz", [100] * 5)
    with pytest.raises(InputError, match="named twice"):
        monitor(house, record=tmp_path / "set", force=True, **{output: tmp_path / "set" / "manifest.csv"})


def test_a_board_is_recorded(tmp_path, pty, caplog):
    caplog.set_level("INFO", "nilm_fpga")
    (board, port), stop = pty, threading.Event()
    heard = frames([100] * 5 + [1100] * 3, model=load_model())
    options = {"record": tmp_path, "stop": stop, "on_event": lambda _: stop.set()}
    (run := threading.Thread(target=monitor, args=[Line(port)], kwargs=options)).start()
    try:
        until(lambda: any("listening" in each for each in caplog.messages))
        for frame in heard:
            os.write(board.fileno(), line_bytes([frame._replace(result=with_period(frame.result, 1000))]))
        until(stop.is_set)
    finally:
        stop.set()
        run.join()
    (listed,) = read_labelled_set(tmp_path)
    assert np.mean(listed.read().voltage * listed.read().current) == pytest.approx(
        1000 * np.cos(0.3), rel=0.01
    )


def test_train_takes_the_set(home, tmp_path):
    home.devices.rename(1, "Kettle")
    home.record(event(2000, 1), event(2001, 1), event(80, 2), event(81, 2), event(30, appliance="unknown"))
    recipe = Recipe(epochs=1, draws=8, copies=1, simulated=1, tuning_steps=1, meter_steps=3)
    model = train(home.folder, tmp_path / "mine.safetensors", recipe=recipe)
    assert (model.classes, model.trained_on["recordings"]) == (("Fridge", "Kettle"), 4)
