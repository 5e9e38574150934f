"""`monitor --record`: saves each event's mean period as a recording in a labelled set."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ...datasets.waveforms.appliances import OTHER
from ...datasets.waveforms.labelled import MANIFEST, manifest_in
from ...datasets.waveforms.recording import Recording
from ...datasets.waveforms.scales import HIGHEST_VOLTS, LOWEST_VOLTS
from ...golden.decision import UNKNOWN
from ...golden.errors import InputError
from ...golden.files import check_writable, replacing_durably
from ...golden.flags import Flags
from ...golden.frontend.settings import MAX_PERIODS, POINTS
from ...golden.meter.formulas import READINGS
from ...golden.packets import Result
from ..devices.device import LearntDevice
from ..devices.device_set import DeviceSet
from .accounts import Accounts
from .manifest import Manifest, as_text
from .summary import Event

MOST_ROWS, MOST_ROWS_A_DEVICE = 3_000, 100
COLUMNS = ("file", "appliance", "device", "house", "model_label", "event", "watts", "time")

_HOUSE = "home"  # one for all rows, since a device's recordings must never be both trained and tested on
_NO_DEVICE = "no device"
_DEVICE = re.compile(r"device (\d{1,18}) of ([0-9a-f]{8})")
_OVERSAMPLING = 4  # so that a reader's front end gets the same period back, wherever it cuts
_PERIODS = MAX_PERIODS + 2  # a front end loses up to two before its first window

_NO_PERIOD = (
    "nothing is recorded, because the board's packets have no mean period; "
    "run `build --standalone --monitor` again with --force, and flash the board"
)
_UNUSABLE = (
    "an event is not recorded if the sensor clipped, if its current carries no power, "
    f"or if the mains is outside {LOWEST_VOLTS:g}–{HIGHEST_VOLTS:g} V"
)


def as_recording(packet: Result) -> Recording:
    """The packet's mean period, repeated at the frequency that the mains had."""
    spectra = np.fft.rfft(packet.waveforms())
    # Each level is a mean over its part of the period. That smoothing is undone, as a reader does it again.
    spectra /= np.sinc(np.fft.rfftfreq(POINTS))
    spectra[:, -1] /= 2  # this bin stands for two of the longer transform's
    samples = POINTS * _OVERSAMPLING
    voltage, current = np.tile(np.fft.irfft(spectra, samples) * _OVERSAMPLING, _PERIODS)
    return Recording(voltage, current, samples * packet.readings[list(READINGS).index("hertz")])


