"""Choosing each network's share, and the threshold for `unknown`, from answers for unseen houses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ..golden.arith.softmax import LOGIT_FRACTION
from ..golden.branch import BRANCHES
from ..golden.decision import CONFIDENT, SHARE_FRACTION, Decision
from ..golden.integers import Integers

_SHARES = (4, 8, 12, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160)  # of 128
_SCALES = np.geomspace(1.25, 0.25, 65)  # of both shares, from the boldest down
_CONFIDENT_RIGHT = 0.93  # more than CONFIDENT, as a margin for houses unlike any that were held out
_RIGHT_ANSWERS_SPENT = 0.02
_LEAST_CHANCE = 0.01  # so that one mislabelled device cannot flatten every answer


def choose_decision(
    logits: Mapping[str, Integers], truth: Integers, weights: NDArray[np.float64]
) -> Decision:
    """Weighs the networks against each other, calibrates the probabilities, and sets the threshold.

    The shares' ratio is that under which the true class is likeliest. Their scale is the largest at which
    confident answers are seldom wrong. A `truth` one past the last class is a device of no class, for which
    every answer is wrong. The threshold costs few right answers.
    """

    def chances(shares: Sequence[int]) -> NDArray[np.float64]:
        joined = sum(share * values for share, values in zip(shares, logits.values(), strict=True))
        return softmax(joined / 2 ** (SHARE_FRACTION + LOGIT_FRACTION), axis=1)

    def surprise(shares: Sequence[int]) -> float:
        of_truth = np.pad(chances(shares), ((0, 0), (0, 1)))[np.arange(len(truth)), truth]
        return float(-weights @ np.log(of_truth + _LEAST_CHANCE))

    def is_calibrated(shares: Sequence[int]) -> bool:
        given = chances(shares)
        confident = weights * (given.max(axis=1) >= CONFIDENT)
        return confident @ (given.argmax(axis=1) == truth) >= _CONFIDENT_RIGHT * confident.sum()

    likeliest = np.array(min(product(_SHARES, repeat=len(logits)), key=surprise))
    scaled = [np.rint(scale * likeliest).astype(int).tolist() for scale in _SCALES]
    shares = dict(zip(logits, next(filter(is_calibrated, scaled), scaled[-1]), strict=True))
    decision = Decision(**{f"{branch}_share": shares.get(branch, 0) for branch in BRANCHES})
    verdict = decision(**logits)
    right = verdict.winners == truth
    if not right.any():
        return decision
    sureness = verdict.probabilities.max(axis=1)[right]
    threshold = np.quantile(sureness, _RIGHT_ANSWERS_SPENT, weights=weights[right], method="inverted_cdf")
    return replace(decision, threshold=int(threshold))
