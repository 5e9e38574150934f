"""Energy so far. Every figure only grows."""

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


def _added(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    return {name: first.get(name, 0.0) + second.get(name, 0.0) for name in first | second}
