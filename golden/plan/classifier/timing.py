"""The cycle of every beat in the `classifier` core, counted from the sample that causes it.

Samples come at least `sample_spacing` apart and the sink is always ready, so one result is out before the
next window ends, and no stage ever holds up a sample.
"""

from dataclasses import dataclass

import numpy as np

from ...branch import IMAGE, METER
from ...cnn.network import INPUT, OUTPUT
from ...errors import InputError
from ...frontend.image import MAX_DRAWN_SIZE, STEP_BITS
from ...frontend.settings import CODE, LEVEL, POINTS, TIME_BITS, Registers
from ...integers import Integers
from ...meter.formulas import FEATURES, MOMENTS, QUANTITIES, READINGS
from ...meter.harmonics import NAMES
from ...model import Model
from ...packets import PacketType, body_bytes, packet_words
from ..cnn.plan import Plan, serial_plan
from ..cnn.timing import Schedule, layer_schedule, softmax_delay

ALIGNED_DELAY = 6
_MARKED_DELAY = ALIGNED_DELAY + 6
BOUNDARY_DELAY = _MARKED_DELAY + TIME_BITS + 1
_AREAS_DELAY = _MARKED_DELAY + 14
_LAST_WEIGHED = _AREAS_DELAY + POINTS + 29 + (2 * POINTS - 1) * (LEVEL.bits + 2)
_LAST_LEVEL = _LAST_WEIGHED + 58 + 2 * POINTS
_LAST_POINT = _LAST_LEVEL + 4 + POINTS  # of the mean period
_PERIOD_CYCLES = 2 * (POINTS + 1) + 14  # for which a period occupies the resampler
_BOUNDARY_CYCLES = TIME_BITS + 2
_STEEPEST = 2 << CODE.bits  # step of the framing filter
_PRODUCT_CYCLES = 36
_LOGARITHM_CYCLES = 67


@dataclass(frozen=True, eq=False)
class ClassifierSchedule:
    cycles: dict[str, Integers]  # of each stage's beats for a window
    blank: Integers  # of the words of a packet with no window
    house: Integers  # of the words of a window's packet, while a house is watched
    networks: dict[str, Schedule]

    @property
    def latency(self) -> int:
        """From a window's last sample to its packet's last word, both counted."""
        return int(self.cycles[OUTPUT][-1]) + 1

    @property
    def busy(self) -> int:
        """The fewest cycles from one window's end to the next one's."""
        return max(int(self.house[-1]) + 1, *(network.interval for network in self.networks.values()))

    def sample_spacing(self, registers: Registers) -> int:
        """Cycles, for which even the closest boundaries and the shortest periods leave time enough."""
        # Between two boundaries the filter swings through its hysteresis four times.
        closest = max(4 * registers.hysteresis // _STEEPEST - 1, 2)
        jobs = {
            _BOUNDARY_CYCLES: closest,
            _PERIOD_CYCLES: registers.shortest,
            self.busy: registers.periods * registers.shortest,
        }
        return max(-(-cycles // samples) for cycles, samples in jobs.items())


def branch_plans(model: Model, plan: Plan) -> dict[str, Plan]:
    """The meter's network needs one multiplier a layer: it works while the image is drawn and classified."""
    plans = {IMAGE: plan}
    if METER in model.branches:
        plans[METER] = serial_plan(model.branches[METER].network)
    return plans


def image_cycles(size: int, pixels: int) -> Integers:
    """The canvas gives one pixel a cycle, however many make a beat."""
    last_dot = _LAST_POINT + 35 + (POINTS << STEP_BITS)
    return last_dot + 4 + pixels * np.arange(1, size**2 // pixels + 1)


def classifier_schedule(model: Model, plan: Plan) -> ClassifierSchedule:
    size, classes = model.settings.image_size, len(model.classes)
    if size > MAX_DRAWN_SIZE:
        raise InputError(
            f"the classifier core draws images of up to {MAX_DRAWN_SIZE} pixels a side, not {size}"
        )
    areas = _AREAS_DELAY + np.delete(np.arange(2 * (POINTS + 1)), [0, POINTS + 1])
    mean_period = _LAST_POINT + np.arange(1 - POINTS, 1)
    cycles = {"totals": np.array([_MARKED_DELAY + 3]), "areas": areas, "mean_period": mean_period}
    cycles[INPUT] = image_cycles(size, plan.pixels)
    cycles |= _meter(_LAST_POINT)

    inputs = {IMAGE: cycles[INPUT], METER: cycles["features"]}
    networks = {
        name: layer_schedule(model.branches[name].network, unrolled, inputs[name])
        for name, unrolled in branch_plans(model, plan).items()
    }
    for network in networks.values():
        cycles |= {name: times for name, times in network.cycles.items() if name != INPUT}
    joined = max(network.last for network in networks.values()) + classes + 5
    done = np.maximum(joined + softmax_delay(classes, plan), cycles["readings"])
    words = np.arange(packet_words(body_bytes(PacketType.MEASUREMENT, classes)))
    cycles |= {"joined": np.array([joined]), "readings": done, "softmax": done, OUTPUT: done + 1 + words}
    house = done + 1 + np.arange(packet_words(body_bytes(PacketType.HOUSE, classes)))
    return ClassifierSchedule(cycles, _MARKED_DELAY + 2 + words, house, networks)


def _meter(last_point: int) -> dict[str, Integers]:
    sums = last_point + 7 + POINTS * np.arange(1, len(NAMES) + 1)
    # The multiplier starts a moment once the logarithm has taken the one before.
    start, free, logarithms = int(sums[-1]) + 4, 0, []
    for terms in MOMENTS.values():
        taken = max(start + len(terms) * _PRODUCT_CYCLES, free)
        start, free = taken + 1, taken + _LOGARITHM_CYCLES
        logarithms.append(free + 2)
    forms = [QUANTITIES[feature.quantity] for feature in FEATURES] + list(READINGS.values())
    gathered = logarithms[-1] + 11 + np.cumsum([len(form.halves) for form in forms])
    features, readings = gathered[[len(FEATURES) - 1]], gathered[-1:]
    return {
        "period_sums": sums,
        "logarithms": np.array(logarithms),
        "features": features,
        "readings": readings,
    }
