"""What the block design and the driver agree on."""

from typing import NamedTuple

from ...golden.identity import core_spec

SPAN = 0x1_0000  # bytes that each peripheral is given
DMA_LENGTH_BITS = 26

# Where Vivado itself would put them, on the processor's first general-purpose port.
_FIRST_CORE, _FIRST_DMA = 0x43C0_0000, 0x4040_0000


class Addresses(NamedTuple):
    registers: int
    dma: int


def addresses(core: str) -> Addresses:
    """A core's place is the same whichever others are built with it."""
    offset = (core_spec(core).number - 1) * SPAN
    return Addresses(_FIRST_CORE + offset, _FIRST_DMA + offset)
