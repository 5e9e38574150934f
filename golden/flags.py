"""The flags in the header of every packet. Each stage that can meet a problem sets its own."""

from enum import IntFlag


class Flags(IntFlag):
    """Reasons not to trust a result."""

    SHORT_FRAME = 0x01
    LONG_FRAME = 0x02
    CLIPPED = 0x04
    NO_LOAD = 0x08
    NO_MAINS = 0x10
    UNSURE = 0x20
    NO_WEIGHTS = 0x40  # a bus error, or the memory does not hold the model's weights
    NO_CONVERTER = 0x80  # a board's converter is missing or stuck. It is set beside the core, not by it


# The flags that blame the sender, the sensor or the memory. The others are answers.
FAULTS = Flags.SHORT_FRAME | Flags.LONG_FRAME | Flags.CLIPPED | Flags.NO_MAINS | Flags.NO_WEIGHTS
