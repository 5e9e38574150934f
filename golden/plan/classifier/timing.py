"""The cycle of every beat in the `classifier` core, counted from the sample that causes it.

Samples come at least `sample_spacing` apart and the sink is always ready, so one result is out before the
next window ends, and no stage ever holds up a sample.
"""

from dataclasses import dataclass

import numpy as np

from ...branch import IMAGE, METER
from ...cnn.network import INPUT, OUTPUT
from ...errors import InputError
from ...frontend.image import MAX_DRAWN_SIZE
from ...frontend.settings import CODE, POINTS, Registers
from ...integers import Integers
from ...meter.formulas import FEATURES, MOMENTS, QUANTITIES, READINGS
from ...meter.harmonics import NAMES
from ...model import Model
from ...packets import PacketType, body_bytes, packet_words
from ..cnn.plan import Plan, serial_plan
from ..cnn.timing import Schedule, layer_schedule
from ..latency import GATHER, decision, joined_logits
from . import latency

ALIGNED_DELAY = latency.ALIGN
BOUNDARY_DELAY = latency.ADMITTED + latency.BOUNDARY

_BEATS = np.delete(np.arange(latency.EDGES + POINTS), POINTS)  # of both channels, with the gap between them
_AREAS = latency.ADMITTED + latency.RESAMPLE + _BEATS
_LEVELS = _AREAS[POINTS - 1] + latency.LEVELS + latency.LEVEL_PACE * _BEATS
_WATCHED = _LEVELS[-1] + latency.WATCH + latency.WATCHER_PACE * np.arange(POINTS)
MEAN_PERIOD_CYCLES = _WATCHED[-1] + latency.POLARISE + np.arange(POINTS)
_STEEPEST = 2 << CODE.bits  # the largest change of the framing filter from one sample to the next


