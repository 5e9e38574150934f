"""A Kalman filter on the house's balance: what it draws is a base load plus each running load."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .signature import COMPONENTS, Floats, Signature, features_of
from .spread import GATE, ROUGH_VARIANCES, distance, is_element, looseness, prior_slopes, prior_variances

_IDENTITY = np.eye(COMPONENTS)

# Random walks, as standard deviations after one second.
_BASE_NOISE = np.diag([0.25, *[0.12] * (COMPONENTS - 1)]) ** 2  # VA
_UNEXPLAINED_DRIFT = 0.02  # more, as a share of what the base has lately moved by
_SUN_DRIFT, _SUN_NOISE = (
    15.0,
    16,
)  # under clouds: watts, and a factor on the base's variance in other directions
_LOAD_DRIFT, _CHANGING_DRIFT = (
    0.001,
    0.03,
)  # a share of a load's size, and of one that keeps changing its level
_DRIFT_IN_SUN = 0.02  # of a load's variance; the sun's trends are no random walk, and would pull it along
_SHAPE_DRIFT = 0.15  # of a load's drift, the share that changes its shape
# While a motor warms up, its variance grows faster by this time over its age. That makes about 15 % in a run.
_WARM_UP_S, _START_S = 4000.0, 30.0
_BASE_MEMORY_S = 600.0

_SURPRISE = 40.0  # the squared distance, in variances, beyond which a reading is no drift
# Shares of what a load's steps add up to: the least that it may sag to, and by how much an element may rise.
_FLOOR, _RISE = 0.4, 0.07
_CHANGING_WATTS = 150.0  # how much further up one that keeps changing may go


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

    @property
    def steady(self) -> bool:
        """Whether it has kept the level at which it started or settled."""
        return self.changed_s == self.started_s and not self.changing

    @property
    def limits(self) -> tuple[float, float]:
        """The watts between which it may drift."""
        most = (1 + _RISE * (1 + self.looseness)) * self.stepped_watts + _CHANGING_WATTS * self.changing
        return _FLOOR * self.stepped_watts * self.steady, most

    def is_like(self, start: Signature) -> bool:
        features = start.features()
        return distance(features - self.start.features(), 2 * prior_variances(features)) <= GATE

    def has_shape(self, features: Floats) -> bool:
        """Roughly, at any size. An element's stage is never a smaller load's."""
        difference = features_of(self.powers) - features
        same_kind = is_element(features) == is_element(self.start.features())
        return same_kind and distance(difference[1:], ROUGH_VARIANCES[1:]) <= GATE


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

    def fall_since(self, load: RunningLoad) -> Floats:
        """Of the base, since the load's last step."""
        return np.zeros(COMPONENTS) if load.base is None else load.base - self.base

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
        """`for_good` says that a load of the base's own has switched, which is no sign of wandering."""
        self._means[0] += powers
        if for_good:
            self._usual_base += powers

    def follow_voltage(self, volts: float) -> None:
        if self._volts:
            ratio = volts / self._volts
            self._means[0] *= ratio if self.base[0] > 0 else 1  # panels give the same power at any voltage
            for load in self.loads:
                load.powers *= ratio**load.exponent
                load.stepped_watts *= ratio**load.exponent
        self._volts = volts

    def begin(self, house: Signature) -> None:
        """With the first reading, all that the loads do not explain is the base."""
        self.known = True
        self.shift_base(self.residual(house))
        self._usual_base = self.base.copy()
        for load in self.loads:
            load.base = self.base.copy()

    def drift(self, time_s: float, seconds: float, sun: Floats | None) -> None:
        """Lets `seconds` pass. `sun` is the direction in which solar panels move the base, while they do."""
        unexplained = self.base - self._usual_base
        self._usual_base += unexplained * -math.expm1(-seconds / _BASE_MEMORY_S)
        wander = _UNEXPLAINED_DRIFT * unexplained if sun is None else _SUN_DRIFT * sun
        self._add_noise(
            0, seconds * (_BASE_NOISE * (1 if sun is None else _SUN_NOISE) + np.outer(wander, wander))
        )
        for row, load in enumerate(self.loads, 1):
            warming = (_SHAPE_DRIFT + load.looseness) * _WARM_UP_S / (time_s - load.started_s + _START_S)
            variance = _CHANGING_DRIFT**2 if load.changing else _LOAD_DRIFT**2 * (1 + warming)
            variance *= 1 if sun is None else _DRIFT_IN_SUN
            # A load may grow as a whole, or in watts alone, as a motor does under a heavier load.
            directions = np.outer(load.powers, load.powers)
            directions += _SHAPE_DRIFT**2 * directions.trace() * load.looseness * _IDENTITY
            directions[0, 0] += load.watts**2
            self._add_noise(row, seconds * variance * directions)

    def observe(self, house: Signature, noise: Floats) -> Floats | None:
        """Shares out the drift since the last reading. The base takes any other change, which is given."""
        before, residual = self._means.copy(), self.residual(house)
        if not self._measure(np.tile(_IDENTITY, len(self._means)), residual, np.diag(noise), _SURPRISE):
            self.shift_base(residual)
            return residual
        for load, earlier in zip(self.loads, before[1:], strict=True):
            least, most = load.limits
            watts, moved = load.powers[0], load.powers - earlier
            if moved[0] and not least <= watts <= most:
                refused = min(abs((watts - min(max(watts, least), most)) / moved[0]), 1) * moved
                load.powers -= refused
                self.shift_base(refused)
        return None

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
