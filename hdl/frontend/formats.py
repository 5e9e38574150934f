"""The payloads that pass between the front end's stages, and their widths."""

from typing import Any

from amaranth.lib import data

from ...golden.frontend.routes import CHANNELS, CLAMP_COUNT, ROUTE_FORMATS
from ...golden.frontend.settings import (
    CODE,
    LEVEL,
    MAX_PERIODS,
    POINTS,
    REGISTER_FORMATS,
    SAMPLE,
    TIME_BITS,
    Registers,
)
from ..stream.values import array, shape_of

REGISTERS = data.StructLayout({name: shape_of(each) for name, each in REGISTER_FORMATS.items()})
ROUTE = data.StructLayout({name: shape_of(each) for name, each in ROUTE_FORMATS.items()})
ROUTING = data.StructLayout({"routes": array(ROUTE, CHANNELS), "clamps": CLAMP_COUNT.bits})
POLYPHASE_REGISTERS = data.StructLayout({**REGISTERS.members, "routing": ROUTING})

SLOPE_BITS = CODE.bits + REGISTER_FORMATS["box"].bits  # of the framing filter's magnitude
PERIOD_BITS = REGISTER_FORMATS["longest"].bits  # of a number of samples in a period
COUNT_BITS = PERIOD_BITS + (MAX_PERIODS - 1).bit_length()  # of a number of samples in a window
DURATION_BITS = COUNT_BITS + TIME_BITS
AREA_BITS = SAMPLE.bits + DURATION_BITS
POINT_BITS = (POINTS - 1).bit_length()

CODES = data.StructLayout({"voltage": shape_of(CODE), "current": shape_of(CODE)})
CHANNEL_CODES = array(shape_of(CODE), CHANNELS)  # the polyphase core's input
LEVELS = data.StructLayout({"voltage": shape_of(LEVEL), "current": shape_of(LEVEL)})

# A sample that is not `live` came while the delay lines were filling. Only its flag `last` has any effect.
ALIGNED = data.StructLayout(
    {"voltage": shape_of(SAMPLE), "current": shape_of(SAMPLE), "clipped": 1, "live": 1, "last": 1}
)
CLAMP_SAMPLES = array(shape_of(SAMPLE), CHANNELS)  # each clamp's voltage and current in turn
MIXED = data.StructLayout({"sample": ALIGNED, "clamps": CLAMP_SAMPLES})
# A period's boundary lies between a sample that is marked `boundary` and the one before. The framing filter's
# `magnitude` at those two samples interpolates its exact time.
CROSSING = data.StructLayout({"boundary": 1, "magnitude": SLOPE_BITS})
MARKS = data.StructLayout(
    {
        "period": 1,  # a valid period ends before this sample
        "first": 1,  # that period is the first of its window; ignored without `period`
        "closes": 1,  # that period is the last of its window
        "opens": 1,  # a new window begins with this sample, and any unfinished one is dropped
        "ends": 1,  # a result is due: a window closes, there is no mains, or a recording ends with no result
        "no_mains": 1,  # the watchdog has run out
    }
)
CROSSED = data.StructLayout({"sample": ALIGNED, "crossing": CROSSING})
MARKED = data.StructLayout({"sample": ALIGNED, "crossing": CROSSING, "marks": MARKS})


def packed_registers(registers: Registers) -> int:
    """The bits to put on a port with the layout `REGISTERS`, or `POLYPHASE_REGISTERS`, which begins alike."""
    values: Any = {name: getattr(registers, name) for name in REGISTER_FORMATS}
    if routing := registers.routing:
        values["routing"] = {"routes": [each._asdict() for each in routing.padded], "clamps": routing.clamps}
    return POLYPHASE_REGISTERS.const(values).as_bits()