@dataclass(frozen=True, eq=False)
class ClassifierSchedule:
    """Cycles are counted from the one in which the core takes the sample that ends the result."""

    cycles: dict[str, Integers]  # of each stage's beats for a window
    blank: Integers  # of the words of a packet with no window
    house: Integers  # of the words of a window's longest packet: a house's, with its mean period
    networks: dict[str, Schedule]
    drain: (
        int  # cycles to wait after a packet, for a network that still works on rows that a later layer drops
    )

    @property
    def latency(self) -> int:
        """From a window's last sample to its packet's last word, both counted."""
        return int(self.cycles[OUTPUT][-1]) + 1

    @property
    def busy(self) -> int:
        """The fewest cycles from one window's end to the next one's at which no sample has to wait."""
        return int(self.house[-1]) + 1 + self.drain

    def lane_delays(self, lanes: int, *, blank: bool = False) -> Integers:
        """By how much the beats of each lane are later than those above, which are for a single-phase core.

        On the polyphase core, a lane begins when the packet of the one before is in the output FIFO.
        """
        if lanes == 1:
            return np.zeros(1, np.int64)
        if blank:
            first, begins, packet = latency.MIXED_LATER, latency.ADMITTED + latency.BLANK, self.blank
        else:
            begins, packet = _AREAS[0] - latency.REPLAY_LANE, self.house
            first = latency.MIXED_LATER + latency.CLAMP_SWEEPS + _AREAS[-1] - begins
        done = packet[-1] - latency.PACKETISE + latency.REGISTER + self.drain
        return first + (done + latency.NEXT_LANE - begins) * np.arange(lanes)

    def busy_for(self, lanes: int) -> int:
        return int(self.lane_delays(lanes)[-1]) + self.busy

    def packet_words(self, *, watching: bool) -> int:
        """The length of the longest packet."""
        return len(self.house if watching else self.blank)

    def sample_spacing(self, registers: Registers) -> int:
        """The cycles between samples at which none waits, however close the boundaries and periods are."""
        # Between two boundaries the filter swings through its hysteresis four times.
        closest = max(4 * registers.hysteresis // _STEEPEST - 1, 2)
        jobs = (
            (latency.BOUNDARY_PACE, closest),
            (latency.PERIOD_PACE + latency.CLAMP_SWEEPS * bool(registers.routing), registers.shortest),
            (self.busy_for(registers.lanes), registers.periods * registers.shortest),
            (latency.MIX_PACE if registers.routing else 1, 1),
        )
        return max(-(-cycles // samples) for cycles, samples in jobs)


def branch_plans(model: Model, plan: Plan) -> dict[str, Plan]:
    """The meter's network needs one multiplier a layer: it works while the image is drawn and classified."""
    plans = {IMAGE: plan}
    if METER in model.branches:
        plans[METER] = serial_plan(model.branches[METER].network)
    return plans


def image_cycles(size: int, pixels: int) -> Integers:
    """The cycle of each image beat. The canvas gives one pixel a cycle, however many make a beat."""
    second_corner = MEAN_PERIOD_CYCLES[-1] + latency.SCALE + latency.SIDE_PACE
    last_dot = second_corner + latency.TRACE + POINTS * latency.SIDE_PACE - 1
    return last_dot + latency.CANVAS + np.arange(pixels - 1, size**2, pixels) + GATHER


def classifier_schedule(model: Model, plan: Plan) -> ClassifierSchedule:
    size, classes = model.settings.image_size, len(model.classes)
    if size > MAX_DRAWN_SIZE:
        raise InputError(
            f"the classifier core draws images of up to {MAX_DRAWN_SIZE} pixels a side, not {size}"
        )
    cycles = {
        "totals": np.array([latency.ADMITTED + latency.TOTALS]),
        "areas": _AREAS,
        "mean_period": MEAN_PERIOD_CYCLES,
        INPUT: image_cycles(size, plan.pixels),
        **meter_cycles(int(MEAN_PERIOD_CYCLES[-1])),
    }
    inputs = {IMAGE: cycles[INPUT], METER: cycles["features"]}
    networks = {
        name: layer_schedule(model.branches[name].network, unrolled, inputs[name])
        for name, unrolled in branch_plans(model, plan).items()
    }
    for network in networks.values():
        cycles |= {name: times for name, times in network.cycles.items() if name != INPUT}
    logits = np.array([max(network.last for network in networks.values())])
    cycles["joined"] = logits + joined_logits(classes)
    cycles["softmax"] = logits + decision(classes, folded=plan.folded_exponential)

    complete = int(max(cycles["softmax"][0], cycles["readings"][0]))
    brief, whole = (
        latency.COLLECT + latency.PACKETISE + np.arange(packet_words(body_bytes(kind, classes, period=True)))
        for kind in (PacketType.MEASUREMENT, PacketType.HOUSE)
    )
    # The next window's last sample is admitted after this result is complete, however early it comes.
    drain = max(0, *(network.interval - (complete - latency.ADMITTED) for network in networks.values()))
    blank = latency.ADMITTED + latency.BLANK + brief
    return ClassifierSchedule(cycles | {OUTPUT: complete + brief}, blank, complete + whole, networks, drain)


def meter_cycles(last_point: int) -> dict[str, Integers]:
    """The cycles of each stage, for a mean period whose last point comes in the cycle `last_point`."""
    passes = last_point + latency.PERIOD_SUMS + POINTS * np.arange(len(NAMES) - 1)
    sums = np.append(passes, passes[-1] + 1)  # the peak needs no pass

    last_factors = np.cumsum([2 * len(terms) for terms in MOMENTS.values()]) - 1
    moments = sums[-1] + latency.SCRIPT + latency.FACTOR_PACE * last_factors + latency.MOMENT
    logarithms = moments + latency.logarithm(latency.MOMENT_BITS) + latency.KEEP_LARGER

    formulas = [QUANTITIES[feature.quantity] for feature in FEATURES] + list(READINGS.values())
    last_terms = np.cumsum([len(formula.halves) for formula in formulas]) - 1
    ends = logarithms[-1] + latency.SCRIPT + latency.TERM_PACE * last_terms
    return {
        "period_sums": sums,
        "logarithms": logarithms,
        "features": ends[[len(FEATURES) - 1]] + latency.FEATURE + GATHER,
        "readings": ends[-1:] + latency.READING + GATHER,
    }
