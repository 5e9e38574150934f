"""Laying a converter's signals on the pins of a Pmod connector."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from amaranth import Shape
from amaranth.lib.wiring import In, Signature

SIGNAL_PINS = ("1", "2", "3", "4", "7", "8", "9", "10")  # the others carry ground and 3.3 V


class PlacedSignal(NamedTuple):
    name: str
    is_input: bool  # of the FPGA. A pull-up on each lets the controller see that the converter is gone
    pins: list[str]


def placed(signals: Signature, pins: Sequence[str]) -> Iterator[PlacedSignal]:
    """`pins` are the names of those that meet `SIGNAL_PINS`. The `signals` take them in order."""
    left = iter(pins)
    for name, member in signals.members.items():
        yield PlacedSignal(name, member.flow is In, list(islice(left, Shape.cast(member.shape).width)))
