"""A UART receiver that decodes a simulated serial line from the times of its edges."""

import numpy as np
from numpy.typing import NDArray

_MIDDLES = np.arange(10) + 0.5  # of the start bit, eight data bits and the stop bit


def receive(edges: NDArray[np.floating]) -> tuple[bytes, NDArray[np.float64]]:
    """Returns the bytes, and the time at which each began. One with a framing error is left out.

    `edges` are the times, in bits, at which a line that begins high changes.
    """
    received, starts, free = bytearray(), [], -np.inf
    for fall in edges[::2]:
        if fall > free:
            start, *data, stop = np.searchsorted(edges, fall + _MIDDLES) % 2 == 0
            free = fall + _MIDDLES[-1]
            if stop and not start:
                received += np.packbits(data, bitorder="little").tobytes()
                starts.append(fall)
    return bytes(received), np.array(starts)
