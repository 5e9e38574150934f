"""A measured figure, and a task that measures some."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

AIM_MHZ = 200  # the clock that the cores are designed for; no tool here confirms it

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    basis: str  # predicted, simulated, synthesised, routed, emulated; or computed or timed on the host
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""  # such as where a path lies

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )


Work = Callable[[], Iterable[Figure]]


@dataclass(frozen=True)
class Task:
    """A unit of benchmark work. Calling it returns its figures. Tasks may run in any order and process."""

    name: str
    minutes: float  # its estimated time on one core, so that the longest tasks can start first
    work: Work

    def __call__(self) -> list[Figure]:
        start = time.perf_counter()
        figures = list(self.work())
        log.info("%s took %.0f s", self.name, time.perf_counter() - start)
        return figures


def figures_of(
    subject: str,
    basis: str,
    values: Mapping[str, float],
    limits: Mapping[str, float],
    notes: Mapping[str, str] | None = None,
) -> Iterator[Figure]:
    """One figure for each of `values`. `limits` holds their upper limits, by the same names."""
    for name, value in values.items():
        yield Figure(f"{subject}: {name}", value, basis, limits.get(name), note=(notes or {}).get(name, ""))
