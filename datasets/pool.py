"""What a training run draws its inputs from."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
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
from .examples import Example, Inputs, simulated_inputs, variations
from .simulated.appliances import CIRCUITS
from .waveforms.appliances import OTHER
from .waveforms.labelled import Label


@dataclass(frozen=True, eq=False)
class TrainingSet:
    classes: tuple[str, ...]
    inputs: NDArray[np.integer]
    labels: Integers
    chances: NDArray[np.float64] | None  # of drawing each input; None for one plain pass an epoch


class LabelledInputs(NamedTuple):
    label: Label
    inputs: Inputs


@dataclass(frozen=True, eq=False)
class TrainingPool:
    """Each example's inputs depend on it alone, so one pool serves every fold without a leak."""

    measured: list[LabelledInputs]
    simulated: list[LabelledInputs]

    @staticmethod
    def build(
        examples: Sequence[Example], settings: Settings, *, copies: int, simulated: int, seed: int
    ) -> "TrainingPool":
        """`copies` of each example through simulated sensors, and `simulated` appliances of each class."""
        usable = [
            (n, each) for n, each in enumerate(examples) if each.origin and each.label.appliance != OTHER
        ]
        # The simulation is sized from PLAID's table, so it would flatter a score on that table alone.
        names = list(CIRCUITS) if simulated and any(IMAGE in each.inputs for _, each in usable) else []
        jobs = [
            delayed(simulated_inputs)(name, simulated, settings, _rng(seed, 1, n))
            for n, name in enumerate(names)
        ]
        jobs += [delayed(variations)(each, copies, settings, _rng(seed, 0, n)) for n, each in usable]
        labels = [Label(name, name, "", "") for name in names] + [each.label for _, each in usable]
        inputs: Any = Parallel()(counted(jobs, "preparing training inputs"))
        parts = list(map(LabelledInputs, labels, inputs))
        return TrainingPool(parts[len(names) :], parts[: len(names)])

    def classes(self, without: Collection[str] = ()) -> tuple[str, ...]:
        """Labels that are all PLAID's give every simulated class; any others give only themselves."""
        leading = [part for part in self.measured if IMAGE in part.inputs] or self.measured
        names = {part.label.appliance for part in leading if part.label.house not in without}
        simulated = {part.label.appliance for part in self.simulated}
        classes = tuple(sorted(simulated if names <= simulated else names))
        if not names or len(classes) < 2:
            where = f" outside {', '.join(sorted(without))}" if without else ""
            raise InputError(f"training needs usable recordings of two classes or more{where}")
        return classes

    def training_set(self, branch: str, without: Collection[str] = ()) -> TrainingSet:
        """Recordings, a table and simulation each get an equal share of the draws, where there are any."""
        classes = self.classes(without)
        measured = [part for part in self.measured if part.label.house not in without]
        recorded = [part for part in measured if IMAGE in part.inputs]

        def usable(parts: list[LabelledInputs]) -> list[LabelledInputs]:
            return [part for part in parts if branch in part.inputs and part.label.appliance in classes]

        tabled = [part for part in measured if IMAGE not in part.inputs]
        # Recordings keep their mix of classes, which is the only hint at what users plug in.
        shares = [
            *_shares(usable(recorded), lambda label: None),
            *_shares(usable(tabled), lambda label: label.appliance),
            *_shares(usable(self.simulated), lambda label: label.appliance),
        ]
        sizes = [len(part.inputs[branch]) for part, _ in shares]
        chances = np.repeat(np.divide([share for _, share in shares], sizes), sizes)
        return TrainingSet(
            classes,
            np.concatenate([part.inputs[branch] for part, _ in shares]),
            np.repeat([classes.index(part.label.appliance) for part, _ in shares], sizes),
            chances / chances.sum() if max(sizes) > 1 else None,
        )


def _rng(*seeds: int) -> np.random.Generator:
    return np.random.default_rng(seeds)


def _shares(
    parts: list[LabelledInputs], stratum: Callable[[Label], Hashable]
) -> list[tuple[LabelledInputs, float]]:
    """Equal for each stratum and, within it, for each device, because a device's records are near copies."""
    keys = [(stratum(part.label), part.label.house, part.label.device) for part in parts]
    records = Counter(keys)
    devices = Counter(key[0] for key in records)
    return [
        (part, 1 / len(devices) / devices[key[0]] / records[key])
        for part, key in zip(parts, keys, strict=True)
    ]
