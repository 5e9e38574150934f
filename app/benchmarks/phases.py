"""Several phases: each phase's watts on measured switchboards, replayed houses, and the RTL on both."""

import csv
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...datasets.replayed.polyphase import PolyphaseHouse
from ...datasets.replayed.profile import Floats
from ...datasets.replayed.scores import TrackingScores, score, true_watts
from ...datasets.replayed.street import HOUSES, Street
from ...datasets.waveforms.options import ReadOptions
from ...datasets.waveforms.pieces import open_recording
from ...golden.frontend.windows import MainsWindow, streamed_windows
from ...golden.house.supply import SINGLE, SOLAR, THREE_PHASE, Supply
from ...golden.house.watcher import Watcher
from ...golden.transformer.appliances import READING_SECONDS
from ..design import ClassifierDesign, Design
from ..devices.tracker import DeviceTracker
from ..monitoring.running import monitor
from ..monitoring.totals import JOULES_PER_KWH
from ..verification import on_recorded_supply, verify
from .cache import code_behind, kept_figures
from .devices import tracking_figures
from .figures import Figure, Task
from .phase_replay import StepCounts, phase_inputs
from .replay import class_of, track

_THREE_PHASE = Supply.named(THREE_PHASE)
_TAU_RATE, _TAU_SAMPLES, _PITT_RATE, _PITT_SAMPLES = 3_200, 64, 15_360, 256  # a second, and a period
_LEAST_WATTS, _TOLERANCE = 20, 0.5  # the latter in per cent
_REPEATS = 8  # of a measured period, which then holds a window of 2 that no edge has touched
_DAYS, _STRETCH_S, _RATE = 2, 60, 5_000  # of each replayed house
_LEAST_SHARE = 0.05  # of the consumption; a smaller total is a difference of large ones
_RTL_PERIODS, _RTL_EVERY, _RTL_SECONDS = 2, 6, 0.6
_LEAST_WINDOWS = 10  # with fewer, no event would be among them
_TIMED_S, _TIMED_RATE = 120, 10_000

Channels = dict[str, Floats]  # volts and amperes, by the names in `Supply.channels`


def tasks(more: Path) -> list[Task]:
    """The replayed houses also read `waveforms` and `power` from the folder that holds `more`."""
    root, boards = more.resolve().parent, more / "three_phase"
    return [
        Task("measure each phase's watts", 1, partial(_kept, phase_watts, boards)),
        Task("track the replayed houses of several phases", 4, partial(_kept, replayed, root)),
        Task("simulate the polyphase core", 6, partial(rtl, root)),
    ]


def _kept(work: Callable[[Path], Iterator[Figure]], folder: Path) -> list[Figure]:
    ingredients = [code_behind(sys.modules[__name__]), Design.of(profile=None), work.__name__, folder]
    return kept_figures(ingredients, partial(work, folder))


def phase_watts(boards: Path) -> Iterator[Figure]:
    """Each measured period is repeated, read as a file, and compared with its own mean of volts × amperes."""
    for name, rate, found in (("tau", _TAU_RATE, _tau_scenes), ("pitt", _PITT_RATE, _pitt_ends)):
        errors = np.concatenate([watts_errors(periods, rate) for periods in found(boards)])
        yield Figure(f"Phases of {name}: periods of a phase above {_LEAST_WATTS} W", len(errors), "computed")
        yield Figure(f"Phases of {name}: worst error in watts, %", errors.max(), "computed", _TOLERANCE)


