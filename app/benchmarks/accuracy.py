"""The arithmetic's errors, and the held-out scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import special

from ...board.driver.answer import Answer
from ...datasets.examples import Example, read_examples
from ...datasets.splits import HeldOut
from ...datasets.waveforms.appliances import ELECTRIC_VEHICLE, OTHER
from ...datasets.waveforms.labelled import read_labelled_set
from ...datasets.waveforms.recording import Recording
from ...datasets.waveforms.stretch import steady_stretch
from ...golden.arith import exponential, softmax
from ...golden.branch import BRANCHES, IMAGE, METER
from ...golden.classifier.classifier import analyse
from ...golden.decision import CONFIDENT
from ...golden.errors import InputError
from ...golden.frontend.settings import CODE, Settings
from ...golden.model import Model
from ...train.recipe import Recipe
from ..evaluation import crossval, evaluate, held_out_answers
from ..scoring.metering import METER_TOLERANCE, meter_errors
from ..scoring.results import Evaluation
from ..support.workers import workers
from ..training import further_examples, train_folds
from .figures import Figure

# The least held-out scores, in per cent, by group and networks.
_SCORE_TARGETS = {
    ("", BRANCHES, "device_accuracy"): 75,
    ("", (IMAGE,), "device_accuracy"): 50,
    ("PLAID 1", (METER,), "macro_f1"): 86,
    ("PLAID 2", (METER,), "macro_f1"): 75,
}
_CONFIDENT_RIGHT, _CONFIDENT_SHARE, _CARS = 90, 30, 7
_SMALL_WATTS = 100
_COARSE_BITS = 12


def meter(data: Path) -> Iterator[Figure]:
    recordings = [item.read() for item in read_labelled_set(data)]
    for bits, target in ((16, 100 * METER_TOLERANCE), (12, None)):
        watts, errors = meter_errors(recordings, bits)
        yield Figure(
            f"Meter at {bits} bits: worst error over 20 W, %",
            100 * errors[watts > 20].max(),
            "computed",
            target,
        )
        yield Figure(
            f"Meter at {bits} bits: within 0.5 % above, W",
            watts[errors > METER_TOLERANCE].max(initial=0),
            "computed",
        )


def arithmetic() -> Iterator[Figure]:
    """The golden exponential's and softmax's worst errors. The RTL gives the same bits."""
    codes = np.arange(exponential.ARGUMENT.min, exponential.ARGUMENT.max + 1)
    mantissa, exponent = exponential.exponential(codes)
    exact = np.exp(codes / 2**exponential.ARGUMENT_FRACTION)
    error = np.abs(np.ldexp(mantissa, exponent - exponential.MANTISSA_FRACTION) / exact - 1).max()
    yield Figure(
        "Exponential, log₂ of the worst relative error", float(np.log2(error)), "computed", at_most=-12
    )

    rng = np.random.default_rng(0)
    shape = (100_000, 11)
    spread = np.exp(rng.uniform(np.log(0.01), np.log(100), (shape[0], 1)))
    values = rng.uniform(-100, 100, spread.shape) + spread * rng.standard_normal(shape)
    logits = softmax.LOGIT.saturate(np.rint(values * 2**softmax.LOGIT_FRACTION).astype(np.int64))
    exact = special.softmax(logits / 2**softmax.LOGIT_FRACTION, axis=1)
    error = np.abs(softmax.softmax(logits) / 2**softmax.PROBABILITY_FRACTION - exact).max()
    yield Figure("Softmax, log₂ of the worst error", float(np.log2(error)), "computed", at_most=-10)


def agreement(data: Path) -> Iterator[Figure]:
    for image_only in (True, False):
        for result in evaluate(data, image_only=image_only):
            yield Figure(
                f"{result.title}: fixed as float, %", 100 * (result.agreement or 0), "computed", at_least=98
            )


def coarse_converter(data: Path, model: Model) -> Iterator[Figure]:
    """How many small loads change class when their samples are rounded to 12 bits of the full scale."""
    settings, step = model.settings, 1 << CODE.bits - _COARSE_BITS

    def answer(recording: Recording) -> Answer | None:
        with suppress(InputError):
            stretch = steady_stretch(recording, settings)
            return Answer.of(analyse(model, stretch.window, stretch.registers).result(), model.classes)

    def rounded(samples: np.ndarray, unit: float) -> np.ndarray:
        return np.rint(samples / (step * unit)) * step * unit

    changed = defaultdict(list)
    for item in read_labelled_set(data):
        recording = item.read()
        if (fine := answer(recording)) and fine.meter["watts"] < _SMALL_WATTS:
            voltage = rounded(recording.voltage, settings.volts_per_code)
            current = rounded(recording.current, settings.amperes_per_code)
            coarse = answer(Recording(voltage, current, recording.rate))
            for kind in ("all", *["those with a class"] * (item.appliance != OTHER)):
                changed[kind].append(not coarse or coarse.appliance != fine.appliance)
    for kind, each in changed.items():
        name = f"Recordings under {_SMALL_WATTS} W whose answer changes at {_COARSE_BITS} bits, {kind}, %"
        yield Figure(name, 100 * float(np.mean(each)), "computed")


def held_out(data: Path, features: Path, more: Path, jobs: int) -> Iterator[Figure]:
    """By the shipped model's recipe and data. `more` holds further recordings, and WHITED's features."""
    also, tables = more / "waveforms", [features, more / "whited.csv"]
    for result in [*crossval(data, also=also, features=tables, jobs=jobs), *crossval(features, jobs=jobs)]:
        yield from _scores(result)
    yield _cars([*read_examples(data, Settings()), *further_examples(also, tables, Settings())], jobs)


def _scores(result: Evaluation) -> Iterator[Figure]:
    title = f"Held out, {result.title}"
    for name in ("device_accuracy", "macro_f1", "paper_f_score"):
        target = _SCORE_TARGETS.get((result.group, result.branches, name))
        yield Figure(f"{title}: {name}, %", 100 * getattr(result.fixed, name), "computed", at_least=target)
        yield Figure(f"{title}: {name} in float, %", 100 * getattr(result.floating, name), "computed")
    yield Figure(f"{title}: fixed as float, %", 100 * (result.agreement or 0), "computed")
    if result.branches != BRANCHES:
        return
    yield Figure(f"{title}: right answers lost to unknown", result.right_answers_lost, "computed")
    yield Figure(f"{title}: other recordings caught", result.others_caught, "computed")
    yield Figure(f"{title}: other devices caught", result.other_devices[0], "computed")
    yield Figure(
        f"{title}: other recordings given a class at {CONFIDENT}", result.confident_others, "computed"
    )
    yield Figure(
        f"{title}: answers at {CONFIDENT} or more that are right, %",
        100 * result.confident_right / max(result.confident, 1),
        "computed",
        at_least=_CONFIDENT_RIGHT,
    )
    yield Figure(
        f"{title}: labelled recordings answered at {CONFIDENT} or more, %",
        100 * (result.confident - result.confident_others) / result.scored,
        "computed",
        at_least=_CONFIDENT_SHARE,
    )


def _cars(examples: Sequence[Example], jobs: int) -> Figure:
    """A car counts if most of its recordings are named right by a model that was trained without it."""
    cars = defaultdict(list)
    for example in examples:
        if example.label.appliance == ELECTRIC_VEHICLE:
            cars[HeldOut(example.label.house, example.label.device)].append(example)
    with workers(jobs, None):
        folds = train_folds(examples, list(cars), Settings(), Recipe())
    answers = (held_out_answers(folds, BRANCHES, {car: own}) for car, own in cars.items())
    named = sum(2 * sum(each.fixed == ELECTRIC_VEHICLE for each in own) > len(own) for own in answers)
    return Figure(f"Held out: cars that are named, of {len(cars)}", named, "computed", at_least=_CARS)
