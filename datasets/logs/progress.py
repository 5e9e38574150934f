"""Telling a caller how far reading has got."""

from collections.abc import Callable, Sequence
from itertools import accumulate

Progress = Callable[[float], None] | None  # is given the fraction read


def shares(progress: Progress, sizes: Sequence[int]) -> list[Progress]:
    """One callback for each of several parts that are read in turn."""

    def share(done: int, size: int) -> Progress:
        def report(fraction: float) -> None:
            if progress:
                progress((done + fraction * size) / max(sum(sizes), 1))

        return report

    return list(map(share, accumulate(sizes, initial=0), sizes))
