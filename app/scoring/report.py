"""The page of `evaluate`, for a classifier."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...datasets.scores import Scores
from ...datasets.waveforms.appliances import OTHER
from ...datasets.waveforms.labelled import Labelled
from ...golden.decision import UNKNOWN
from ..reports.page import MOST_CLASSES, MOST_EXAMPLES, name_of, render
from .results import SCORES, Evaluation, LabelledAnswer


class Gallery(NamedTuple):
    label: str
    right: int
    recordings: int
    examples: list[tuple[LabelledAnswer, bool, str]]  # with whether it is right, and its file's name


def classes_page(
    data: Path,
    model: Path | None,
    results: Sequence[Evaluation],
    answers: Sequence[LabelledAnswer],
    cautions: Sequence[str],
) -> bytes:
    by_label = defaultdict(list)
    for answer in answers:
        by_label[answer.label.appliance].append(answer)
    commonest = sorted(by_label, key=lambda label: -len(by_label[label]))[:MOST_CLASSES]
    return render(
        "classes.html",
        data=name_of(data),
        model=name_of(model),
        cautions=cautions,
        results=[(result, _commonest(result.fixed)) for result in results],
        score_names=SCORES,
        galleries=[_gallery(label, by_label[label]) for label in sorted(commonest)],
        labels=len(by_label),
    )


def _commonest(scores: Scores) -> list[int]:
    """The indices of the commonest classes, which are the rows and columns of the confusion matrix shown."""
    counts = np.array(scores.confusion)
    order = np.argsort(-counts.sum(axis=0) - counts.sum(axis=1), kind="stable")
    return sorted(order[:MOST_CLASSES].tolist())


def _gallery(label: str, answers: Sequence[LabelledAnswer]) -> Gallery:
    """Picks varied examples of one label.

    Every pair of a device and an answer is shown once before any is shown twice, and wrong answers get as
    much room as right ones.
    """
    expected = UNKNOWN if label == OTHER else label
    alike = defaultdict(list)
    for answer in answers:
        if answer.image is not None:
            alike[answer.label.house, answer.label.device, answer.fixed].append(answer)
    varied = _in_turn(*alike.values())
    right, wrong = ([each for each in varied if (each.fixed == expected) == kind] for kind in (True, False))
    examples = [
        (each, each.fixed == expected, each.label.path.name if isinstance(each.label, Labelled) else "")
        for each in sorted(_in_turn(right, wrong)[:MOST_EXAMPLES], key=lambda each: each.fixed != expected)
    ]
    return Gallery(label, len(right), len(answers), examples)


def _in_turn(*lists: Sequence[LabelledAnswer]) -> list[LabelledAnswer]:
    return [answer for answer in chain.from_iterable(zip_longest(*lists)) if answer]
