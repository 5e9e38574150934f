"""How many of the faults that are planted in the RTL the quick tests catch."""

import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from joblib import Parallel, delayed

from ...golden.errors import ToolError
from .figures import Figure
from .mutants import Mutant, drawn

CHECKOUT = Path(__file__).resolve().parents[2]
_COUNT, _SEED = 100, 100  # take a new seed after mending the tests for this one's faults
_RTL_TESTS = (Path("tests/hdl"), Path("tests/sim"))
_TIMEOUT_S = 900
# These tests plant faults of their own by editing the source, and fail if a mutant has reworded that line.
_SOURCE_EDITING_TESTS = "test_proofs and is_found"
# With --tb=line, pytest names the file in which each failure was raised.
_RAISED_WHILE_BUILDING = re.compile(
    r"^\S*(amaranth[/\\](hdl|lib|back|utils)|nilm_fpga[/\\](hdl|golden[/\\]plan))\S*\.py:\d+: ", re.M
)

log = logging.getLogger(__name__)


class Outcome(Enum):
    CAUGHT = auto()
    MISSED = auto()
    UNBUILT = auto()  # Python or Amaranth refuses the mutant, which says nothing about the tests


def figures(jobs: int, *, count: int = _COUNT, seed: int = _SEED) -> Iterator[Figure]:
    if run_tests(None, _RTL_TESTS) is not Outcome.MISSED:
        raise ToolError("the RTL's tests fail with no fault planted; mend them first")
    found: dict[Outcome, list[Mutant]] = {outcome: [] for outcome in Outcome}
    caught, missed, unbuilt = (found[each] for each in (Outcome.CAUGHT, Outcome.MISSED, Outcome.UNBUILT))
    candidates = iter(drawn(CHECKOUT / "hdl", seed))
    with Parallel(n_jobs=jobs, prefer="threads", return_as="generator") as running:
        while batch := list(islice(candidates, count - len(caught) - len(missed))):
            outcomes = cast(Iterable[Outcome], running(map(delayed(tried_on), batch)))
            for mutant, outcome in zip(batch, outcomes, strict=True):
                found[outcome].append(mutant)
                log.info("%d of %d: %s %s", len(caught) + len(missed), count, outcome.name.lower(), mutant)
    planted, replaced = len(caught) + len(missed), f"{len(unbuilt)} more did not build, and were replaced"
    yield Figure("planted faults", planted, "simulated", at_least=100, note=replaced)
    share, survivors = 100 * len(caught) / planted, "; ".join(map(str, missed))
    yield Figure("planted faults: caught, %", share, "simulated", at_least=95, note=survivors)


def own_tests(mutant: Mutant) -> Path:
    return Path("tests/hdl") / mutant.path.with_name(f"test_{mutant.path.name}")


def tried_on(mutant: Mutant) -> Outcome:
    """The module's own tests go first, since they are quick and usually enough."""
    own = own_tests(mutant)
    outcome = run_tests(mutant, [own]) if (CHECKOUT / own).exists() else Outcome.MISSED
    return run_tests(mutant, [own.parent, *_RTL_TESTS]) if outcome is Outcome.MISSED else outcome


def run_tests(mutant: Mutant | None, tests: Sequence[Path]) -> Outcome:
    """On a copy of the package, so that the checkout is never changed."""
    with TemporaryDirectory() as scratch:
        package = Path(scratch, "nilm_fpga")
        for folder in CHECKOUT.glob("*/__init__.py"):
            shutil.copytree(folder.parent, package / folder.parent.name)
        if mutant:
            (package / "hdl" / mutant.path).write_bytes(mutant.source)
        command = [sys.executable, "-m", "pytest", "-xq", "--tb=line", "-p", "no:cacheprovider", *tests]
        command += ["-k", f"not ({_SOURCE_EDITING_TESTS})"]
        environment = os.environ | {"PYTHONPATH": scratch}
        try:
            done = subprocess.run(
                command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, timeout=_TIMEOUT_S
            )
        except subprocess.TimeoutExpired:
            if mutant is None:
                raise ToolError(f"the RTL's tests take over {_TIMEOUT_S} s with no fault planted") from None
            return Outcome.MISSED  # a busy machine looks the same as a hang, and must not raise the score
    if not done.returncode:
        return Outcome.MISSED
    tests_failed = done.returncode == 1  # and not their import, for one
    return (
        Outcome.CAUGHT if tests_failed and not _RAISED_WHILE_BUILDING.search(done.stdout) else Outcome.UNBUILT
    )
