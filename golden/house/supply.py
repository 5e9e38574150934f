"""A house's supply and its sensors, and the polyphase core's registers that follow from them."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..errors import InputError
from ..frontend.routes import CHANNELS, CLAMPS, MAX_POLYPHASE_RATE, WEIGHT_FRACTION, Route, Routing
from ..frontend.settings import MIN_RATE, Registers, Settings
from .settings import Watch, registers_for

SINGLE, SPLIT_PHASE, THREE_PHASE = "single", "split-phase", "three-phase"
USUAL_LAGS = {SINGLE: (0,), SPLIT_PHASE: (0, 180), THREE_PHASE: (0, 120, 240)}
LAG_STEP = 60  # degrees; every supply's phases lie a multiple of this apart
SOLAR = "solar"
USUAL_HERTZ, MAINS_HERTZ = 50.0, (45, 65)

_LAYOUT = struct.Struct("<BB3B3B")
SUPPLY_BYTES = _LAYOUT.size
_MOST_LEAD_S = 0.003
_HEADROOM = 257 / 256  # the weights make up for the interpolation's droop, so they add up to a little more


@dataclass(frozen=True)
class Supply:
    """How a house is fed, and where its sensors are. Phases are numbered from 1.

    Lane 0 is the house's consumption, lanes 1 and on are the grid's phases, and the panels' lane is the last.
    """

    lags: tuple[int, ...] = USUAL_LAGS[SINGLE]  # degrees by which each phase's voltage lags the first's
    own_voltages: bool = False  # whether each phase has a voltage sensor; else the first's stands for all
    solar: tuple[int, ...] = ()  # the phases that panels feed, in equal parts. Their clamp is on the first

    def __post_init__(self) -> None:
        if (
            len(self.lags) not in (1, 2, 3)
            or self.lags[0]
            or not set(self.lags) <= {*range(0, 360, LAG_STEP)}
        ):
            raise InputError(
                f"a supply has up to three phases, whose lags are 0 and then multiples of {LAG_STEP} "
                f"degrees, unlike {self.lags}"
            )
        if len(set(self.solar)) < len(self.solar) or not set(self.solar) <= set(self.phases):
            raise InputError(
                f"the panels feed some of the phases {', '.join(map(str, self.phases))}, each named once, "
                f"unlike {', '.join(map(str, self.solar))}"
            )

    @staticmethod
    def named(name: str, *, own_voltages: bool = False, solar: tuple[int, ...] = ()) -> "Supply":
        if not (lags := USUAL_LAGS.get(name)):
            raise InputError(f"the supply is one of {', '.join(USUAL_LAGS)}, not {name!r}")
        return Supply(lags, own_voltages and len(lags) > 1, solar)

    @property
    def name(self) -> str:
        return list(USUAL_LAGS)[len(self.lags) - 1]

    @property
    def phases(self) -> range:
        """Their numbers, which are also those of their lanes."""
        return range(1, len(self.lags) + 1)

    @property
    def lanes(self) -> int:
        return 1 + len(self.lags) + bool(self.solar)

    @property
    def channels(self) -> dict[str, int]:
        """The converter's channel, from 0, for each sensor's name."""
        voltages = {f"voltage{phase}": phase - 1 for phase in self.phases if self.own_voltages or phase == 1}
        currents = {f"current{phase}": CLAMPS + phase - 1 for phase in self.phases}
        return voltages | currents | ({SOLAR: CHANNELS - 1} if self.solar else {})

    def packed(self) -> bytes:
        lags = [lag // LAG_STEP for lag in self.lags]
        return _LAYOUT.pack(len(lags), self.own_voltages, *(*lags, 0, 0)[:3], *(*self.solar, 0, 0, 0)[:3])

    @staticmethod
    def unpacked(data: bytes) -> "Supply":
        phases, own_voltages, *rest = _LAYOUT.unpack(data)
        lags = tuple(LAG_STEP * lag for lag in rest[:3][:phases])
        return Supply(lags, bool(own_voltages), tuple(filter(None, rest[3:])))


@dataclass(frozen=True)
class Sensor:
    per_code: float  # volts or amperes at the mains in one code; negative if it is fitted the wrong way round
    lead_s: float = 0.0  # its phase error, which the core cancels

    def __post_init__(self) -> None:
        if not (math.isfinite(self.per_code) and self.per_code):
            raise InputError(f"a sensor's volts or amperes in a code cannot be {self.per_code!r}")
        if not abs(self.lead_s) <= _MOST_LEAD_S:
            raise InputError(f"a sensor's lead is at most {_MOST_LEAD_S:g} s either way, not {self.lead_s!r}")


class _LaneSignal(NamedTuple):
    """A channel, and what brings it into step with phase 1."""

    source: int
    per_code: float
    delay_s: float


@dataclass(frozen=True, eq=False)
class Installation:
    """A supply with its calibration: one of `sensors` for each name in `supply.channels`."""

    supply: Supply
    sensors: Mapping[str, Sensor]
    hertz: float = USUAL_HERTZ  # the mains' usual frequency, which turns the phases' angles into delays

    def __post_init__(self) -> None:
        if self.sensors.keys() != self.supply.channels.keys():
            raise InputError(f"this supply has the sensors {', '.join(self.supply.channels)}")
        if not MAINS_HERTZ[0] <= self.hertz <= MAINS_HERTZ[1]:
            raise InputError(
                f"the mains' frequency lies from {MAINS_HERTZ[0]} to {MAINS_HERTZ[1]} Hz, not {self.hertz!r}"
            )

    @staticmethod
    def alike(supply: Supply, settings: Settings, hertz: float = USUAL_HERTZ) -> "Installation":
        """Every voltage sensor, and every clamp, has the calibration in `settings`."""
        voltage, clamp = (
            Sensor(settings.volts_per_code),
            Sensor(settings.amperes_per_code, settings.current_lead_s),
        )
        sensors = {name: voltage if channel < CLAMPS else clamp for name, channel in supply.channels.items()}
        return Installation(supply, sensors, hertz)

    def registers(self, settings: Settings, rate: float, watch: Watch | None = None) -> Registers:
        """The calibration in `settings` is not used. `watch.reversed` turns the grid's clamps round.

        The lanes share one unit of voltage and one of current, at which not even their sum can overflow.
        """
        if not MIN_RATE <= round(rate, -2) <= MAX_POLYPHASE_RATE:
            raise InputError(
                f"the polyphase core takes {MIN_RATE} to {MAX_POLYPHASE_RATE} samples a second, not {rate:g}"
            )
        watch = watch or Watch()
        signals = self._signals(-1 if watch.reversed else 1)
        units = (
            _HEADROOM * max(abs(each.per_code) for each in signals[::2]),
            _HEADROOM * sum(abs(each.per_code) for each in signals[1::2]),
        )
        earliest = min(each.delay_s for each in signals)
        routes = (
            _route(source, per_code / units[n % 2], (delay_s - earliest) * rate, self.hertz / rate)
            for n, (source, per_code, delay_s) in enumerate(signals)
        )
        scaled = replace(settings, volts_per_code=units[0], amperes_per_code=units[1], current_lead_s=0.0)
        return replace(watch.registers(scaled, rate), reversed=0, routing=Routing(tuple(routes)))

    def _signals(self, polarity: int) -> list[_LaneSignal]:
        """Each clamp's voltage and current."""
        supply, signals = self.supply, []
        clamps = [(f"current{phase}", phase, polarity) for phase in supply.phases]
        for clamp, phase, factor in clamps + [(SOLAR, each, len(supply.solar)) for each in supply.solar[:1]]:
            measured = phase if supply.own_voltages else 1
            signals += [self._in_step(f"voltage{measured}", measured, 1), self._in_step(clamp, phase, factor)]
        return signals

    def _in_step(self, name: str, phase: int, factor: int) -> _LaneSignal:
        """Negating gives half a period, so no delay is over a third of one."""
        sensor, lag = self.sensors[name], self.supply.lags[phase - 1]
        degrees = -lag % 180
        sign = -1 if (lag + degrees) % 360 else 1
        delay_s = sensor.lead_s + degrees / 360 / self.hertz
        return _LaneSignal(self.supply.channels[name], sign * factor * sensor.per_code, delay_s)


def core_registers(
    settings: Settings, rate: float, watch: Watch | None, installation: Installation | None
) -> Registers:
    """An `installation` is for the polyphase core, which always watches a house."""
    if installation:
        return installation.registers(settings, rate, watch)
    return registers_for(settings, rate, watch)


def _route(source: int, gain: float, samples: float, periods_a_sample: float) -> Route:
    """With these weights, a sine at the mains' frequency has exactly that gain and delay."""
    whole, part = divmod(samples, 1)
    turn = 2 * math.pi * periods_a_sample
    weights = (gain * math.sin(share * turn) / math.sin(turn) for share in (1 - part, part))
    return Route(source, int(whole), *(round(weight * 2**WEIGHT_FRACTION) for weight in weights))
