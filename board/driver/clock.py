"""The fabric's clock on a Zynq, as the .hwh file beside a bitstream describes it."""

import re
from pathlib import Path

DEFAULT_MHZ = 100
# FCLK0 is the IO PLL over two whole divisors. PYNQ sets the divisors that the .hwh file gives, and leaves the
# PLL as the boot image started it: at this frequency, from which Ethernet takes its 125 MHz.
IO_PLL_MHZ = 1000


def timed_mhz(handoff: Path) -> float:
    """The clock for which Vivado timed the design."""
    return _parameter(handoff, "PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ") or DEFAULT_MHZ


def programmed_mhz(handoff: Path) -> float | None:
    """The clock that PYNQ makes of the file's divisors, if it has them."""
    first, second = (_parameter(handoff, f"PCW_FCLK0_PERIPHERAL_DIVISOR{number}") for number in range(2))
    return IO_PLL_MHZ / (first * second) if first and second else None


def _parameter(handoff: Path, name: str) -> float | None:
    found = re.search(rf'NAME="{name}" VALUE="(\d+(?:\.\d+)?)"', handoff.read_text("utf-8", errors="replace"))
    return float(found[1]) if found else None
