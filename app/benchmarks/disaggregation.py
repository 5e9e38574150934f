"""The disaggregator on the paper's test houses, and on a year of readings."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ...datasets.houses.plugs import read_plugs
from ...datasets.houses.protocols import PROTOCOLS, is_test_house
from ...datasets.logs.houses import read_houses
from ...datasets.logs.log import Log, Watts
from ...golden.errors import InputError, ToolError
from ...golden.transformer.appliances import PAPER_RULES, READING_SECONDS, RULES
from ...golden.transformer.model import load_disaggregator
from ...train.transformer.recipe import PaperRecipe, RemixRecipe
from ..disaggregation.evaluation import house_scores
from ..disaggregation.scores import ApplianceScores, HouseScores
from ..disaggregation.training import trained, trained_as_paper, training_logs
from .figures import Figure

# About an hour each on one core. Fewer houses meter a microwave, so its epochs are half as long.
PAPER_EPOCHS = {"fridge": 10, "washer": 11, "microwave": 21, "dishwasher": 11}
PAPER_APPLIANCES = tuple(PAPER_RULES["redd"])
SEEDS = range(3)
_FURTHER_LOGS = ("lab", "minute", "ukdale_6s")
_YEAR_READINGS = 365 * 86_400 // READING_SECONDS
_MINUTE = 60 // READING_SECONDS  # readings
# The least F1 in per cent, and the most MAE in watts. REDD's other appliances must match the paper's.
_TARGETS = {
    ("redd/1", "mean"): (78, 15),
    ("redd/1", "washer"): (80, PROTOCOLS["redd"].published["washer"].mae),
    ("ukdale/2", "kettle"): (80, None),
}
_LEAST_ENERGY, _MOST_ENERGY = 75, 125  # per cent of the truth
_MOST_F1_LOST = 10  # points, from a log's own interval to means of a minute


def longest_log(logs: Path, data_set: str) -> Log:
    """The longest log of that data set's test house."""
    found = read_houses(logs, keep=lambda *house: house[0] == data_set and is_test_house(*house))
    if not found:
        raise InputError(f"{logs} lacks the test house of {data_set}")
    return max(found, key=lambda log: len(log.mains))


def as_minute_means(log: Log) -> Log:
    """What a meter that logs each minute's mean would have given. A minute with a gap is a gap."""

    def held(watts: Watts) -> Watts:
        return watts[: len(watts) // _MINUTE * _MINUTE].reshape(-1, _MINUTE).mean(axis=1).repeat(_MINUTE)

    appliances = {name: held(watts) for name, watts in log.appliances.items()}
    return replace(log, mains=held(log.mains), appliances=appliances, interval=60)


def shipped(logs: Path) -> Iterator[Figure]:
    model = load_disaggregator()
    for data_set in PROTOCOLS:
        result = house_scores(log := longest_log(logs, data_set), [model])
        for name, scores in _rows(result):
            least, most = _TARGETS.get((result.house, name), (None, None))
            if data_set == "redd" and scores.published and not least:
                least, most = 100 * scores.published.f1, scores.published.mae
            subject = f"Shipped, {result.house}, {name}"
            yield from _figures(subject, scores, {"f1": least}, {"mae": most})
            yield Figure(
                f"{subject}: energy found, %", _found(scores), "computed", _MOST_ENERGY, _LEAST_ENERGY
            )
        slower = house_scores(as_minute_means(log), [model])
        for name, scores in _rows(slower):
            subject = f"Shipped, {result.house} as 60 s means, {name}"
            least = 100 * result.mean.fixed.f1 - _MOST_F1_LOST if name == "mean" else None
            yield Figure(f"{subject}: f1, %", 100 * scores.fixed.f1, "computed", at_least=least)
            yield Figure(f"{subject}: mae, W", scores.fixed.mae, "computed", at_most=scores.always_off.mae)
            yield Figure(f"{subject}: energy found, %", _found(scores), "computed")


def seed(logs: Path, more: Path | None, number: int) -> Iterator[Figure]:
    """A training of the default length, which is far shorter than the shipped model's."""
    further = [more / "power" / name for name in _FURTHER_LOGS] if more else []
    houses = [log for path in (logs, *further) for log in training_logs(path, None)]
    plugs = read_plugs(more / "power" / "plugs") if more else []
    model = trained(houses, list(RULES) if more else (), RemixRecipe(seed=number), plugs)
    for data_set in PROTOCOLS:
        result = house_scores(longest_log(logs, data_set), [model])
        for name, scores in _rows(result):
            yield Figure(f"Seed {number}, {result.house}, {name}: f1, %", 100 * scores.fixed.f1, "computed")
            yield Figure(f"Seed {number}, {result.house}, {name}: mae, W", scores.fixed.mae, "computed")


def paper(logs: Path, name: str) -> Iterator[Figure]:
    redd = [log for log in training_logs(logs, None) if log.data_set == "redd"]
    model = trained_as_paper(redd, name, PaperRecipe(epochs=(epochs := PAPER_EPOCHS[name])))
    subject = f"The paper's model, redd/1, {name}"
    yield Figure(f"{subject}: best of {epochs} epochs", model.trained_on["best_epoch"], "computed")
    scores = house_scores(longest_log(logs, "redd"), [model]).appliances[name]
    yield from _figures(subject, scores, {}, {})
    yield Figure(f"{subject}: energy found, %", _found(scores), "computed")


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
    yield Figure("`disaggregate`, a year: seconds", seconds, "timed", at_most=90)
    yield Figure("`disaggregate`, a year: peak memory of one process, MB", megabytes, "timed", at_most=1000)


def _rows(result: HouseScores) -> list[tuple[str, ApplianceScores]]:
    return [*result.appliances.items(), ("mean", result.mean)]


def _found(scores: ApplianceScores) -> float:
    return 100 * scores.kwh / scores.true_kwh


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
    yield Figure(
        f"{subject}: f1 from float's, points", 100 * abs(fixed.f1 - floating.f1), "computed", at_most=1
    )
    yield Figure(
        f"{subject}: mae from float's, %", 100 * abs(fixed.mae / floating.mae - 1), "computed", at_most=3
    )
