"""A Kalman filter on the house's balance: what it draws is a base load plus each running load."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .signature import COMPONENTS, Floats, Signature, features_of
from .spread import looseness, prior_slopes

_IDENTITY = np.eye(COMPONENTS)

# Random walks, as standard deviations after one second.
_BASE_DRIFT = np.array([0.25, *[0.12] * (COMPONENTS - 1)])  # VA
_UNEXPLAINED_DRIFT = 0.02  # a share of what the base has lately moved by, as it does under solar panels
_SUN_DRIFT = 15.0
_ELEMENT_DRIFT, _OTHER_DRIFT = 0.001, 0.001  # a share of a load's size
_CHANGING_DRIFT = 0.03  # the same, for a load that keeps changing its level
_SHAPE_DRIFT = 0.15  # of a load's drift, the share that changes its shape
_WARM_UP_S = 4000.0  # a load drifts faster at first, while it warms up
_BASE_MEMORY_S = 600.0

_SURPRISE = 40.0  # the squared distance, in variances, beyond which a reading is no drift
_CEILING, _FLOOR = 1.15, 0.4  # how far a steady load may drift from what its steps add up to


@dataclass(eq=False)
class RunningLoad:
    """One stage of a device, from the step that started it."""

    device: int
    appliance: str  # the class of that step
    start: Signature
    started_s: float
    changed_s: float  # when it last took a step
    stepped_watts: float  # what it drew just after that, at the present voltage
    changing: bool = False  # whether it keeps changing its level
    seen: bool = True  # whether an event showed its start, and not only the balance
    rivals: tuple[int, ...] = ()  # other devices that it may as well be
    rushing: bool = False  # whether it was taken for an inrush, which has yet to end
    inrush: Signature | None = None  # its first step, if it soon settled to `start`
    base: Floats | None = None  # the base load when it last took a step
    powers: Floats = field(default_factory=lambda: np.zeros(COMPONENTS))  # the filter's estimate

    def __post_init__(self) -> None:
        self.recognise(self.start)

    def recognise(self, start: Signature) -> None:
        features = features_of(start.powers)
        self.start, self.looseness, self.exponent = start, looseness(features), prior_slopes(features)[0][0]

    @property
    def watts(self) -> float:
        return max(float(self.powers[0]), 0.0)


class Balance:
    """The state is the powers of the base and of each load, with the covariance of their errors.

    Only their sum is measured. A change in it is shared out by how much each is expected to drift, and in
    which direction, so the vars and harmonics help to tell whose it is.
    """

    def __init__(self) -> None:
        self.loads: list[RunningLoad] = []
        self.known = False  # whether the base has been measured
        self._means, self._covariance = np.zeros((1, COMPONENTS)), np.zeros((COMPONENTS, COMPONENTS))
        self._usual_base, self._volts = np.zeros(COMPONENTS), 0.0

    @property
    def base(self) -> Floats:
        return self._means[0]

    def residual(self, house: Signature) -> Floats:
        return house.powers - self._means.sum(axis=0)

    def variances(self, loads: Sequence[RunningLoad]) -> Floats:
        """Of the sum of their powers."""
        chosen = self._selector(loads)
        return np.einsum("ij,ij->i", chosen @ self._covariance, chosen)

    def start(self, load: RunningLoad, noise: Floats) -> None:
        size = len(self._covariance)
        covariance = np.zeros((size + COMPONENTS, size + COMPONENTS))
        covariance[:size, :size], covariance[size:, size:] = self._covariance, np.diag(noise)
        self.loads.append(load)
        load.base = self.base.copy() if self.known else None
        self._update(np.vstack([self._means, load.start.powers]), covariance)

    def change(self, load: RunningLoad, powers: Floats, noise: Floats) -> None:
        self._means[self._row(load)] += powers
        self._add_noise(self._row(load), np.diag(noise))
        load.stepped_watts, load.base = load.watts, self.base.copy() if self.known else None

    def fuse(self, load: RunningLoad, other: RunningLoad) -> None:
        self._fold(other, self._row(load))

    def release(self, load: RunningLoad) -> None:
        """Stops following a load. Whatever it still draws is the base's from now on."""
        self._fold(load, 0)

    def stop(
        self, loads: Sequence[RunningLoad], powers: Floats | None = None, noise: Floats | float = 0
    ) -> None:
        """`powers` is what their step shows that they drew. That corrects any that shared their drift."""
        if powers is not None:
            chosen = self._selector(loads)
            self._measure(chosen, powers - chosen @ self._means.ravel(), noise * _IDENTITY, math.inf)
        for load in loads:
            self._delete(load)

    def shift_base(self, powers: Floats, *, for_good: bool = False) -> None:
        """`for_good` says that this is a load that switched, and no sign of a base that wanders."""
        self._means[0] += powers
        self._usual_base += powers * for_good

    def follow_voltage(self, volts: float) -> None:
        if self._volts:
            ratio = volts / self._volts
            self._means[0] *= ratio if self.base[0] > 0 else 1  # panels give the same power at any voltage
            for load in self.loads:
                load.powers *= ratio**load.exponent
                load.stepped_watts *= ratio**load.exponent
        self._volts = volts

    def observe(
        self, house: Signature, time_s: float, seconds: float, noise: Floats, *, sunny: bool
    ) -> Floats | None:
        """Shares out the drift of the last `seconds`. Gives a change that is no drift; the base gets it."""
        if not self.known:
            self.known = True
            self.shift_base(self.residual(house))
            self._usual_base = self.base.copy()
            return None
        self._drift(time_s, seconds)
        self._covariance[0, 0] += sunny * seconds * _SUN_DRIFT**2
        before, residual = self._means.copy(), self.residual(house)
        everything = np.tile(_IDENTITY, len(self._means))
        if not self._measure(everything, residual, np.diag(noise), _SURPRISE):
            self.shift_base(residual)
            return residual
        for row, load in enumerate(self.loads, 1):
            least, most = _FLOOR * load.stepped_watts, _CEILING * load.stepped_watts
            watts = load.powers[0]
            least, most = (least * (load.changed_s < load.started_s + 5), most + 150 * load.changing)
            load.stepped_watts = max(load.stepped_watts, 0)
            if not least <= watts <= most and watts != before[row, 0]:
                refused = (watts - min(max(watts, least), most)) / (watts - before[row, 0])
                excess = min(abs(refused), 1) * (load.powers - before[row])
                load.powers -= excess
                self.shift_base(excess)
        return None

    def _drift(self, time_s: float, seconds: float) -> None:
        unexplained = self.base - self._usual_base
        self._usual_base += unexplained * -math.expm1(-seconds / _BASE_MEMORY_S)
        wander = _UNEXPLAINED_DRIFT * unexplained
        self._add_noise(0, seconds * (np.diag(_BASE_DRIFT**2) + np.outer(wander, wander)))
        for row, load in enumerate(self.loads, 1):
            rate = _ELEMENT_DRIFT + load.looseness * (_OTHER_DRIFT - _ELEMENT_DRIFT)
            variance = rate**2 * (1 + (0.15 + load.looseness) * _WARM_UP_S / (time_s - load.started_s + 30))
            variance = _CHANGING_DRIFT**2 if load.changing else variance
            # A load may grow as a whole, or in watts alone, as a motor does under a heavier load.
            directions = np.outer(load.powers, load.powers)
            directions += _SHAPE_DRIFT**2 * directions.trace() * load.looseness * _IDENTITY
            directions[0, 0] += load.watts**2
            self._add_noise(row, seconds * variance * directions)

    def _measure(self, selector: Floats, residual: Floats, noise: Floats, gate: float) -> bool:
        shared = selector @ self._covariance
        inverse = np.linalg.inv(shared @ selector.T + noise)
        if residual @ inverse @ residual > gate:
            return False
        gain = shared.T @ inverse
        self._means += (gain @ residual).reshape(self._means.shape)
        covariance = self._covariance - gain @ shared
        self._covariance = (covariance + covariance.T) / 2
        return True

    def _fold(self, load: RunningLoad, into: int) -> None:
        source, target = _block(self._row(load)), _block(into)
        self._means[into] += load.powers
        self._covariance[target] += self._covariance[source]
        self._covariance[:, target] += self._covariance[:, source]
        self._delete(load)

    def _delete(self, load: RunningLoad) -> None:
        kept = np.arange(len(self._means)) != self._row(load)
        load.powers = load.powers.copy()
        self.loads.remove(load)
        entries = np.repeat(kept, COMPONENTS)
        self._update(self._means[kept], self._covariance[entries][:, entries])

    def _update(self, means: Floats, covariance: Floats) -> None:
        self._means, self._covariance = means, covariance
        for load, powers in zip(self.loads, means[1:], strict=True):
            load.powers = powers  # a view, which follows the filter

    def _add_noise(self, row: int, covariance: Floats) -> None:
        self._covariance[_block(row), _block(row)] += covariance

    def _selector(self, loads: Sequence[RunningLoad]) -> Floats:
        selector = np.zeros((COMPONENTS, len(self._covariance)))
        for load in loads:
            selector[:, _block(self._row(load))] = _IDENTITY
        return selector

    def _row(self, load: RunningLoad) -> int:
        return 1 + self.loads.index(load)


def _block(row: int) -> slice:
    return slice(row * COMPONENTS, (row + 1) * COMPONENTS)
