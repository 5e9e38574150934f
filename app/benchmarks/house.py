"""Watching a whole house: measured runs, composed houses, a drifting mains, and speed."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ...board.driver.answer import Answer
from ...datasets.examples import read_examples
from ...datasets.simulated.house import PERIOD_SAMPLES, RATE, ComposedHouse, LoopedCurrent, drifting_heater
from ...datasets.waveforms.read import ReadOptions
from ...datasets.waveforms.recording import Recording
from ...datasets.waveforms.stretch import Stretch
from ...golden.house.settings import Watch
from ...golden.packets import Result
from ..classification import classify
from ..design import Design
from ..monitoring.engines import watched
from ..monitoring.running import monitor
from ..verification import verify
from . import replayed_samples
from .cache import code_behind, kept_figures
from .figures import Figure, Task
from .tools import simulated

_LEAST_WATTS, _LOOP_PERIODS = 30, (10, 20)
_EXPORTS = (0, 0, 1500, 4000)  # the watts that each composed house generates
_EVENTS, _SIMULATED_EVENTS = 150, 20  # in each house; fewer in the one that runs in RTL
_MATCH_SECONDS = 1
_TIMED_SECONDS, _TIMED_RATE = 120, 30_000


def tasks(data: Path, runs: Path, more: Path | None = None) -> list[Task]:
    """The replayed house needs the plug traces in `more`, and the recordings in and beside it."""
    computed = {
        "measured runs": (_measured, runs),
        "composed houses": (_composed, data),
        "a heater": (_heater,),
    }
    found = [
        *(Task(f"watch {name}", 1, partial(_computed, *work)) for name, work in computed.items()),
        Task("simulate watching a house", 8, partial(_simulated, data, runs)),
    ]
    if more:
        found.append(
            Task("simulate a replayed house", 8, partial(replayed_samples.figures, more.resolve().parent))
        )
    return found


def _computed(work: Callable[..., Iterator[Figure]], *folders: Path) -> list[Figure]:
    ingredients = [code_behind(sys.modules[__name__]), Design.of(profile=None), work.__name__, folders]
    return kept_figures(ingredients, partial(work, *folders))


def houses(data: Path, design: Design, events: int) -> Iterator[ComposedHouse]:
    """Composes simulated houses, in each of which every measured device plays one of its recordings.

    The recordings are looped at random lengths, so that few of them line up with the core's window.
    """
    settings, devices, random = design.model.settings, defaultdict(list), np.random.default_rng(0)
    for example in read_examples(data, settings):
        if not isinstance(stretch := example.origin, Stretch) or stretch.registers.periods < _LOOP_PERIODS[0]:
            continue
        if (loop := LoopedCurrent.of(stretch, settings)).watts > _LEAST_WATTS:
            devices[example.label.house, example.label.device].append(loop)
    for seed, export in enumerate(_EXPORTS):
        chosen = (own[random.integers(len(own))].current for own in devices.values())
        loops = [
            LoopedCurrent(each[-PERIOD_SAMPLES * random.integers(*_LOOP_PERIODS, endpoint=True) :])
            for each in chosen
        ]
        yield ComposedHouse.of(loops, events, export_watts=export, seed=seed)


def _packets(pieces: Iterable[Recording], design: Design, rate: float) -> Iterator[Result]:
    settings = design.model.settings
    units = np.array([[settings.volts_per_code], [settings.amperes_per_code]])
    codes = (tuple(np.rint([each.voltage, each.current] / units).astype(np.int64)) for each in pieces)
    return watched(codes, design, Watch().registers(settings, rate))


def speed() -> Iterator[Figure]:
    """Times `monitor` on the golden engine, reading a CSV file."""
    with TemporaryDirectory() as scratch, (path := Path(scratch, "house.csv")).open("w") as file:
        for piece in drifting_heater(seconds=_TIMED_SECONDS, rate=_TIMED_RATE):
            table = pd.DataFrame({"voltage": piece.voltage, "current": piece.current})
            table.round(3).to_csv(file, header=not file.tell(), index=False)
        file.close()
        start = time.perf_counter()
        seconds = monitor(path, options=ReadOptions(rate=_TIMED_RATE)).seconds
        pace = seconds / (time.perf_counter() - start)
    yield Figure("`monitor` at 30 kHz: times real time", pace, "timed", at_least=20)


def _measured(runs: Path) -> Iterator[Figure]:
    errors, truths = [], pd.read_csv(runs / "events.csv").to_dict("records")
    for truth in truths:
        events = monitor(runs / truth["file"]).events
        if [each.event for each in events] == ["on", "off"]:
            late = max(abs(each.time_s - truth[f"{each.event}_s"]) for each in events)
            errors.append([late, *(100 * abs(each.watts / truth["watts"] - 1) for each in events)])
    yield Figure(
        "Measured runs with exactly one on and one off", len(errors), "computed", at_least=len(truths)
    )
    limits = {"time, s": 0.3, "watts at on, %": 15, "watts at off, %": 5}
    for (name, limit), worst in zip(limits.items(), np.max([[0, 0, 0], *errors], axis=0), strict=True):
        yield Figure(f"Measured runs: worst error in {name}", worst, "computed", at_most=limit)


def _composed(data: Path) -> Iterator[Figure]:
    design, true, found, matched, same = Design.of(profile=None), 0, 0, 0, 0
    alone: dict[LoopedCurrent, str] = {}
    for house in houses(data, design, _EVENTS):
        alone = {
            loop: classify(loop.alone(30), design).appliance
            for loop in {each.loop for each in house.switchings}
        }
        waiting, window = list(house.switchings), design.model.settings.periods * PERIOD_SAMPLES
        for result in _packets(house.pieces(), design, RATE):
            if not (figures := result.house) or not figures.onset:
                continue
            began = figures.clock - (figures.onset + 0.5) * window
            near = (each for each in waiting if abs(each.sample - began) <= _MATCH_SECONDS * RATE)
            if switching := next((each for each in near if each.on == (figures.step > 0)), None):
                waiting.remove(switching)
                matched += 1
                same += Answer.of(result, design.model.classes).appliance == alone[switching.loop]
            found += 1
        true += len(house.switchings)
    yield Figure("Composed houses: devices", len(alone), "computed")
    yield Figure("Composed houses: events", true, "computed", at_least=500)
    yield Figure("Composed houses: event F1, %", 200 * matched / (true + found), "computed", at_least=95)
    yield Figure(
        "Composed houses: events classed as when alone, %", 100 * same / true, "computed", at_least=85
    )


def _heater() -> Iterator[Figure]:
    joules = []

    def measured(piece: Recording) -> Recording:
        joules.append(piece.voltage @ piece.current / piece.rate)
        return piece

    pieces = map(measured, drifting_heater(seconds=3600, rate=int(RATE)))
    *_, last = windows = [
        each.house for each in _packets(pieces, Design.of(profile=None), RATE) if each.house
    ]
    yield Figure(
        "An hour of a heater: events", sum(each.onset > 0 for each in windows), "computed", at_most=0
    )
    error = abs(last.joules(last.imported) / sum(joules) - 1)
    yield Figure("An hour of a heater: energy from float64's, %", 100 * error, "computed", at_most=0.5)


def _simulated(data: Path, runs: Path) -> Iterator[Figure]:
    design = replace(Design.of(), watch=Watch())
    *_, house = houses(data, design, _SIMULATED_EVENTS)
    pieces = list(house.pieces())
    voltage, current = np.concatenate([[each.voltage, each.current] for each in pieces], axis=1)
    whole = Recording(voltage, current, RATE)
    sources = {"the measured runs": sorted(runs.glob("*.csv.gz")), "a composed house": [whole]}
    for name, own in sources.items():
        result = simulated(design, own, partial(verify, own, design, engine="cxxrtl"))
        yield Figure(f"Watching {name}: windows", result["classified"], "simulated")
        yield Figure(f"Watching {name}: differences", result["differences"], "simulated", at_most=0)
