"""The disaggregator on the paper's test houses, and on a year of readings."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ...datasets.houses.protocols import is_test_house
from ...datasets.logs.houses import read_houses
from ...datasets.logs.log import Log
from ...golden.errors import InputError, ToolError
from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.model import Disaggregator, load_disaggregator
from ...train.transformer.recipe import PaperRecipe, RemixRecipe
from ..disaggregation.evaluation import house_scores
from ..disaggregation.scores import ApplianceScores
from ..disaggregation.training import trained, trained_as_paper, training_logs
from .figures import Figure

PAPER_EPOCHS = 10  # about an hour on a busy core
SEEDS = range(3)
_YEAR_READINGS = 365 * 86_400 // READING_SECONDS
# The least F1 in per cent, and the most MAE in watts.
_TARGETS = {("redd/1", "mean"): (72, 18), ("ukdale/2", "kettle"): (80, None)}


def longest_log(logs: Path, data_set: str) -> Log:
    """The longest log of that data set's test house."""
    found = read_houses(logs, keep=lambda *house: house[0] == data_set and is_test_house(*house))
    if not found:
        raise InputError(f"{logs} lacks the test house of {data_set}")
    return max(found, key=lambda log: len(log.mains))


def paper_model(logs: Path) -> Disaggregator:
    redd = [log for log in training_logs(logs, None) if log.data_set == "redd"]
    return trained_as_paper(redd, "fridge", PaperRecipe(epochs=PAPER_EPOCHS))


def shipped(logs: Path) -> Iterator[Figure]:
    for house, name, scores in _scores(logs, load_disaggregator(), ("redd", "ukdale")):
        least, most = _TARGETS.get((house, name), (None, None))
        if house == "redd/1" and scores.published and name != "mean":
            least, most = 100 * scores.published.f1, scores.published.mae
        yield from _figures(f"Shipped, {house}, {name}", scores, {"f1": least}, {"mae": most})


def seed(logs: Path, number: int) -> Iterator[Figure]:
    model = trained(training_logs(logs, None), (), RemixRecipe(seed=number))
    for house, name, scores in _scores(logs, model, ("redd", "ukdale")):
        yield Figure(f"Seed {number}, {house}, {name}: f1, %", 100 * scores.fixed.f1, "computed")
        yield Figure(f"Seed {number}, {house}, {name}: mae, W", scores.fixed.mae, "computed")


def paper(logs: Path) -> Iterator[Figure]:
    model = paper_model(logs)
    yield Figure(
        f"The paper's model: best of {PAPER_EPOCHS} epochs", model.trained_on["best_epoch"], "computed"
    )
    for house, name, scores in _scores(logs, model, ("redd",)):
        yield from _figures(f"The paper's model, {house}, {name}", scores, {}, {})


def year(logs: Path) -> Iterator[Figure]:
    """Times `disaggregate` on a year of readings, made by repeating one house's. It needs POSIX."""
    mains = np.resize(longest_log(logs, "redd").mains, _YEAR_READINGS)
    times = np.datetime64("2025-01-01T00:00:00") + READING_SECONDS * np.arange(_YEAR_READINGS)
    with TemporaryDirectory() as scratch:
        pd.DataFrame({"time": times, "watts": mains}).to_csv(Path(scratch, "year.csv"), index=False)
        del mains, times
        command = [sys.executable, "-m", "nilm_fpga.app.cli", "disaggregate", "year.csv", "-o", "out.csv"]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise ToolError("`disaggregate` failed on a year of readings")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    yield Figure("`disaggregate`, a year: seconds", seconds, "timed", at_most=300)
    yield Figure("`disaggregate`, a year: peak memory, MB", megabytes, "timed", at_most=1000)


def _scores(
    logs: Path, model: Disaggregator, data_sets: tuple[str, ...]
) -> Iterator[tuple[str, str, ApplianceScores]]:
    for data_set in data_sets:
        result = house_scores(longest_log(logs, data_set), [model])
        yield from ((result.house, name, scores) for name, scores in result.appliances.items())
        if len(result.appliances) > 1:
            yield result.house, "mean", result.mean


def _figures(
    subject: str, scores: ApplianceScores, least: Mapping[str, float | None], most: Mapping[str, float | None]
) -> Iterator[Figure]:
    fixed, floating = scores.fixed, scores.floating
    assert floating
    for name, value in asdict(fixed).items():
        unit, factor = ("W", 1) if name == "mae" else ("%", 100)
        yield Figure(
            f"{subject}: {name}, {unit}", factor * value, "computed", most.get(name), least.get(name)
        )
    yield Figure(f"{subject}: mae of always off, W", scores.always_off.mae, "computed")
    yield Figure(f"{subject}: energy found, %", 100 * scores.kwh / scores.true_kwh, "computed")
    yield Figure(
        f"{subject}: f1 from float's, points", 100 * abs(fixed.f1 - floating.f1), "computed", at_most=1
    )
    yield Figure(
        f"{subject}: mae from float's, %", 100 * abs(fixed.mae / floating.mae - 1), "computed", at_most=3
    )
