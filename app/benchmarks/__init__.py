"""`benchmark`: every figure that the manual gives, measured beside its target."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed

from ...golden.errors import InputError
from ...golden.files import check_writable, write_files
from ..extras import require
from . import accuracy, boards, cores, disaggregation, house, speed, transformer
from .figures import Figure, Task
from .plot import latency_against_area

LOG_PARTS = ("disaggregation", "seeds", "paper", "transformer")
PARTS = ("profiles", "classifier", "boards", "arithmetic", "held-out", "house", *LOG_PARTS)


def benchmark(
    data: Path,
    *,
    features: Path | None = None,
    logs: Path | None = None,
    events: Path | None = None,
    only: Sequence[str] = (),
    plot: Path | None = None,
    jobs: int = 1,
    force: bool = False,
) -> list[Figure]:
    """For the shipped models. `only` names some of PARTS; by default, all for which there is data.

    `plot` gets the profiles' latency against area.
    """
    lacking = {"house": "--events"} if events is None else {}
    lacking |= dict.fromkeys(LOG_PARTS, "--logs") if logs is None else {}
    parts = {part.lower() for part in only} or set(PARTS) - lacking.keys()
    if not parts <= set(PARTS):
        raise InputError(f"--only takes {', '.join(PARTS)}")
    if "held-out" in parts and not features:
        raise InputError("the held-out scores need --features; or name the other parts with --only")
    for part in sorted(parts & lacking.keys()):
        raise InputError(f"the part {part} needs {lacking[part]}")
    if plot and "profiles" not in parts:
        raise InputError("the plot is of the profiles; add --only profiles")
    if plot:
        check_writable(plot, overwrite=force)
    if parts & {"profiles", "arithmetic", "held-out", *LOG_PARTS}:
        require()
    if "profiles" in parts:
        require("onnxruntime", extra="benchmark")

    makers = {"profiles": cores.profile_tasks, "classifier": cores.classifier_tasks, "boards": boards.tasks}
    tasks: list[Task] = [task for part, make in makers.items() if part in parts for task in make(data)]
    if events and "house" in parts:
        tasks += house.tasks(data, events)
    if logs:
        tasks += transformer.tasks(logs) if "transformer" in parts else []
        tasks += [
            partial(disaggregation.seed, logs, seed) for seed in disaggregation.SEEDS if "seeds" in parts
        ]
        tasks += [partial(disaggregation.paper, logs)] if "paper" in parts else []
        tasks += [partial(disaggregation.shipped, logs)] if "disaggregation" in parts else []
    done = Parallel(n_jobs=jobs)(delayed(_listed)(task) for task in tasks)
    figures = [figure for each in done for figure in each or ()]
    if "profiles" in parts:  # timed, and so after all else has stopped
        figures += speed.figures(data)
    if "disaggregation" in parts and logs:
        figures += disaggregation.year(logs)
    if "house" in parts:
        figures += house.speed()
    if "arithmetic" in parts:
        figures += [*accuracy.arithmetic(), *accuracy.meter(data), *accuracy.agreement(data)]
    if "held-out" in parts and features:
        figures += accuracy.held_out(data, features, jobs)
    if plot:
        write_files({plot: latency_against_area(figures)}, overwrite=force)
    return figures


def _listed(task: Task) -> list[Figure]:
    return list(task())