def watts_errors(periods: Floats, rate: float) -> Floats:
    """In per cent, of each phase above _LEAST_WATTS. `periods` is shaped (period, sample, channel)."""
    centred = periods - periods.mean(axis=1, keepdims=True)
    true, settings = (
        np.mean(centred[..., :3] * centred[..., 3:], axis=1),
        Design.of(profile=None).model.settings,
    )
    with TemporaryDirectory() as scratch:
        path = _saved(Path(scratch), _named(np.tile(periods, (1, _REPEATS, 1)).reshape(-1, 6)), rate)
        recording = open_recording(path, ReadOptions(), settings, _THREE_PHASE)
        assert recording.installation
        registers = recording.installation.registers(replace(settings, periods=2), recording.rate)
        found, each_one = np.zeros_like(true), _REPEATS * periods.shape[1] * recording.rate / rate
        for window in streamed_windows(recording.pieces(), registers):
            index, place = divmod(window.last_sample / each_one, 1)
            # Only windows in the middle of the repeats are used, and of those the last.
            if isinstance(window, MainsWindow) and 3.5 < place * _REPEATS < _REPEATS - 1:
                found[int(index)] = [
                    each.watts(each.power) for _, each in Watcher().lanes(window, registers)[1:]
                ]
    large = np.abs(true) > _LEAST_WATTS
    return 100 * np.abs(found[large] / true[large] - 1)


def _listed(boards: Path, name: str) -> list[Path]:
    with (boards / f"{name}.csv").open(newline="") as file:
        return [boards / row["file"] for row in csv.DictReader(file)]


def _tau_scenes(boards: Path) -> Iterator[Floats]:
    for path in _listed(boards, "tau"):
        yield np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].reshape(-1, _TAU_SAMPLES, 6)


def _pitt_ends(boards: Path) -> Iterator[Floats]:
    """The first and the last period of each, which are before and after its switching."""
    for path in _listed(boards, "pitt"):
        samples = np.loadtxt(path, delimiter=",", skiprows=1)
        yield np.array([samples[:_PITT_SAMPLES], samples[-_PITT_SAMPLES:]])


def replayed(root: Path, *, held_out: bool = True, days: int = _DAYS) -> Iterator[Figure]:
    street, design = Street(root, held_out=held_out), Design.of(profile=None)
    scores, counts, errors = TrackingScores(), StepCounts(), {True: list[float](), False: list[float]()}
    for house in (street.polyphase_house(number, days) for number in range(HOUSES)):
        inputs, truth = phase_inputs(house, partial(class_of, design.model), counts), true_watts(house)
        scores += score([each.kind for each in house.appliances], truth, track(inputs, days, DeviceTracker()))
        for start_s in _telling_starts(truth):
            errors[house.supply.own_voltages] += energy_errors(house, start_s, design)
    subject = "Replayed houses of several phases"
    yield Figure(f"{subject}: worst error in energy, %", max(errors[True]), "computed", _TOLERANCE)
    yield Figure(f"{subject}: the same with one voltage for all phases, %", max(errors[False]), "computed")
    yield Figure(f"{subject}: steps of multi-phase loads", counts.steps, "computed")
    yield Figure(
        f"{subject}: those as one event, %", 100 * counts.as_one / counts.steps, "computed", None, 95
    )
    heard = 100 * counts.heard / counts.switchings
    yield Figure(f"{subject}: such loads' switchings that the core reports, %", heard, "computed")
    yield from tracking_figures(subject, scores, targets=True, least_days=HOUSES * _DAYS)


