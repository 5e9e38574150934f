"""Each board's platform, and where the converter, the serial line and the lamps are on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Module, Value
from amaranth.build import Attrs, Pins, Resource, Subsignal
from amaranth.lib import io
from amaranth.lib.wiring import Signature
from amaranth_boards.arty_z7 import ArtyZ720Platform
from amaranth_boards.cora_z7 import CoraZ7_10Platform
from amaranth_boards.ulx3s import ULX3S_85F_Platform

from ...golden.converter import AD1, AD7606
from ...golden.errors import InputError
from ...hdl.bus.spi import AD1_PINS
from ...hdl.bus.standalone import LAMPS
from ..clocks import Clocks
from ..parts import LFE5U_85F, XC7Z010, XC7Z020, Part
from ..pmod import SIGNAL_PINS, placed
from .clocks import ECP5_CLOCKS, XC7_CLOCKS, ecp5_clock, xc7_clock

Platform = Any  # the ports that it hands out have members that a type checker cannot follow


@dataclass(frozen=True)
class Ports:
    converter: Any  # with a member for each of the converter's signals
    tx: io.PortLike
    lamps: list[io.PortLike]  # in the order of LAMPS
    high: list[io.PortLike]  # what the board needs held high


@dataclass(frozen=True)
class StandaloneBoard:
    part: Part
    platform: Callable[[], Platform]
    clock: Callable[[Module, Value, float], None]
    clocks: Clocks
    ports: Callable[[Platform, Signature], Ports]  # for a converter with these signals


def _converter(
    platform: Platform,
    signals: Signature,
    pins: Sequence[str],
    connector: tuple[str, int],
    io_type: Attrs,
    pull_up: Attrs,
) -> Any:
    subsignals = (
        Subsignal(
            name, Pins(" ".join(own), dir="i" if is_input else "o", conn=connector), *[pull_up] * is_input
        )
        for name, is_input, own in placed(signals, pins)
    )
    resource = AD1 if signals == AD1_PINS else AD7606
    platform.add_resources([Resource(resource, 0, *subsignals, io_type)])
    return platform.request(resource, dir="-")


def _leds(platform: Platform) -> list[io.PortLike]:
    return [platform.request("led", number, dir="-") for number in range(LAMPS.size)]


def _zynq(platform: Platform, signals: Signature, lamps: list[io.PortLike]) -> Ports:
    """The board's own serial port belongs to the processor. Pin 2 of JB is where a Pmod UART expects data."""
    io_type = Attrs(IOSTANDARD="LVCMOS33")
    platform.add_resources([Resource("tx", 0, Pins("2", dir="o", conn=("pmod", 1)), io_type)])
    converter = _converter(platform, signals, SIGNAL_PINS, ("pmod", 0), io_type, Attrs(PULLUP="TRUE"))
    return Ports(converter, platform.request("tx", dir="-"), lamps, [])


def _arty(platform: Platform, signals: Signature) -> Ports:
    return _zynq(platform, signals, _leds(platform))


def _cora(platform: Platform, signals: Signature) -> Ports:
    first, second = (platform.request("rgb_led", number, dir="-") for number in range(2))
    return _zynq(platform, signals, [first.g, second.r, second.b, first.r])


def _ulx3s(platform: Platform, signals: Signature) -> Ports:
    """J1 begins with power, ground and GP0, so a Pmod's pins run backwards along it."""
    pins = [f"{number}{row}" for row in "+-" for number in (3, 2, 1, 0)]
    converter = _converter(
        platform, signals, pins, ("gpio", 0), Attrs(IO_TYPE="LVCMOS33"), Attrs(PULLMODE="UP")
    )
    uart, esp32 = (platform.request(name, dir="-") for name in ("uart", "esp32"))
    # With its GPIO0 low, the ESP32 may replace the design with one of its own.
    return Ports(converter, uart.tx, _leds(platform), [esp32.gpio0])


STANDALONE_BOARDS = {
    "arty-z7-20": StandaloneBoard(XC7Z020, ArtyZ720Platform, xc7_clock, XC7_CLOCKS, _arty),
    "cora-z7-10": StandaloneBoard(XC7Z010, CoraZ7_10Platform, xc7_clock, XC7_CLOCKS, _cora),
    "ulx3s-85f": StandaloneBoard(LFE5U_85F, ULX3S_85F_Platform, ecp5_clock, ECP5_CLOCKS, _ulx3s),
}


def standalone_board(name: str) -> StandaloneBoard:
    if name not in STANDALONE_BOARDS:
        raise InputError(f"a standalone build is for one of {', '.join(STANDALONE_BOARDS)}, not {name!r}")
    return STANDALONE_BOARDS[name]
