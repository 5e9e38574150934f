"""Comparing the beats that the RTL gave with the golden model's, and finding the first that differs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .bench import Observed
from .expected import Beats, unpack


@dataclass(frozen=True)
class Mismatch:
    stage: str
    input: int  # which image or recording
    index: tuple[int, ...]  # row, column and channel in a map; the word in a packet
    cycle: int
    problem: str

    def __str__(self) -> str:
        return (
            f"stage {self.stage}, input {self.input}, index {self.index}, cycle {self.cycle}: {self.problem}"
        )


class Comparison(NamedTuple):
    values: int  # that were compared
    mismatches: int  # wrong values, and beats that are early, late, missing or unasked for
    first: Mismatch | None


def compare(stage: str, expected: Sequence[Beats], observed: Observed, *, timed: bool) -> Comparison:
    values, mismatches, first, start = 0, 0, None, 0
    for beats in expected:
        stop = start + len(beats.cycles)
        result = _compare(
            stage, beats, Observed(observed.cycles[start:stop], observed.words[start:stop]), timed
        )
        values, mismatches, first, start = (
            values + result.values,
            mismatches + result.mismatches,
            first or result.first,
            stop,
        )
    if extra := observed.cycles[start:].tolist():
        first = first or Mismatch(
            stage, expected[-1].item if expected else 0, (), extra[0], "a beat came after the last one"
        )
    return Comparison(values, mismatches + len(extra), first)


def _compare(stage: str, expected: Beats, observed: Observed, timed: bool) -> Comparison:
    places, count = expected.places, len(observed.cycles)
    meant, values = places[:count] >= 0, expected.values.ravel()[places[:count]]
    seen = unpack(observed.words, expected.format, places.shape[1])
    wrong = (seen != values) & meant
    mistimed = (observed.cycles != expected.cycles[:count]) & timed
    mismatches = int(wrong.sum() + mistimed.sum()) + len(places) - count
    if not mismatches:
        return Comparison(int(meant.sum()), 0, None)

    beat, place = int(np.argmax(np.append(wrong.any(axis=1) | mistimed, True))), 0
    if beat == count:
        problem = "the beat never came"
    elif wrong[beat].any():
        place = int(np.argmax(wrong[beat]))
        problem = f"the RTL gave {seen[beat, place]}, the golden model {values[beat, place]}"
    else:
        problem = f"the timing model predicted cycle {expected.cycles[beat]}"
    cycle = int(observed.cycles[beat] if beat < count else expected.cycles[beat])
    index = tuple(map(int, np.unravel_index(max(places[beat, place], 0), expected.values.shape)))
    return Comparison(int(meant.sum()), mismatches, Mismatch(stage, expected.item, index, cycle, problem))
