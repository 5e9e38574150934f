"""The front end's settings in physical units, and the integer registers that follow from them."""

import math
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from ..arith.logarithm import LOG, LOG_FRACTION
from ..errors import InputError
from ..integers import Format
from .routes import Routing

CODE = Format(16, signed=True)
MIN_RATE, MAX_RATE = 4_000, 50_000
DEFAULT_RATE = 10_000
MAX_PERIODS = 32
MAX_IMAGE_SIZE = 128

SAMPLE_BITS = 2  # fraction bits of an aligned sample, counted in ADC codes
TIME_BITS = 6  # fraction bits of a time, counted in samples
POINTS = 128  # points of a resampled period
LEVEL_BITS = 4  # fraction bits of a resampled level, counted in ADC codes
SAMPLE = Format(CODE.bits + SAMPLE_BITS, signed=True)
LEVEL = Format(CODE.bits + 1 + LEVEL_BITS, signed=True)

_MAINS_HERTZ = (42, 70)  # 45–65 Hz, and room for jitter
_LOST_MAINS_VOLTS = 30
_BOXES_A_SECOND = 330  # a box of about a sixth of a period passes no harmonic much better than the mains
_LEAST_BOX = 3  # the filter writes a sample back two cycles after it reads
_GAINS = (2**-16, 2**2)


def _register(bits: int, meaning: str, *, signed: bool = False, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"format": Format(bits, signed), "meaning": meaning})


@dataclass(frozen=True)
class Registers:
    """The run-time settings of the front end and the meter.

    Each field declares one hardware register, but for `routing`, which only the polyphase core has.
    """

    periods: int = _register(6, "Mains periods that are averaged into one result (a window): 1 to 32")
    box: int = _register(
        8, "Length of each of the zero-crossing filter's two moving sums, in samples: rate / 330, at least 3"
    )
    hysteresis: int = _register(
        24,
        "Level that this filter must exceed before its next zero crossing counts: box × 42.4 V / "
        "volts_per_code",
    )
    shortest: int = _register(11, "Shortest mains period that is accepted, in samples: rate / 70 Hz")
    longest: int = _register(11, "Longest mains period that is accepted, in samples: rate / 42 Hz")
    watchdog: int = _register(
        16, "Samples without a result after which a no-mains packet is sent: (periods + 3) × longest"
    )
    voltage_delay: int = _register(
        8, "Delay of the voltage, in whole samples. It corrects a current sensor that lags"
    )
    current_delay: int = _register(
        8 + TIME_BITS,
        "Delay of the current, in 64ths of a sample. The two delays differ by the sensor's phase error",
    )
    no_load: int = _register(
        32,
        "Real power below which a result is flagged as no load: 128 × watts / (volts_per_code × "
        "amperes_per_code)",
    )
    log_volts: int = _register(
        LOG.bits, "Voltage scale of the readings: 65,536 × log₂(volts_per_code)", signed=True
    )
    log_amperes: int = _register(
        LOG.bits, "Current scale of the readings: 65,536 × log₂(amperes_per_code)", signed=True
    )
    log_pace: int = _register(
        LOG.bits, "Time scale of the frequency reading: 65,536 × log₂(rate × periods)", signed=True
    )
    least_step: int = _register(
        28,
        "Smallest change in power that is an event: watts / (4 × volts_per_code × amperes_per_code). 0 "
        "turns whole-house watching off",
        default=0,
    )
    reading_samples: int = _register(
        19, "Samples in each 6-second reading of the house's mean power: 6 × rate", default=0
    )
    reversed: int = _register(
        1, "1 if the current clamp is fitted backwards, so that consumption reads as negative", default=0
    )
    send_period: int = _register(
        1, "1 if each packet of a watched house ends with its mean period, in 1,032 more bytes", default=0
    )
    orient: int = _register(
        1,
        "1 to negate both channels of a mean period whose voltage begins below zero, so that a plug gives "
        "the same bits either way round. It has no effect while a house is watched",
        default=0,
    )
    routing: Routing | None = None

    def __post_init__(self) -> None:
        if self.routing and not (self.least_step and self.send_period):
            raise InputError("the polyphase core always watches a house, and sends its mean periods")
        if self.box < _LEAST_BOX:
            raise InputError(f"the register box must be at least {_LEAST_BOX}, not {self.box}")
        for name, number_format in REGISTER_FORMATS.items():
            if not number_format.min <= getattr(self, name) <= number_format.max:
                raise InputError(
                    f"these settings need {name} = {getattr(self, name)}, which does not fit its register"
                )

    @property
    def log_scale(self) -> int:
        """65,536 × log₂ of the watts in a code × a code."""
        return self.log_volts + self.log_amperes

    @property
    def lanes(self) -> int:
        """The packets that each window gives."""
        return 1 + (self.routing.clamps if self.routing else 0)

    @property
    def polarity(self) -> int:
        return -1 if self.reversed else 1


REGISTER_FORMATS: dict[str, Format] = {
    each.name: each.metadata["format"] for each in fields(Registers) if each.metadata
}


@dataclass(frozen=True)
class Settings:
    """A model file stores those that it was trained with. All but `image_size` can change at run time."""

    periods: int = 20
    image_size: int = 50
    volts_per_code: float = 2**-6  # ±512 V
    amperes_per_code: float = 2**-8  # ±128 A
    no_load_watts: float = 2.0
    current_lead_s: float = 0.0  # the current sensor's phase error, which the front end cancels
    orient: bool = True  # see the register; off for a model file that was written without it

    def __post_init__(self) -> None:
        for name, low, high in (("periods", 1, MAX_PERIODS), ("image_size", 2, MAX_IMAGE_SIZE)):
            value = getattr(self, name)
            if type(value) is not int or not low <= value <= high:
                raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
        if type(self.orient) is not bool:
            raise InputError(f"orient must be true or false, not {self.orient!r}")
        limits = {"volts_per_code": _GAINS, "amperes_per_code": _GAINS}
        for name, (low, high) in (
            limits | {"no_load_watts": (0, 1000), "current_lead_s": (-0.003, 0.003)}
        ).items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must lie from {low:g} to {high:g}, not {getattr(self, name)!r}")

    def registers(self, rate: float) -> Registers:
        if not MIN_RATE <= round(rate, -2) <= MAX_RATE:
            raise InputError(f"the front end takes {MIN_RATE} to {MAX_RATE} samples a second, not {rate:g}")
        box, longest = round(rate / _BOXES_A_SECOND), round(rate / _MAINS_HERTZ[0])
        lead = round(self.current_lead_s * rate * 2**TIME_BITS)
        voltage_delay = max(-(lead >> TIME_BITS), 0)

        def logarithm(value: float) -> int:
            return round(math.log2(value) * 2**LOG_FRACTION)

        return Registers(
            periods=self.periods,
            box=box,
            hysteresis=round(box * _LOST_MAINS_VOLTS * math.sqrt(2) / self.volts_per_code),
            shortest=round(rate / _MAINS_HERTZ[1]),
            longest=longest,
            watchdog=(self.periods + 3) * longest,
            voltage_delay=voltage_delay,
            current_delay=lead + (voltage_delay << TIME_BITS),
            no_load=max(
                round(self.no_load_watts * POINTS / (self.volts_per_code * self.amperes_per_code)), 1
            ),
            log_volts=logarithm(self.volts_per_code),
            log_amperes=logarithm(self.amperes_per_code),
            log_pace=logarithm(rate * self.periods),
            orient=int(self.orient),
        )
