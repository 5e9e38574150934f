"""The block RAM that Vivado takes for an inferred memory on the 7 series, as AMD's documents describe it.

Vivado rounds the depth up to a power of two (AR 61995). It then sets blocks of that whole depth side by side,
which needs no multiplexer, even where shallower and wider ones would be fewer (UG906, "Optimizing RAMB
Utilization when Memory Depth is not a Power of 2"; UG912, RAM_DECOMP).
"""

from math import ceil

# Depth → width. A BRAM36 has twice the depth at each width, and goes on to 72 bits.
_BRAM18 = {512: 36, 1024: 18, 2048: 9, 4096: 4, 8192: 2, 16384: 1}
_BRAM36 = {2 * depth: width for depth, width in _BRAM18.items()} | {512: 72}


def vivado_bram36(width: int, depth: int) -> float:
    rounded = max(1 << (depth - 1).bit_length(), min(_BRAM36))
    if rounded > max(_BRAM36):
        return width * rounded // max(_BRAM36)
    whole, rest = divmod(width, _BRAM36[rounded])
    return whole + 0.5 if 0 < rest <= _BRAM18.get(rounded, 0) else ceil(width / _BRAM36[rounded])
