"""Printing what `evaluate` and `crossval` found."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ...golden.files import write_files
from .output import print_json, print_table

if TYPE_CHECKING:
    from ..disaggregation.scores import HouseScores
    from ..scoring.results import Evaluation


def report_houses(results: Sequence["HouseScores"], json: bool) -> None:
    from ..disaggregation.scores import ANSWERS

    if json:
        print_json({"results": [asdict(result) | {"mean": asdict(result.mean)} for result in results]})
        return
    for result in results:
        print(f"{result.house}, logged every {result.interval_s:g} s" + ", trained on" * result.trained_on)
        rows = []
        for name, scores in [
            *result.appliances.items(),
            *[("(mean)", result.mean)] * (len(result.appliances) > 1),
        ]:
            energy = f"{scores.kwh:,.1f} of {scores.true_kwh:,.1f}"
            for part, label in ANSWERS.items():
                if each := getattr(scores, part):
                    shares = (f"{share:.3f}" for share in (each.accuracy, each.f1, each.mre))
                    first = part == "fixed"
                    rows.append((name * first, label, *shares, f"{each.mae:.2f}", energy * first))
        print_table(["", "", "Accuracy", "F1", "MRE", "MAE, W", "kWh"], rows)
        if any(scores.published for scores in result.appliances.values()):
            print("The paper's scores are for its own copy of this house, logged every 6 s")


def report_classes(results: Sequence["Evaluation"], plot: Path | None, force: bool, json: bool) -> None:
    if json:
        print_json({"results": [asdict(result) for result in results]})
    else:
        for result in results:
            _print_evaluation(result)
    if plot:
        from ..reports.pictures import confusion_picture

        panels = [(f"{result.title}, fixed point", result.fixed) for result in results]
        write_files({plot: confusion_picture(panels)}, overwrite=force)


def _print_evaluation(result: "Evaluation") -> None:
    from ...golden.decision import CONFIDENT
    from ..scoring.results import SCORES

    print(
        f"{result.title}: {result.scored} of {result.recordings} recordings scored, {result.refused} refused"
    )
    if result.split:
        print(f"Split by {result.split}: each is answered by a model that never saw it")
    columns = {"fixed": result.fixed} | ({"float": result.floating} if result.floating else {})
    print_table(
        ["", *columns],
        [(label, *(f"{getattr(s, key):.1%}" for s in columns.values())) for key, label in SCORES.items()],
    )
    if result.agreement is not None:
        print(f"Fixed point gives the same answer as float in {result.agreement:.1%}")
    caught, devices = result.other_devices
    print(f"`unknown` costs {result.right_answers_lost} right answers", end="")
    print(
        f", and catches {caught} of {devices} other devices ({result.others_caught} recordings)"
        if devices
        else ""
    )
    print(f"Of {result.confident} answers at {CONFIDENT} or more, {result.confident_right} are right")
    labels, f_scores = result.fixed.labels, result.fixed.f_score_by_class
    print_table(
        ["Label \\ answer", *map(str, range(len(labels))), "F"],
        [
            (
                f"{number} {label}",
                *(str(count or ".") for count in counts),
                f"{f_scores[label]:.0%}" if label in f_scores else "",
            )
            for number, (label, counts) in enumerate(zip(labels, result.fixed.confusion, strict=True))
        ],
    )
