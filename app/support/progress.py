"""Progress bars, on standard error and only where a person is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

errors = Console(stderr=True, markup=False, highlight=False)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[..., None]]:
    """Gives a function to call after each of the `total` steps, or with the number of steps done."""
    with _bar() as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda steps=1: bar.advance(task, steps)


@contextmanager
def progress_in_parts(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the part done so far, from 0 to 1."""
    with _bar() as bar:
        task = bar.add_task(escape(description), total=1)
        yield lambda part: bar.update(task, completed=part)


def _bar() -> Progress:
    return Progress(console=errors, transient=True, disable=not errors.is_terminal)
