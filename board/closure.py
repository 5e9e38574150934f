"""Closing timing: running the tools at one clock after another, and keeping the best build that met it."""

import logging
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, Protocol, TypeVar

from ..golden.errors import InputError, ToolError
from ..golden.files import write_files
from .clocks import FASTEST, Clocks, Request
from .vivado.tool import HOW_TO_FIND

# A run can take an hour, so a design that misses at every clock is given up.
_MOST_RUNS: dict[Request, int] = {None: 4, FASTEST: 6}

log = logging.getLogger(__name__)


class Timing(Protocol):
    @property
    def met(self) -> bool: ...

    def allowed_mhz(self, clock_mhz: float) -> float:
        """The fastest clock at which this placement, which was made for `clock_mhz`, would do."""
        ...


Judged = TypeVar("Judged", bound=Timing)


@dataclass(frozen=True)
class Attempt:
    clock_mhz: float
    met: bool
    allowed_mhz: float | None  # the board's fastest clock that the slack allows; None if it allows none


@dataclass(frozen=True)
class Flow(Generic[Judged]):
    """How to build in `folder`. `sources` and `run` take the clock.

    `products` are the paths, within `folder`, of all that `run` leaves. It leaves a bitstream only if it
    meets timing.
    """

    folder: Path
    clocks: Clocks
    sources: Callable[[float], Mapping[Path, bytes]]
    run: Callable[[float], Judged]
    products: Sequence[str]


def check_search(request: Request, *, wanted: bool, possible: bool) -> None:
    """The fastest clock is found only by running the tools, which must be both `wanted` and `possible`."""
    if request == FASTEST and not wanted:
        raise InputError(f"--clock {FASTEST} has to run the tools; drop --no-run, or give the megahertz")
    if request == FASTEST and not possible:
        raise ToolError(f"--clock {FASTEST} has to run Vivado; give the megahertz instead. {HOW_TO_FIND}")


def close_timing(flow: Flow[Judged], request: Request, first: float) -> tuple[float, Judged, list[Attempt]]:
    """Starts from the sources for the clock `first`, which the caller has written.

    Returns the clock and the reports of the build that is left in the folder, and every attempt. That build
    is the fastest that met timing, even after an interruption; or else the last.
    """
    attempts: list[Attempt] = []
    best: tuple[float, Judged] | None = None
    clock = first
    with TemporaryDirectory(dir=flow.folder, prefix="best-so-far-") as scratch:
        kept = Path(scratch)
        try:
            while True:
                log.info("building for %g MHz", clock)
                reports = flow.run(clock)
                attempts.append(Attempt(clock, reports.met, flow.clocks.within(reports.allowed_mhz(clock))))
                if reports.met:
                    best = None  # until the new one is whole
                    _move(flow.folder, kept, flow.products)
                    best = clock, reports
                if (following := next_clock(flow.clocks, request, attempts)) is None:
                    return *(best or (clock, reports)), attempts
                verdict = "is met" if reports.met else "is missed"
                log.warning("timing %s at %g MHz; building again for %g", verdict, clock, following)
                remove(present(flow.folder, flow.products))
                write_files(flow.sources(clock := following), overwrite=True)
        except ToolError as error:
            if not best:
                raise
            log.warning("the build for %g MHz failed, so that for %g stays: %s", clock, best[0], error)
            return *best, [*attempts, Attempt(clock, False, None)]
        finally:
            if best:
                remove(present(flow.folder, flow.products))
                if best[0] != clock:
                    write_files(flow.sources(best[0]), overwrite=True)
                _move(kept, flow.folder, flow.products)


def next_clock(clocks: Clocks, request: Request, attempts: Sequence[Attempt]) -> float | None:
    """The clock of the next run, if there is to be one."""
    last = attempts[-1]
    if len(attempts) >= _MOST_RUNS.get(request, 1):
        return None
    if request is None:
        # A slower clock does not mend a hold time.
        slower = not last.met and last.allowed_mhz is not None and last.allowed_mhz < last.clock_mhz
        return last.allowed_mhz if slower else None
    closed = max((each.clock_mhz for each in attempts if each.met), default=0)
    missed = min((each.clock_mhz for each in attempts if not each.met), default=float("inf"))
    untried = [choice for choice in clocks.choices if closed < choice < missed]
    # A tool stops improving a design once it meets timing, so a clock is ruled out only by a run that misses.
    return min(untried, key=lambda choice: abs(choice - (last.allowed_mhz or 0)), default=None)


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def present(folder: Path, names: Sequence[str]) -> list[Path]:
    return [path for name in names if (path := folder / name).exists()]


def _move(source: Path, target: Path, names: Sequence[str]) -> None:
    remove(present(target, names))
    for path in present(source, names):
        (destination := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, destination)
