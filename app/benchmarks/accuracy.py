"""The arithmetic's errors, and the held-out scores."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import special

from ...datasets.waveforms.labelled import read_labelled_set
from ...golden.arith import exponential, softmax
from ...golden.branch import BRANCHES, IMAGE, METER
from ..evaluation import crossval, evaluate
from ..scoring.metering import METER_TOLERANCE, meter_errors
from .figures import Figure

# The least held-out scores, in per cent, by group and networks.
_SCORE_TARGETS = {
    ("", BRANCHES, "device_accuracy"): 70,
    ("", (IMAGE,), "device_accuracy"): 50,
    ("PLAID 1", (METER,), "macro_f1"): 85,
    ("PLAID 2", (METER,), "macro_f1"): 75,
}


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


def held_out(data: Path, features: Path, jobs: int) -> Iterator[Figure]:
    for result in [*crossval(data, features=features, jobs=jobs), *crossval(features, jobs=jobs)]:
        title = f"Held out, {result.title}"
        for name in ("device_accuracy", "macro_f1", "paper_f_score"):
            target = _SCORE_TARGETS.get((result.group, result.branches, name))
            yield Figure(
                f"{title}: {name}, %", 100 * getattr(result.fixed, name), "computed", at_least=target
            )
            yield Figure(f"{title}: {name} in float, %", 100 * getattr(result.floating, name), "computed")
        yield Figure(f"{title}: fixed as float, %", 100 * (result.agreement or 0), "computed")
        yield Figure(f"{title}: right answers lost to unknown", result.right_answers_lost, "computed")
        if result.other_devices[1]:
            yield Figure(f"{title}: other recordings caught", result.others_caught, "computed")
            yield Figure(f"{title}: other devices caught", result.other_devices[0], "computed")
