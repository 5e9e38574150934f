"""Which loads are running: pairing each off with an on, and sharing out the energy."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from ...golden.decision import UNKNOWN

_MOST_LOADS = 64
# By what factor an off may differ from its on. Motors and heaters draw less once they are warm.
_SAME_CLASS, _OTHER_CLASS = math.log(1.5), math.log(1.25)
_OTHER_CLASS_COST = 0.15
_SMALL_WATTS = 20.0  # added to both sides of that ratio, since small steps are less exact
_SAG = 0.1  # the share by which all the loads may fall before one is taken to have stopped


@dataclass(eq=False)
class _Load:
    appliance: str
    watts: float
    hidden_watts: float  # of generation, as far as it showed when this load began
    on_s: float
    off_s: float = math.inf


class Loads:
    """Energy is shared out some windows late, by when every event of that time is known."""

    def __init__(self) -> None:
        self._loads: list[_Load] = []

    def switch_on(self, time_s: float, appliance: str, watts: float, house_watts: float) -> None:
        """`house_watts` includes the new load."""
        running = self._running()
        # Only export proves generation. Otherwise a shortfall is a load whose off was missed.
        generating = house_watts < 0.5 * watts or any(load.hidden_watts for load in running)
        hidden = sum(load.watts for load in running) + watts - house_watts if generating else 0.0
        if len(running) >= _MOST_LOADS:
            running[0].off_s = time_s
        self._loads.append(_Load(appliance, watts, max(hidden, 0.0), time_s))

    def switch_off(self, time_s: float, appliance: str, watts: float) -> str:
        """Gives the class of the load that this ends, or the step's own if there is none."""
        costs = {}
        for load in self._running():
            mismatch = abs(math.log((load.watts + _SMALL_WATTS) / (watts + _SMALL_WATTS)))
            same = load.appliance == appliance
            if mismatch <= (_SAME_CLASS if same else _OTHER_CLASS):
                costs[load] = mismatch + _OTHER_CLASS_COST * (not same)
        if costs:
            load = min(costs, key=costs.__getitem__)
            load.off_s = time_s
            return appliance if load.appliance == UNKNOWN else load.appliance

        # An appliance with several levels may come on in many steps and go off in one, or the reverse.
        own = [load for load in self._running() if load.appliance == appliance != UNKNOWN]
        if watts > math.exp(_SAME_CLASS) * sum(load.watts for load in own):
            return appliance  # too large to be theirs
        for load in sorted(own, key=lambda load: load.watts):
            if watts > _SMALL_WATTS / 2:
                if load.watts > watts * (1 + _SAG):
                    self._loads.append(replace(load, watts=load.watts - watts))
                    load.watts = watts
                load.off_s, watts = time_s, watts - load.watts
        return appliance

    def shares(self, start_s: float, end_s: float, joules: float) -> dict[str, float]:
        """Each appliance's part of the `joules` imported in that time. Together they are never more."""
        wanted: dict[str, float] = defaultdict(float)
        for load in self._loads:
            if (seconds := min(load.off_s, end_s) - max(load.on_s, start_s)) > 0:
                wanted[load.appliance] += load.watts * seconds
        total = sum(wanted.values())
        return {name: part * min(joules / total, 1) for name, part in wanted.items()} if total else {}

    def reconcile(self, start_s: float, end_s: float, house_watts: float) -> None:
        """Forgets the loads that have ended, and ends those that the house no longer has the power for."""
        self._loads = [load for load in self._loads if load.off_s > end_s]
        while throughout := [load for load in self._loads if load.on_s <= start_s]:
            total = sum(load.watts for load in throughout)
            excess = total - house_watts - max(load.hidden_watts for load in throughout)
            gone = [
                load
                for load in throughout
                if load.off_s == math.inf and load.watts / 2 < excess - _SAG * total
            ]
            if not gone:
                return
            self._loads.remove(min(gone, key=lambda load: abs(load.watts - excess)))

    def _running(self) -> list[_Load]:
        return [load for load in self._loads if load.off_s == math.inf]
