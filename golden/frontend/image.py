"""Draws one period as a V-I image: a thin line on a finer canvas, which is then shrunk, as in the paper.

A dot is one bit of that canvas, and a pixel covers DOTS × DOTS of them.
"""

import numpy as np

from ..integers import Format, Integers

PIXEL = Format(8, signed=False)
MAX_DRAWN_SIZE = 64  # of an image that the hardware draws
DOTS = 4  # along one side of a pixel
STEP_BITS = 5  # each segment is drawn in 2^STEP_BITS steps, so drawing takes a fixed time
INK = 51  # what each dot adds to its pixel; a line across a pixel sets four to seven dots


def scale(levels: Integers, dots: int) -> Integers:
    """Spreads `levels` over 0 … `dots` − 1, with STEP_BITS fraction bits."""
    low = levels.min()
    return (levels - low) * (dots << STEP_BITS) // (levels.max() - low + 1)


def trace(positions: Integers) -> Integers:
    """The dots on the closed polygon through `positions`, along one axis."""
    change = np.roll(positions, -1) - positions
    steps = (positions[:, None] << STEP_BITS) + change[:, None] * np.arange(1 << STEP_BITS)
    return steps.ravel() >> 2 * STEP_BITS


def shrink(columns: Integers, rows: Integers, size: int) -> Integers:
    """The image of `size` pixels a side in which these dots are set. A dot that is set twice counts once."""
    canvas = np.zeros((size * DOTS, size * DOTS), np.bool_)
    canvas[rows, columns] = True
    rows, columns = np.nonzero(canvas)
    dots = np.bincount(rows // DOTS * size + columns // DOTS, minlength=size * size)
    return PIXEL.saturate(dots.reshape(size, size) * INK)


def draw(voltage: Integers, current: Integers, size: int) -> Integers:
    """The V-I image of one period. Voltage rises to the right and current upwards; each fills its axis."""
    return shrink(trace(scale(voltage, size * DOTS)), trace(scale(-current, size * DOTS)), size)
