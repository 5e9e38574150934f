"""A polyphase core's packets: gathering those of one window, and reading each lane's own figures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from ...golden.house.supply import Supply
from ...golden.meter.formulas import READINGS
from ...golden.packets import Result
from ...golden.seal import Frame
from ..devices.signature import Signature

SEQUENCE_WRAP = 2**32

_VOLTS = list(READINGS).index("volts")
_POWER_WEIGHT = 0.02  # a lane's change in power also holds its voltage's doing, so it only breaks ties

WindowFrames = tuple[Frame | None, ...]  # by lane; None where one was lost


def lane_count(supply: Supply | None) -> int:
    return supply.lanes if supply else 1


def window_frames(frames: Iterable[Frame]) -> Iterator[WindowFrames]:
    """Gives a window's frames as soon as its last lane has come, or else when another window's does."""
    held: dict[int, Frame] = {}

    def release() -> WindowFrames:
        lanes = lane_count(next(iter(held.values())).speaker.supply)
        return tuple(held.pop(lane, None) for lane in range(lanes))

    for frame in frames:
        lane, lanes = frame.result.lane, lane_count(frame.speaker.supply)
        if held and not _comes_later_in_window(frame, held[max(held)]):
            yield release()
        if lane < lanes:
            held[lane] = frame
        if lane == lanes - 1:
            yield release()
    if held:
        yield release()


def _comes_later_in_window(frame: Frame, earlier: Frame) -> bool:
    apart = (frame.result.sequence - earlier.result.sequence) % SEQUENCE_WRAP
    return frame.speaker == earlier.speaker and 0 < apart == frame.result.lane - earlier.result.lane


def lane_volts(result: Result) -> float:
    """The meter's readings are lane 0's, so another lane's rms voltage comes from its mean period."""
    if result.lane and result.house and result.period is not None:
        voltage = result.waveforms()[0]
        return math.sqrt(voltage @ voltage / len(voltage))
    return result.readings[_VOLTS] if result.readings else 0.0


def lane_watts(result: Result) -> float:
    return result.house.watts(result.house.power) if result.house else 0.0


def signature_of(result: Result, watts: float) -> Signature:
    """Of the step at an event, and else of the lane. Older bitstreams send no period, and so no shape."""
    if result.period is not None and result.period[0].any():
        return Signature.of(*result.waveforms(), negative=watts < 0)
    return Signature.of_resistor(max(lane_volts(result), 1), watts)


def clamp_steps(packets: Sequence[Result | None], before: Sequence[Result]) -> list[Signature]:
    """Each clamp's part of a step, from an event's packets. One of those may be missing.

    The core makes each part positive. Their signs are those with which they add up to lane 0's, and agree
    with each lane's change in power since the window `before`, which may be empty.
    """
    heard = {lane: each for lane, each in enumerate(packets) if each}
    waves = np.array([each.waveforms() for each in heard.values()])
    changes = {lane: lane_watts(each) - lane_watts(before[lane]) for lane, each in heard.items() if before}
    if whole := heard.get(0):
        assert whole.house
        changes[0] = whole.house.watts(whole.house.step)
    signs = np.array(list(product((1, -1), repeat=len(heard))))
    watts = signs * np.mean(waves[:, 0] * waves[:, 1], axis=1)
    misfit = sum(
        (np.abs(watts[:, at] - changes[lane]) for at, lane in enumerate(heard) if lane in changes),
        np.zeros(len(signs)),
    )
    leftover = signs * [1 if lane else -1 for lane in heard] @ waves[:, 1]  # the clamps' sum less lane 0
    if len(heard) == len(packets):
        misfit = _POWER_WEIGHT * misfit + leftover.std(axis=1) * waves[0, 0].std()
    best = int(misfit.argmin())
    signed = {lane: (v, sign * i) for lane, (v, i), sign in zip(heard, waves, signs[best], strict=True)}
    found = (signed.get(lane, (waves[0, 0], -leftover[best])) for lane in range(1, len(packets)))
    return [Signature.signed(v, i) if v.any() else Signature.of_resistor(1, 0) for v, i in found]
