"""Learning a home's devices: the replayed houses, teaching, and a year of events."""

import gc
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np

from ...datasets.replayed.scores import TrackingScores, score, true_watts
from ...datasets.replayed.street import HOUSES, Street
from ...datasets.replayed.traces import DAY_S
from ...datasets.waveforms.labelled import read_labelled_set
from ...datasets.waveforms.stretch import steady_stretch
from ...golden.frontend.settings import Settings
from ..design import Design
from ..devices.device_set import DeviceSet
from ..devices.signature import COMPONENTS, Signature
from ..devices.stored import from_data, to_data
from ..devices.tracker import DeviceTracker
from ..support.recordings import signature_of
from .cache import code_behind, kept_figures
from .figures import Figure, Task
from .replay import class_of, track, tracker_inputs

_TEACHING_TARGETS = {1: 88, 3: 95}  # by the recordings that each device is taught with
_TEACHING_ROUNDS = 10
_RUNS_A_DAY, _NEW_A_DAY, _USUAL_DEVICES = 60, 4, 12  # in the year

Recordings = Mapping[str, Sequence[Signature]]  # by device


def tasks(data: Path, more: Path) -> list[Task]:
    """The replayed houses also read `waveforms` and `power` from the folder that holds `more`."""
    return [
        Task("track the replayed houses", 4, partial(_computed, replayed, more.resolve().parent)),
        Task("teach devices", 1, partial(_computed, taught, data)),
        Task("track a year of events", 1, year),
    ]


def _computed(work: Callable[[Path], Iterator[Figure]], folder: Path) -> list[Figure]:
    model = Design.of(profile=None)
    return kept_figures(
        [code_behind(sys.modules[__name__]), model, work.__name__, folder], partial(work, folder)
    )


def replayed(root: Path) -> Iterator[Figure]:
    street, model = Street(root, held_out=True), Design.of(profile=None).model
    sums = {False: TrackingScores(), True: TrackingScores()}
    for house in map(street.house, range(HOUSES)):
        tracked = track(tracker_inputs(house, partial(class_of, model)), house.days, DeviceTracker())
        sums[house.has_panels] += score([each.kind for each in house.appliances], true_watts(house), tracked)
    yield from tracking_figures("Replayed houses", sums[False] + sums[True], targets=True)
    yield from tracking_figures("Replayed houses without panels", sums[False], targets=False)
    yield from tracking_figures("Replayed houses with panels", sums[True], targets=False)


def tracking_figures(
    subject: str, scores: TrackingScores, *, targets: bool, least_days: int = 20
) -> Iterator[Figure]:
    rows = {
        "house-days": (scores.house_days, None, least_days),
        "days with every fridge within 15 %, %": (
            100 * scores.good_fridge_days / scores.house_days,
            None,
            90,
        ),
        "appliance-days given over 130 %, %": (
            100 * scores.overcharged_days / scores.appliance_days,
            2,
            None,
        ),
        "energy to the right device, %": (100 * scores.right_kwh / scores.kwh, None, 80),
        "energy to a wrong device, %": (100 * scores.wrong_kwh / scores.kwh, 5, None),
        "events in a device of their own appliance, %": (100 * scores.right_events / scores.events, None, 90),
        "devices for each appliance": (scores.devices / scores.appliances, 1.5, None),
    }
    for name, (value, *limits) in rows.items():
        yield Figure(f"{subject}: {name}", value, "computed", *(limits if targets else ()))


def taught(data: Path) -> Iterator[Figure]:
    sources: dict[str, dict[str, list[Signature]]] = defaultdict(lambda: defaultdict(list))
    for each in read_labelled_set(data):
        window = steady_stretch(each.read(), Settings()).window
        sources[each.house][each.device].append(signature_of(window, Settings()))
    rng = np.random.default_rng(0)
    for count, target in _TEACHING_TARGETS.items():
        rounds = [own for own in sources.values() for _ in range(_TEACHING_ROUNDS)]
        right, none = 100 * np.mean(
            [each for own in rounds for each in teaching_round(own, count, rng)], axis=0
        )
        subject = f"Taught with {count} recording{'s' * (count > 1)}"
        yield Figure(f"{subject}: right, %", right, "computed", at_least=target)
        yield Figure(f"{subject}: untaught devices called none, %", none, "computed", at_least=90)


def teaching_round(
    recordings: Recordings, count: int, rng: np.random.Generator
) -> Iterator[tuple[bool, bool]]:
    """For each recording that is not taught: whether it is right, and is none if its device is untaught."""
    shuffled = {name: [own[at] for at in rng.permutation(len(own))] for name, own in recordings.items()}

    def teach(names: Sequence[str]) -> DeviceSet:
        devices = DeviceSet()
        for name in names:
            devices.teach(name, shuffled[name][:count])
        return devices

    every = teach(list(shuffled))
    for name, own in shuffled.items():
        others = teach([each for each in shuffled if each != name])
        for signature in own[count:]:
            yield every.match(signature) is every.named(name), others.match(signature) is None


def year(days: int = 365, season_days: int = 90) -> Iterator[Figure]:
    """Made-up loads, of which some come each day that have never been seen before, and never are again."""
    rng, tracker = np.random.default_rng(0), DeviceTracker()
    base, usual = Signature.of_resistor(230, 150), [_made_up_load(rng) for _ in range(_USUAL_DEVICES)]
    seconds, memory = [], []
    for day in range(days):
        loads = [usual[at] for at in rng.integers(len(usual), size=_RUNS_A_DAY)]
        loads += [_made_up_load(rng) for _ in range(_NEW_A_DAY)]
        started = time.process_time()
        for run, load in enumerate(loads):
            on_s = (day + run / len(loads)) * DAY_S
            for time_s, step, powers in (
                (on_s, load, base.powers + load.powers),
                (on_s + 600, -load, base.powers),
            ):
                tracker.switch(time_s, time_s + 1, step)
                tracker.observe(time_s + 6, Signature(230, powers))
                tracker.joules(time_s, time_s + 6)
        seconds.append(time.process_time() - started)
        memory.append(_bytes_held(tracker) if day + 1 in (season_days, days) else 0)
    state = json.dumps(to_data(from_data(to_data(tracker.devices))))
    slowing = np.median(seconds[-season_days // 2 :]) / np.median(seconds[season_days // 2 : season_days])
    subject = "A year of events"
    yield Figure(f"{subject}: events", 2 * days * (_RUNS_A_DAY + _NEW_A_DAY), "computed")
    yield Figure(f"{subject}: the devices' state, kB", len(state) / 1e3, "computed", at_most=500)
    yield Figure(f"{subject}: memory, MB", memory[-1] / 1e6, "computed")
    growth = memory[-1] / memory[season_days - 1]
    yield Figure(f"{subject}: memory over that after {season_days} days", growth, "computed", at_most=1.1)
    yield Figure(
        f"{subject}: time for an event over that after {season_days} days",
        float(slowing),
        "timed",
        at_most=1.5,
    )


def _made_up_load(rng: np.random.Generator) -> Signature:
    return Signature(230, np.exp(rng.uniform(3.5, 7.5)) * np.append(1, rng.normal(0, 0.15, COMPONENTS - 1)))


def _bytes_held(root: object) -> int:
    seen, waiting = dict[int, object](), [root]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen[id(each)] = each
            waiting += gc.get_referents(each)
    return sum(map(sys.getsizeof, seen.values()))
