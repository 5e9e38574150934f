"""Telling a caller how far reading has got."""

from collections.abc import Callable, Sequence
from itertools import accumulate

Progress = Callable[[float], None] | None  # is given the fraction read


def shares(progress: Progress, sizes: Sequence[int]) -> list[Progress]:
    """One callback for each of several parts that are read in turn."""
    if progress is None:
        return [None] * len(sizes)
    total = max(sum(sizes), 1)
    return [
        lambda fraction, done=done, size=size: progress((done + fraction * size) / total)
        for done, size in zip(accumulate(sizes, initial=0), sizes, strict=False)
    ]
