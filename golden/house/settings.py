"""The settings, number formats and thresholds of whole-house monitoring."""

from dataclasses import dataclass, replace

from ..errors import InputError
from ..frontend.settings import LEVEL_BITS, POINTS, Registers, Settings
from ..integers import Format
from ..transformer.appliances import READING_SECONDS

POWER = Format(30, signed=True)  # mean of volts × amperes, in units of 2^POWER_UNIT_BITS codes × codes
POWER_UNIT_BITS = 2
POWER_SHIFT = 2 * LEVEL_BITS + (POINTS - 1).bit_length() + POWER_UNIT_BITS  # from a sum over the mean period
CONDUCTANCE = Format(24, signed=False)  # the power's magnitude over the mean square of the voltage
CONDUCTANCE_FRACTION = 18
ENERGY = Format(64, signed=False)  # power × time
ENERGY_SHIFT = 12  # low bits that are dropped from each window's power × duration
ELAPSED = Format(26, signed=False)  # the time gathered towards the next 6 s reading
READING_COUNT = Format(24, signed=False)

# A step is reported this many windows after the one in which it began, which holds only a part of it.
MIN_SETTLING_WINDOWS, MAX_SETTLING_WINDOWS = 2, 4
SETTLED_SHIFT = 5  # a step has settled once it changes by no more than 1/32 in a window
RAMP_SHIFT = 3  # it is a ramp while it still grows by over 1/8 in a window
CONDUCTANCE_SHIFT = 8  # it is due to the mains voltage unless the conductance changes by over 1/256
MARGIN_DECAY_SHIFT = 2  # the noise margin loses a quarter in each quiet window


@dataclass(frozen=True)
class Watch:
    """The settings that make the `classifier` core monitor a whole house."""

    step_watts: float = 15.0  # the least change that is an event
    reversed: bool = False  # whether the clamp reads consumption as negative

    def __post_init__(self) -> None:
        if not 1 <= self.step_watts <= 10_000:
            raise InputError(f"the least step must lie from 1 to 10,000 W, not {self.step_watts!r}")

    def registers(self, settings: Settings, rate: float) -> Registers:
        unit = settings.volts_per_code * settings.amperes_per_code * 2**POWER_UNIT_BITS
        return replace(
            settings.registers(rate),
            least_step=max(round(self.step_watts / unit), 1),
            reading_samples=round(READING_SECONDS * rate),
            reversed=int(self.reversed),
            send_period=1,
        )


def registers_for(settings: Settings, rate: float, watch: Watch | None) -> Registers:
    return watch.registers(settings, rate) if watch else settings.registers(rate)
