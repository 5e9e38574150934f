"""Whether a clamp is on its own phase and the right way round, judged by the angles of what it measures.

A phasor is watts + j vars, as the clamp's lane shows them. A lagging current has positive vars.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.house.supply import SOLAR, Supply

LEAST_VA = 150.0  # a smaller load may be a filter's capacitor, or a standby supply, at any angle

_FULL_VA = 1000.0  # from this size on, all phasors weigh the same
_REACTIVE_DEGREES = 98  # no load is further from its voltage, even with a sensor's phase error
# Only small loads lead by this much. A capacitor leads by more.
_LEADING_DEGREES, _LEADING_VA = (-82, -50), 800.0
_DOUBT, _EXPLAINED = 0.3, 0.1  # the impossible share that raises a doubt, and that an explanation may leave
# The share, the mean lag and its deviation in degrees: of heaters and lamps, motors, and electronics.
_USUAL_LOADS = ((0.5, 2, 7), (0.4, 25, 17), (0.1, -15, 25))
_HEATER_DEGREES = 15
_TWO_MISTAKES = 0.5  # what an explanation loses if it needs both a wrong phase and a wrong way

Phasors = NDArray[np.complex128]


class ClampFault(NamedTuple):
    clamp: str  # its name in `Supply.channels`
    phase: int  # the one that it is probably on
    reversed: bool
    sure: bool = True  # else no large heater has shown it, and a motor's lag may pass for a phase's

    def own_phase(self, supply: Supply) -> int:
        return supply.solar[0] if self.clamp == SOLAR else int(self.clamp[-1])

    def sentence(self, supply: Supply) -> str:
        """The fault and its remedy at the switchboard."""
        own = self.own_phase(supply)
        doubt = "; a kettle behind that clamp would make it sure" * (not self.sure)
        subject = "the panels' clamp" if self.clamp == SOLAR else f"the clamp of phase {own}"
        if self.phase == own:
            other = ", or on the other leg" * (180 in supply.lags[1:] and len(supply.lags) == 2)
            proviso = ", unless panels without a clamp feed that phase" * (not supply.solar)
            return f"{subject} is probably the wrong way round{other}: turn it{proviso}{doubt}"
        way, turn = (" and the wrong way round", " and turn it") if self.reversed else ("", "")
        return f"{subject} is probably on phase {self.phase}{way}: move it to phase {own}{turn}{doubt}"


def clamp_fault(
    supply: Supply, clamp: str, loads: Sequence[complex], steps: Sequence[complex] = ()
) -> ClampFault | None:
    """None unless some of the phasors are impossible as the clamp is wired, and another wiring explains them.

    `loads` are known to consume, as a kettle that was just switched on does; for the panels' clamp, to
    generate. `steps` may be up or down, so they cannot show a clamp that is only the wrong way round.
    """
    own = ClampFault(clamp, 0, False).own_phase(supply)
    evidence = [
        (large, signs)
        for phasors, signs in ((loads, [[1]]), (steps, [[1], [-1]]))
        if len(large := np.array([each for each in phasors if abs(each) >= LEAST_VA], np.complex128))
    ]

    def as_drawn(wiring: ClampFault) -> list[Phasors]:
        """The evidence as the loads would draw it if the clamp were wired so, shaped (sign, phasor)."""
        degrees = supply.lags[wiring.phase - 1] - supply.lags[own - 1] + 180 * wiring.reversed
        return [np.array(signs) * phasors * np.exp(-1j * np.radians(degrees)) for phasors, signs in evidence]

    def judged(wiring: ClampFault) -> tuple[float, float]:
        """The impossible share of the evidence, and the logarithm of its likelihood."""
        doubt, likelihood = 0.0, -_TWO_MISTAKES * (wiring.reversed and wiring.phase != own)
        for true in as_drawn(wiring):
            weights = np.minimum(np.abs(true[0]), _FULL_VA)
            doubt = max(doubt, float(np.average(_is_impossible(true).all(axis=0), weights=weights)))
            likelihood += float(np.average(np.log(_density(true).sum(axis=0)), weights=weights))
        return doubt, likelihood

    if judged(ClampFault(clamp, own, False))[0] < _DOUBT:
        return None
    # Its own phase comes first, since on a split phase the other leg looks just like a reversed clamp.
    phases = sorted(supply.phases, key=lambda each: each != own)
    verdicts = {
        each: judged(each) for each in (ClampFault(clamp, n, way) for n in phases for way in (False, True))
    }
    fitting = {each: round(likely, 6) for each, (doubt, likely) in verdicts.items() if doubt <= _EXPLAINED}
    if not (best := max(fitting, key=fitting.__getitem__, default=None)):
        return None
    heaters = (
        (np.abs(each) > _FULL_VA) & (np.abs(np.angle(each, deg=True)) < _HEATER_DEGREES)
        for each in as_drawn(best)
    )
    # Where all phases lie in line, the only choice is between the two ways round.
    return best._replace(
        sure=not any(lag % 180 for lag in supply.lags) or any(each.any() for each in heaters)
    )


def file_remedy(faults: Sequence[ClampFault], supply: Supply, columns: Sequence[str]) -> str | None:
    """How to read a file that was recorded so. `columns` is how it was read, as --columns says it."""
    grid = [each for each in faults if each.clamp != SOLAR]
    names = {each.clamp: f"current{each.phase}" for each in grid}
    if len({*names.values()}) < len(names):
        return None  # two clamps are on one phase, so another has none
    # A clamp without a verdict gets the name that is left, since clamps are mostly exchanged.
    names |= zip(sorted({*names.values()} - {*names}), sorted({*names} - {*names.values()}), strict=True)
    turned = {each.clamp for each in faults if each.reversed}

    def mended(column: str) -> str:
        name = column.removeprefix("-")
        return "-" * ((name in turned) != (name != column)) + names.get(name, name)

    remedy = f"--columns {','.join(map(mended, columns)).rstrip(',-')}"
    for phase in (each.phase for each in faults if each.clamp == SOLAR and each.phase != supply.solar[0]):
        fed = [phase, *(each for each in supply.solar if each != phase)][: len(supply.solar)]
        remedy += f" --solar {','.join(map(str, fed))}"
    return f"to read this file as its clamps were, give {remedy}; if it is in a --state, add --redo"


def _is_impossible(phasors: Phasors) -> NDArray[np.bool_]:
    lag = np.degrees(np.angle(phasors))
    leading = (lag > _LEADING_DEGREES[0]) & (lag < _LEADING_DEGREES[1]) & (np.abs(phasors) > _LEADING_VA)
    return (np.abs(lag) > _REACTIVE_DEGREES) | leading


def _density(phasors: Phasors) -> NDArray[np.float64]:
    lag = np.degrees(np.angle(phasors))
    kinds = [
        share / spread * np.exp(-(((lag - mean) / spread) ** 2) / 2) for share, mean, spread in _USUAL_LOADS
    ]
    return np.sum(kinds, axis=0) + 1e-4
