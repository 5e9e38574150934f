"""The polyphase core's first stage: it calibrates and delays each channel, and adds up the currents.

The delays bring every phase's voltage into step with the first. The sum of the currents is then what a
single-phase house with the same loads would draw, so the later stages need not know about phases.
"""

import numpy as np

from ..integers import Integers
from .alignment import Aligned, align, at_a_rail
from .routes import WEIGHT_FRACTION, Routing
from .settings import SAMPLE, SAMPLE_BITS, Registers


def mix(voltage: Integers, current: Integers, routing: Routing) -> Aligned:
    """Takes codes shaped (sample, CLAMPS). Weights that let a sample overflow make it wrap."""
    channels = np.concatenate([voltage, current], axis=1).T
    skipped = routing.skipped
    count = max(len(voltage) - skipped, 0)
    signals, clipped = np.empty((len(routing.routes), count), np.int64), np.zeros(count, bool)
    for signal, (source, delay, newer, older) in zip(signals, routing.routes, strict=True):
        taps = np.ascontiguousarray(channels[source, skipped - delay - 1 :][: count + 1], np.int64)
        signal[:] = _wrapped(newer * taps[1:] + older * taps[:-1] >> WEIGHT_FRACTION - SAMPLE_BITS)
        clipped |= at_a_rail(taps[1:])
    clamps = signals.reshape(routing.clamps, 2, count)
    return Aligned(clamps[0, 0], _wrapped(clamps[:, 1].sum(axis=0)), clipped, skipped, clamps)


def aligned_samples(voltage: Integers, current: Integers, registers: Registers) -> Aligned:
    """By the first stage of whichever core the `registers` are for."""
    if registers.routing:
        return mix(voltage, current, registers.routing)
    return align(voltage, current, registers)


def _wrapped(values: Integers) -> Integers:
    return (values - SAMPLE.min & (1 << SAMPLE.bits) - 1) + SAMPLE.min