def _telling_starts(truth: Floats) -> list[float]:
    """Of the stretch in which the power moves most, and of that in which it is lowest."""
    watts, readings = truth.sum(axis=0), np.ones(_STRETCH_S // READING_SECONDS)
    moving, level = (np.convolve(each, readings, "valid") for each in (np.abs(np.diff(watts)), watts))
    return [float(READING_SECONDS * each) for each in (moving.argmax(), level.argmin())]


def energy_errors(house: PolyphaseHouse, start_s: float, design: ClassifierDesign) -> list[float]:
    """Of `monitor`'s totals on a stretch of samples, in per cent, against float64 on every true voltage."""
    channels, supply = _stretch(house, start_s, _STRETCH_S, _RATE), house.supply
    watts = sum(channels[f"voltage{phase}"] * channels[f"current{phase}"] for phase in supply.phases)
    # Like any meter, this nets the phases over a moment: here, a tenth of a second.
    net = np.reshape(watts, (-1, _RATE // 10)).mean(axis=1) / 10
    generated = 0.0
    if supply.solar:
        volts = sum(channels[f"voltage{phase}"].std() for phase in supply.solar) / channels["voltage1"].std()
        generated = float(channels["voltage1"] @ channels[SOLAR]) * volts / _RATE
    true = np.array([np.maximum(net, 0).sum(), np.maximum(-net, 0).sum(), generated, net.sum() + generated])
    with TemporaryDirectory() as scratch:
        path = _saved(Path(scratch), {name: channels[name] for name in supply.channels}, _RATE)
        found = monitor(path, design, supply=supply)
    kwh = [found.imported_kwh, found.exported_kwh, found.generated_kwh or 0, found.consumed_kwh]
    large = true > _LEAST_SHARE * true[-1]
    return (100 * np.abs(np.array(kwh)[large] * JOULES_PER_KWH / true[large] - 1)).tolist()


def rtl(root: Path) -> Iterator[Figure]:
    """A spread sample of the measured recordings, and a switching in a replayed house of each supply."""
    boards, street = root / "more/three_phase", Street(root, held_out=False)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tau = [
            _saved(folder, _named(np.repeat(scene[[0, -1]], _REPEATS, axis=0).reshape(-1, 6)), _TAU_RATE)
            for scene in list(_tau_scenes(boards))[::_RTL_EVERY]
        ]
        yield from _verified("tau", tau, _THREE_PHASE, ReadOptions())
        yield from _verified(
            "pitt", _listed(boards, "pitt")[::_RTL_EVERY], _THREE_PHASE, ReadOptions(_PITT_RATE)
        )
        houses = [street.polyphase_house(number, 1) for number in (1, 2, 5)]
        for house in [*houses, street.polyphase_house(1, 1, Supply.named(SINGLE))]:
            pump, supply = house.appliances[-1].stages[0].profile, house.supply
            start_s = min(pump.times_of_rises(_LEAST_WATTS), key=lambda each: abs(each - 43_200))
            channels = _stretch(house, start_s - _RTL_SECONDS / 3, _RTL_SECONDS, _RATE)
            path = _saved(folder, {name: channels[name] for name in supply.channels}, _RATE)
            name = f"a {supply.name} house with {'panels' if supply.solar else 'one voltage'}"
            yield from _verified(name, [path], supply, ReadOptions())


def _verified(name: str, paths: list[Path], supply: Supply, options: ReadOptions) -> Iterator[Figure]:
    design = on_recorded_supply(Design.of(periods=_RTL_PERIODS), paths[0], supply, options)
    found, subject = verify(paths, design, options=options, engine="cxxrtl"), f"Polyphase RTL on {name}"
    yield Figure(f"{subject}: recordings", found.compared, "simulated")
    yield Figure(f"{subject}: packets", found.classified, "simulated", at_least=_LEAST_WINDOWS * supply.lanes)
    yield Figure(f"{subject}: differences", found.mismatches, "simulated", at_most=0)


def speed(more: Path) -> Iterator[Figure]:
    house = Street(more.resolve().parent, held_out=False).polyphase_house(1, 1)
    start_s, design = _telling_starts(true_watts(house))[0], Design.of(profile=None)
    channels = _stretch(house, start_s, _TIMED_S, _TIMED_RATE)
    with TemporaryDirectory() as scratch:
        path, table = Path(scratch, "house.csv"), np.transpose(list(channels.values()))
        np.savetxt(path, table, "%.3f", ",", header=",".join(channels), comments="")
        started = time.process_time()
        monitor(path, design, options=ReadOptions(_TIMED_RATE), supply=house.supply)
        pace = _TIMED_S / (time.process_time() - started)
    yield Figure("`monitor` on a CSV of three phases and panels, times real time", pace, "timed", at_least=20)


def _stretch(house: PolyphaseHouse, start_s: float, seconds: float, rate: float) -> Channels:
    pieces = list(house.channels(start_s, seconds, rate))
    return {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}


def _named(samples: Floats) -> Channels:
    return dict(zip(replace(_THREE_PHASE, own_voltages=True).channels, samples.T, strict=True))


def _saved(folder: Path, channels: Channels, rate: float) -> Path:
    path = folder / f"{len(list(folder.iterdir()))}.npz"
    np.savez(path, rate=rate, allow_pickle=False, **channels)
    return path
