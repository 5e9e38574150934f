"""The page of `evaluate`, for a disaggregator."""

from collections.abc import Mapping
from pathlib import Path

from ...datasets.logs.log import Log
from ..reports.page import Chart, name_of, render
from .report import log_charts
from .scores import ANSWERS, HouseScores, ScoredAppliance

MOST_DRAWN, MOST_LISTED = 6, 100  # logs


class HousesPage:
    """Draws each log as it is added, so that only one log's estimates are in memory at a time."""

    def __init__(self, data: Path, model: Path | None) -> None:
        self._names = {"data": name_of(data), "model": name_of(model)}
        self._houses: list[tuple[HouseScores, list[Chart]]] = []

    def add(self, log: Log, scores: HouseScores, compared: Mapping[str, ScoredAppliance]) -> None:
        found = {name: each.watts for name, each in compared.items()}
        truths = {name: each.true_watts for name, each in compared.items()}
        self._houses.append(
            (scores, log_charts(log, found, truths) if len(self._houses) < MOST_DRAWN else [])
        )

    def rendered(self) -> bytes:
        return render(
            "houses.html",
            **self._names,
            houses=self._houses[:MOST_LISTED],
            count=len(self._houses),
            most_drawn=MOST_DRAWN,
            answers=ANSWERS,
        )