class Recorder:
    """Adds events to the set in `folder`, labelled by the devices in `accounts`. Warnings go to `note`.

    The manifest is read afresh for each event, so its owner may edit it meanwhile. A row's `model_label` is
    what this class last wrote as its `appliance`. While the two are equal, both follow the device's name.
    """

    def __init__(self, folder: Path, accounts: Accounts, note: Callable[[str], None]) -> None:
        self._folder, self._accounts, self._note = folder, accounts, note
        manifest = self._manifest()  # one that cannot be read is refused before the run begins
        # An id means something only within one set of devices, so a row also has that set's tag. With no
        # state, the run's first event gives the tag.
        self._tag = accounts.path and _state_tag(accounts.path, accounts.state.devices, manifest)

    def add(self, event: Event) -> None:
        packet, devices = event.packet, self._accounts.state.devices
        if not packet or packet.period is None:
            return self._note(_NO_PERIOD)
        if not _is_usable(packet):
            return self._note(_UNUSABLE)
        name = _fingerprint(packet)
        self._tag = self._tag or name[:8]
        device = _device_of(event, devices)
        row = {
            "file": f"events/{name}.npz",
            **self._labels(device, event.appliance),
            "house": _HOUSE,
            "event": event.event,
            "watts": f"{event.watts:.0f}",
            "time": event.time.isoformat(timespec="seconds") if event.time else "",
        }
        with self._warning_on_failure():
            manifest = self._relabelled()
            if self._wants(row, manifest):
                _save(as_recording(packet), self._folder / row["file"])
                manifest.append(row)
            manifest.save()

    def relabel(self) -> None:
        with self._warning_on_failure():
            self._relabelled().save()

    def _wants(self, row: dict[str, str], manifest: Manifest) -> bool:
        rows = [each for _, each in manifest.rows()]
        # A file that is there without a row was taken out of the set by its owner.
        if (self._folder / row["file"]).exists() or any(each["file"] == row["file"] for each in rows):
            return False
        if len(rows) >= MOST_ROWS:
            self._note(f"{self._folder} is full at {MOST_ROWS:,} recordings, so no more are added")
            return False
        if sum(each["device"] == row["device"] for each in rows) >= MOST_ROWS_A_DEVICE:
            self._note(f"a device is recorded at most {MOST_ROWS_A_DEVICE} times, and one has been")
            return False
        return True

    def _relabelled(self) -> Manifest:
        manifest, devices = self._manifest(), self._accounts.state.devices
        for number, row in manifest.rows():
            found = _DEVICE.fullmatch(row["device"])
            if found and found[2] == self._tag and (device := devices.find(int(found[1]))):
                labels, is_ours = self._labels(device), row["appliance"] == row["model_label"]
                manifest.change(number, labels if is_ours else {"device": labels["device"]})
        return manifest

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        """A full disk, or a manifest that is open elsewhere, must not end a run that also counts energy."""
        try:
            yield
        except (InputError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            self._note(f"some events are not recorded in {self._folder}: {reason}")

    def _labels(self, device: LearntDevice | None, appliance: str = UNKNOWN) -> dict[str, str]:
        label = (device.name or device.appliance) if device else appliance
        label = OTHER if label == UNKNOWN else as_text(label)
        cell = f"device {device.id} of {self._tag}" if device else _NO_DEVICE
        return {"appliance": label, "model_label": label, "device": cell}

    def _manifest(self) -> Manifest:
        return Manifest(manifest_path(self._folder), COLUMNS)


def manifest_path(folder: Path) -> Path:
    """The folder's manifest, or where its first one goes."""
    return (folder.is_dir() and manifest_in(folder)) or folder / MANIFEST


@contextmanager
def recording_to(
    folder: Path | None, accounts: Accounts, note: Callable[[str], None], on_event: Callable[[Event], None]
) -> Iterator[Callable[[Event], None]]:
    """Gives a callback that records each event in `folder`, if there is one, and then calls `on_event`."""
    if folder is None:
        yield on_event
        return
    check_writable(folder / MANIFEST, overwrite=True)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".record.lock").acquire(0)
    except Timeout:
        raise InputError(f"another monitor is recording in {folder}") from None
    with held:
        recorder = Recorder(folder, accounts, note)

        def record(event: Event) -> None:
            recorder.add(event)
            on_event(event)

        recorder.relabel()
        yield record
        recorder.relabel()


def _save(recording: Recording, path: Path) -> None:
    """The repeats compress to almost nothing."""
    voltage, current = np.array([recording.voltage, recording.current], np.float32)
    with replacing_durably(path) as file:
        np.savez_compressed(file, voltage=voltage, current=current, rate=recording.rate)


def _device_of(event: Event, devices: DeviceSet) -> LearntDevice | None:
    if isinstance(event.device, str):
        return devices.named(event.device)
    return devices.find(event.device) if event.device else None


def _is_usable(packet: Result) -> bool:
    volts = float(packet.waveforms()[0].std())
    return not packet.flags & (Flags.CLIPPED | Flags.NO_LOAD) and LOWEST_VOLTS <= volts <= HIGHEST_VOLTS


def _fingerprint(packet: Result) -> str:
    """The same whenever the same samples are monitored with the same settings."""
    assert packet.house and packet.period is not None
    numbers = [packet.house.clock, packet.house.log_scale, *packet.period.ravel()]
    return hashlib.sha256(np.array(numbers, "<i8").tobytes()).hexdigest()[:16]


def _state_tag(state: Path, devices: DeviceSet, manifest: Manifest) -> str:
    """The state file's latest tag in the manifest, or its next one if the state has since begun afresh."""
    highest_ids = Counter[str]()
    for _, row in manifest.rows():
        if found := _DEVICE.fullmatch(row["device"]):
            highest_ids[found[2]] = max(highest_ids[found[2]], int(found[1]))
    tags = (hashlib.sha256(os.fsencode(f"{state} {number}")).hexdigest()[:8] for number in count())
    tag = next(tags)
    while (following := next(tags)) in highest_ids:
        tag = following
    return tag if highest_ids[tag] < devices.next_id else following
