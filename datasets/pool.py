"""What a training run draws its inputs from, and how often it draws each."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from ..golden.branch import IMAGE
from ..golden.errors import InputError
from ..golden.frontend.settings import Settings
from ..golden.integers import Integers
from ..golden.progress import counted
from .examples import Example, Inputs, sensor_leads, simulated_inputs, variations
from .splits import HeldOut, is_held_out
from .waveforms.appliances import APPLIANCES, CLASSES, OTHER
from .waveforms.labelled import Label

_RECORDED, _TABLED, _SIMULATED = 1.0, 1.75, 1.5  # each kind's share of the draws
_OTHER_SHARE = 0.4  # draws of `other` devices, for each draw of a class
_SPARE_DEVICES = 3  # added to each class's count, so that one with few devices or none is still learnt


@dataclass(frozen=True, eq=False)
class TrainingSet:
    classes: tuple[str, ...]
    outputs: int  # of the network; the logit of any class beyond them is 0
    inputs: NDArray[np.integer]
    labels: Integers  # indices of `classes`, and one past the last for `other`
    chances: NDArray[np.float64] | None  # of drawing each input; None for one plain pass an epoch


class LabelledInputs(NamedTuple):
    label: Label
    inputs: Inputs


@dataclass(frozen=True, eq=False)
class TrainingPool:
    """Each example's inputs depend on its house alone, so one pool serves every fold without a leak."""

    measured: list[LabelledInputs]
    simulated: list[LabelledInputs]

    @staticmethod
    def build(
        examples: Sequence[Example],
        settings: Settings,
        *,
        copies: int,
        simulated: Mapping[str, int],
        seed: int,
    ) -> "TrainingPool":
        """`copies` of each example through simulated sensors, and so many `simulated` appliances by name.

        Without copies or simulation the pool is the paper's, and has no `other` devices.
        """
        simulated = {name: count for name, count in simulated.items() if count}
        usable = [
            (n, each)
            for n, each in enumerate(examples)
            if each.origin and (copies or simulated or each.label.appliance != OTHER)
        ]
        # A table by itself is scored through its own sensor. The simulation is sized from PLAID's table, so
        # it would flatter that score.
        alone = not any(IMAGE in each.inputs for _, each in usable)
        names = [] if alone else list(simulated)
        jobs = [
            delayed(simulated_inputs)(name, simulated[name], settings, _rng(seed, 1, n))
            for n, name in enumerate(names)
        ]
        leads = sensor_leads(examples)
        jobs += [
            delayed(variations)(
                each,
                copies,
                settings,
                _rng(seed, 0, n),
                lead=leads.get(each.label.house, 0),
                other_sensors=not alone,
            )
            for n, each in usable
        ]
        labels = [Label(name, name, "", "") for name in names] + [each.label for _, each in usable]
        inputs: Any = Parallel()(counted(jobs, "preparing training inputs"))
        parts = list(map(LabelledInputs, labels, inputs))
        return TrainingPool(parts[len(names) :], parts[: len(names)])

    def classes(self, without: Collection[HeldOut] = ()) -> tuple[str, ...]:
        """Labels that are all simulated classes give every simulated class; any others only themselves."""
        leading = [part for part in self.measured if IMAGE in part.inputs] or self.measured
        names = {part.label.appliance for part in leading if not is_held_out(part.label, without)} - {OTHER}
        simulated = tuple(part.label.appliance for part in self.simulated if part.label.appliance != OTHER)
        classes = simulated if names <= set(simulated) else tuple(sorted(names))
        if not names or len(classes) < 2:
            where = f" outside {', '.join(sorted(map(str, without)))}" if without else ""
            raise InputError(f"training needs usable recordings of two classes or more{where}")
        return classes

    def training_set(self, branch: str, without: Collection[HeldOut] = ()) -> TrainingSet:
        """Recordings, tables and simulation each get their share of the draws, where there are any."""
        classes = self.classes(without)
        measured = [part for part in self.measured if not is_held_out(part.label, without)]
        recorded = [part for part in measured if IMAGE in part.inputs]
        tabled = [part for part in measured if IMAGE not in part.inputs]
        # What is `other` to the standard classes may be one of a user's own.
        borrowed = (*classes, OTHER) if set(classes) <= set(CLASSES) else classes
        prior = (_prior if recorded else _softened_mix)([part.label for part in measured], classes)
        shares = [
            (part, kind_share * share)
            for parts, names, kind_share in (
                (recorded, (*classes, OTHER), _RECORDED),
                (tabled, borrowed if recorded else (*classes, OTHER), _TABLED),
                (self.simulated, borrowed, _SIMULATED),
            )
            for part, share in _shares(
                [part for part in parts if branch in part.inputs and part.label.appliance in names], prior
            )
        ]
        sizes = [len(part.inputs[branch]) for part, _ in shares]
        chances = np.repeat(np.divide([share for _, share in shares], sizes), sizes)
        return TrainingSet(
            classes,
            len(APPLIANCES if branch == IMAGE and classes == CLASSES else classes),
            np.concatenate([part.inputs[branch] for part, _ in shares]),
            np.repeat([(*classes, OTHER).index(part.label.appliance) for part, _ in shares], sizes),
            chances / chances.sum() if max(sizes) > 1 else None,
        )


def _rng(*seeds: int) -> np.random.Generator:
    return np.random.default_rng(seeds)


def _prior(labels: Sequence[Label], classes: Sequence[str]) -> dict[str, float]:
    """How common each class is, by its number of devices, which is the only hint at what users plug in.

    PLAID, whose parts have groups, was collected to a list of classes, and so gives no such hint.
    """
    devices = {(label.appliance, label.house, label.device) for label in labels if not label.group}
    counts = Counter(appliance for appliance, *_ in devices)
    return {name: counts[name] + _SPARE_DEVICES for name in classes}


def _softened_mix(labels: Sequence[Label], classes: Sequence[str]) -> dict[str, float]:
    """For a table by itself: halfway between its own mix of devices and equal classes, as suits an F1."""
    devices = {(label.appliance, label.house, label.device) for label in labels}
    counts = Counter(appliance for appliance, *_ in devices)
    return {name: counts[name] ** 0.5 for name in classes}


def _shares(parts: list[LabelledInputs], prior: Mapping[str, float]) -> list[tuple[LabelledInputs, float]]:
    """Each class's follows the `prior`. Within it each device's is equal, as its records are near copies."""
    keys = [(part.label.appliance, part.label.house, part.label.device) for part in parts]
    records = Counter(keys)
    devices = Counter(key[0] for key in records)
    total = sum(prior.get(name, 0) for name in devices)
    by_class = {name: _OTHER_SHARE if name == OTHER else prior[name] / total for name in devices}
    return [
        (part, by_class[key[0]] / devices[key[0]] / records[key])
        for part, key in zip(parts, keys, strict=True)
    ]
