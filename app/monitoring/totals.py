"""Energy so far. A figure falls only when a file is taken back."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Totals:
    imported_kwh: float = 0.0
    exported_kwh: float = 0.0
    unassigned_kwh: float = 0.0  # the import that events do not explain
    events_kwh: dict[str, float] = field(default_factory=dict)
    disaggregator_kwh: dict[str, float] = field(default_factory=dict)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.imported_kwh + other.imported_kwh,
            self.exported_kwh + other.exported_kwh,
            self.unassigned_kwh + other.unassigned_kwh,
            _added(self.events_kwh, other.events_kwh),
            _added(self.disaggregator_kwh, other.disaggregator_kwh),
        )

    def __sub__(self, part: "Totals") -> "Totals":
        return Totals(
            _less(self.imported_kwh, part.imported_kwh),
            _less(self.exported_kwh, part.exported_kwh),
            _less(self.unassigned_kwh, part.unassigned_kwh),
            _taken(self.events_kwh, part.events_kwh),
            _taken(self.disaggregator_kwh, part.disaggregator_kwh),
        )


def _less(whole: float, part: float) -> float:
    """Rounding leaves nothing behind, and nothing below zero."""
    return 0.0 if math.isclose(whole, part, rel_tol=1e-12) else max(whole - part, 0.0)


def _taken(whole: dict[str, float], part: dict[str, float]) -> dict[str, float]:
    return {name: _less(kwh, part.get(name, 0.0)) for name, kwh in whole.items()}


def _added(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    return {name: first.get(name, 0.0) + second.get(name, 0.0) for name in first | second}
