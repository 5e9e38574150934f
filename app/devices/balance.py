"""A Kalman filter on the house's balance: what it draws is a base load plus each running load."""

import numpy as np

from .gaussians import IDENTITY, WATTS, along
from .load import FollowedLoad
from .signature import COMPONENTS, Floats, Signature

# Random walks, as standard deviations after one second.
_BASE_NOISE = np.diag([0.25, *[0.12] * (COMPONENTS - 1)]) ** 2  # VA
_BASE_DRIFT = 0.002  # more, as a share of the always-on load
_LOAD_DRIFT = 0.001  # a share of a load's size
_CHANGING_DRIFT = 0.05  # a share of the usual step of one that keeps changing its level
_DRIFT_IN_SUN = 0.004  # of a load's variance; the sun's trends are no random walk, and would pull it along
_SHAPE_DRIFT = 0.15  # of a load's drift, the share that changes its shape
# While a motor warms up, its variance grows faster by this time over its age. That makes about 20 % in a run.
_WARM_UP_S, _START_S = 4000.0, 8.0


class Balance:
    """The state is the powers of the base and of each load, with the covariance of their errors.

    Only their sum is measured. A change in it is shared out by how much each is expected to drift, and in
    which direction, so the vars and harmonics help to tell whose it is.
    """

    def __init__(self) -> None:
        self.loads: list[FollowedLoad] = []
        self.known = False  # whether the base has been measured
        self._means, self._covariance = np.zeros((1, COMPONENTS)), np.zeros((COMPONENTS, COMPONENTS))
        self._volts = 0.0
        self._directions: dict[FollowedLoad, Floats] = {}  # in which each load drifts, as a covariance

    @property
    def base(self) -> Floats:
        return self._means[0]

    def residual(self, house: Signature) -> Floats:
        return house.powers - self._means.sum(axis=0)

    def covariance(self, load: FollowedLoad) -> Floats:
        own = _block(self._row(load))
        return self._covariance[own, own]

    def add(self, load: FollowedLoad) -> None:
        """It draws nothing until `change` says so."""
        size = len(self._covariance)
        covariance = np.zeros((size + COMPONENTS, size + COMPONENTS))
        covariance[:size, :size] = self._covariance
        self.loads.append(load)
        load.base = self.base.copy() if self.known else None
        self._update(np.vstack([self._means, np.zeros(COMPONENTS)]), covariance)

    def change(self, load: FollowedLoad, powers: Floats, noise: Floats) -> None:
        load.powers += powers
        self._add_noise(self._row(load), noise)
        load.stepped_watts = load.watts
        # A load may grow as a whole, or in watts alone, as a motor does under a heavier load.
        directions = along(load.usual_step if load.variable else load.powers)
        shapes = _SHAPE_DRIFT**2 * directions.trace() * load.looseness * IDENTITY
        self._directions[load] = directions + (
            shapes / 4 if load.variable else shapes + directions[0, 0] * WATTS
        )

    def correct(self, load: FollowedLoad, powers: Floats, noise: Floats) -> None:
        """Its stop has shown what it drew. That corrects any that shared its drift."""
        shared = self._covariance[_block(self._row(load))]
        self._measure(shared, self.covariance(load) + noise, powers - load.powers)

    def expect(self, load: FollowedLoad, powers: Floats, covariance: Floats) -> None:
        """Its device is known to draw about that."""
        self.correct(load, powers, covariance)
        load.stepped_watts = load.watts

    def release(self, load: FollowedLoad) -> None:
        """Stops following a load. Whatever it still draws is the base's from now on."""
        source, target = _block(self._row(load)), _block(0)
        self._means[0] += load.powers
        self._covariance[target] += self._covariance[source]
        self._covariance[:, target] += self._covariance[:, source]
        self.remove(load)

    def remove(self, load: FollowedLoad) -> None:
        kept = np.arange(len(self._means)) != self._row(load)
        load.powers = np.zeros(COMPONENTS)
        self.loads.remove(load)
        self._directions.pop(load, None)
        entries = np.repeat(kept, COMPONENTS)
        self._update(self._means[kept], self._covariance[entries][:, entries])

    def shift_base(self, powers: Floats) -> None:
        self._means[0] += powers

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
        for load in self.loads:
            load.base = self.base.copy()

    def drift(self, time_s: float, seconds: float, always_on: Floats | None, *, sunny: bool) -> None:
        """Lets `seconds` pass."""
        wander = _BASE_NOISE if always_on is None else _BASE_NOISE + along(_BASE_DRIFT * always_on)
        self._add_noise(0, seconds * wander)
        for row, load in enumerate(self.loads, 1):
            if load.is_changing(time_s):
                variance = _CHANGING_DRIFT**2
            else:
                warming = (_SHAPE_DRIFT + load.looseness) * _WARM_UP_S / (time_s - load.stepped_s + _START_S)
                variance = _LOAD_DRIFT**2 * (1 + warming) * (_DRIFT_IN_SUN if sunny else 1)
            load.powers[0] -= load.further_sag(time_s)
            self._add_noise(row, seconds * variance * self._directions[load])

    def expected_movement(self) -> Floats:
        """The covariance of a reading's residual, if there has been nothing but drift."""
        rows = len(self._means)
        return self._covariance.reshape(rows, COMPONENTS, rows, COMPONENTS).sum(axis=(0, 2))

    def let_base_move(self, covariance: Floats) -> None:
        self._add_noise(0, covariance)

    def share_out(self, residual: Floats, noise: Floats, time_s: float) -> None:
        """Takes a reading's residual for drift."""
        before, rows = self._means.copy(), len(self._means)
        shared = self._covariance.reshape(rows, COMPONENTS, -1).sum(axis=0)
        self._measure(shared, shared.reshape(-1, rows, COMPONENTS).sum(axis=1) + noise, residual)
        for load, earlier in zip(self.loads, before[1:], strict=True):
            least, most = load.limits(time_s)
            if not least <= (watts := load.powers[0]) <= most and watts != earlier[0]:
                moved = load.powers - earlier
                # A movement back towards its limits is welcome.
                refused = min(max((watts - min(max(watts, least), most)) / moved[0], 0), 1) * moved
                load.powers -= refused
                self.shift_base(refused)

    def _measure(self, shared: Floats, spread: Floats, residual: Floats) -> None:
        gain = np.linalg.solve(spread, shared).T
        self._means += (gain @ residual).reshape(self._means.shape)
        covariance = self._covariance - gain @ shared
        self._covariance = (covariance + covariance.T) / 2

    def _update(self, means: Floats, covariance: Floats) -> None:
        self._means, self._covariance = means, covariance
        for load, powers in zip(self.loads, means[1:], strict=True):
            load.powers = powers  # a view, which follows the filter

    def _add_noise(self, row: int, covariance: Floats) -> None:
        self._covariance[_block(row), _block(row)] += covariance

    def _row(self, load: FollowedLoad) -> int:
        return 1 + self.loads.index(load)


def _block(row: int) -> slice:
    return slice(row * COMPONENTS, (row + 1) * COMPONENTS)
