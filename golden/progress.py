"""Reporting how far long work has come. Any folder may report; `app/support/progress.py` shows it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

Item = TypeVar("Item")


@dataclass(eq=False)
class Activity:
    """A piece of work that is under way. `total` is None where its length is not known."""

    description: str
    total: float | None
    done: float = 0

    def advance(self, steps: float = 1) -> None:
        self.done += steps

    def reach(self, done: float) -> None:
        self.done = done


class Display(Protocol):
    """It is told when an activity starts and ends, and reads `Activity.done` whenever it draws."""

    def add(self, activity: Activity) -> None: ...

    def remove(self, activity: Activity) -> None: ...


displays: list[Display] = []


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Activity]:
    """Marks a block, or as a decorator a function, as work that may take more than a few seconds."""
    activity, told = Activity(description, total), list(displays)
    for display in told:
        display.add(activity)
    try:
        yield activity
    finally:
        for display in told:
            display.remove(activity)


def counted(items: Collection[Item], description: str) -> Iterator[Item]:
    """Gives the items in turn, and reports each as one step once the caller has dealt with it."""
    with progress(description, len(items)) as activity:
        for item in items:
            yield item
            activity.advance()
