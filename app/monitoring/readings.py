"""Runs the disaggregator on readings that come one at a time."""

import math

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ...golden.transformer.appliances import READING_SECONDS
from ...golden.transformer.estimate import estimate, kwh, why_unanswered
from ...golden.transformer.model import Disaggregator
from ...golden.transformer.windows import Engine
from .summary import KEPT_READINGS

_JITTER_S = 1.0  # a reading ends with a window, not on the second
_FILE_STRIDES = 60  # settled at once, so that little is computed twice


class LiveDisaggregation:
    """An answer depends on the readings after it, so it is given only once those have come, and is final."""

    def __init__(self, model: Disaggregator, engine: Engine | None = None, *, live: bool) -> None:
        self._model, self._engine = model, engine
        rules = max(each.min_on_s + each.min_off_s for each in model.appliances) / READING_SECONDS
        self._before = model.stride * (1 + math.ceil(rules / model.stride))  # readings that affect an answer
        self._after, self._batch = (
            (model.stride, model.stride) if live else (self._before, _FILE_STRIDES * model.stride)
        )
        self._pending: list[float] = []
        self._next_s: float | None = None if live else 0.0  # when the reading under way began
        self.start_s = 0.0
        self.watts = np.zeros(0, np.float32)  # the readings that have their answers; NaN is a gap
        self._answers = np.zeros((len(model.appliances), 0), np.int16)
        self.answered = np.zeros(0, bool)  # which of `watts` lie in a stretch that is long enough
        self._unanswered = 0  # readings in all the others, since the start
        self.kwh: dict[str, float] = {}  # empty until some reading has an answer

    @property
    def estimate(self) -> dict[str, NDArray[np.int16]]:
        return dict(zip(self.kwh, self._answers, strict=False))

    @property
    def why_unanswered(self) -> str | None:
        """One sentence for all the short stretches so far."""
        return why_unanswered(np.zeros(self._unanswered), np.zeros(self._unanswered, bool), self._model)

    def add(self, end_s: float, watts: float) -> None:
        if self._next_s is None:
            self.start_s = self._next_s = end_s - READING_SECONDS
        missed = int((end_s + _JITTER_S - self._next_s) // READING_SECONDS) - 1
        for each in [*[math.nan] * missed, watts]:
            self._pending.append(each)
            self._next_s += READING_SECONDS
            if len(self._pending) >= self._batch + self._after:
                self._settle(self._batch)

    def finish(self) -> None:
        if self._pending:
            self._settle(len(self._pending))

    def _settle(self, count: int) -> None:
        earlier, pending = self.watts[-self._before :], np.array(self._pending, np.float32)
        with threadpool_limits(1):  # on matrices this small, threads only wait on each other
            found = estimate(np.concatenate([earlier, pending]), self._model, self._engine)
        settled = slice(len(earlier), len(earlier) + count)
        answers, known = found.watts[:, settled], found.known[settled]
        self._unanswered += int(np.sum(~known & ~np.isnan(pending[:count])))
        if known.any():
            for appliance, row in zip(self._model.appliances, answers, strict=True):
                self.kwh[appliance.name] = self.kwh.get(appliance.name, 0.0) + kwh(row)
        del self._pending[:count]
        self.start_s += max(len(self.watts) + count - KEPT_READINGS, 0) * READING_SECONDS
        self.watts = np.concatenate([self.watts, pending[:count]])[-KEPT_READINGS:]
        self.answered = np.concatenate([self.answered, known])[-KEPT_READINGS:]
        self._answers = np.concatenate([self._answers, answers], axis=1)[:, -KEPT_READINGS:]
