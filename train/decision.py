"""Choosing each network's share, and the threshold for `unknown`, from answers for unseen houses."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from ..golden.arith.softmax import LOGIT_FRACTION
from ..golden.branch import BRANCHES
from ..golden.decision import SHARE_FRACTION, Decision
from ..golden.integers import Integers

_SHARES = (4, 8, 12, 16, 24, 32, 48, 64, 80, 96, 128)  # of 128
_RIGHT_ANSWERS_SPENT = 0.02
_LEAST_CHANCE = 0.01  # so that one mislabelled device cannot flatten every answer


def choose_decision(
    logits: Mapping[str, Integers], truth: Integers, weights: NDArray[np.float64]
) -> Decision:
    """The shares under which the truth is likeliest, then a threshold that costs few right answers."""

    def surprise(shares: tuple[int, ...]) -> float:
        joined = sum(share * values for share, values in zip(shares, logits.values(), strict=True))
        chances = log_softmax(joined / 2 ** (SHARE_FRACTION + LOGIT_FRACTION), axis=1)[
            np.arange(len(truth)), truth
        ]
        return float(-weights @ np.logaddexp(chances, np.log(_LEAST_CHANCE)))

    shares = dict(zip(logits, min(product(_SHARES, repeat=len(logits)), key=surprise), strict=True))
    decision = Decision(**{f"{branch}_share": shares.get(branch, 0) for branch in BRANCHES})
    verdict = decision(**logits)
    right = verdict.winners == truth
    if not right.any():
        return decision
    sureness = verdict.probabilities.max(axis=1)[right]
    threshold = np.quantile(sureness, _RIGHT_ANSWERS_SPENT, weights=weights[right], method="inverted_cdf")
    return replace(decision, threshold=int(threshold))
