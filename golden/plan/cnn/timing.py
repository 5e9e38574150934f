"""The cycle on which every beat leaves every stage, worked out from shapes and the plan alone.

An image enters at one beat a cycle from cycle 0, images start at least `interval` cycles apart, and
the sink is always ready. A stage that cannot take each beat as it comes gets a queue deep enough never
to fill. So no stage ever holds up the one before, and each one's times follow from its input's.

Those depths also hold for a source that pauses, so long as no two beats come closer together than they do
here. Each time below is a maximum of earlier times plus constants. So no beat is delayed by more than the
latest beat that it waits for, and no queue ever holds more than it does without the pauses.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...cnn.layers import Relu
from ...cnn.network import INPUT, OUTPUT, Network
from ...integers import Integers
from ...packets import PacketType, body_bytes, packet_words
from .. import latency
from .geometry import Pacing, Sweep
from .plan import Plan, PlannedLayer, stages


@dataclass(frozen=True, eq=False)
class Schedule:
    cycles: dict[str, Integers]  # of each stage's beats, for the first image; the others follow by `interval`
    queue_depths: dict[str, int]  # before the stages that need one
    interval: int

    @property
    def last(self) -> int:
        """The cycle of the last stage's last beat."""
        return int([*self.cycles.values()][-1][-1])

    @property
    def latency(self) -> int:
        """From the first beat in to the last beat out, both counted."""
        return self.last + 1


class _Pass(NamedTuple):
    """One image's way through one stage."""

    given: Integers
    busy: int  # the least spacing of images
    popped: Integers | None = None  # when each beat leaves the stage's queue, if it needs one


def layer_schedule(network: Network, plan: Plan, arrivals: Integers, *, least_interval: int = 1) -> Schedule:
    """Up to the logits, for an input whose beats come in the cycles `arrivals`."""
    cycles, queued, interval = {INPUT: arrivals}, {}, max(least_interval, int(arrivals[-1] - arrivals[0]) + 1)
    for stage in stages(network, plan)[:-1]:
        work = stage_pass(stage, arrivals)
        if work.popped is not None:
            queued[stage.layer.name] = arrivals, work.popped
        arrivals = cycles[stage.layer.name] = work.given
        interval = max(interval, work.busy)
    depths = {name: queue_depth(written, popped, interval) for name, (written, popped) in queued.items()}
    return Schedule(cycles, depths, interval)


def schedule(network: Network, plan: Plan) -> Schedule:
    """Of the `cnn` core."""
    image = np.arange(network.source.size**2 // plan.pixels)
    logits = layer_schedule(network, plan, image + latency.ADMIT_IMAGE).last
    probabilities = logits + latency.softmax(network.classes, folded=plan.folded_exponential)
    # A packet needs the frame's flags, so it also waits for rows that the network does not use.
    complete = max(probabilities + latency.CREDIT, int(image[-1]) + latency.ADMIT_IMAGE + latency.BUFFER)
    words = packet_words(body_bytes(PacketType.CLASSIFICATION, network.classes))
    # The softmax holds its result until the packet has been made of it.
    layers = layer_schedule(
        network, plan, image + latency.ADMIT_IMAGE, least_interval=complete + words - logits
    )
    ending = {
        network.layers[-1].name: np.array([probabilities]),
        OUTPUT: complete + latency.PACKETISE + np.arange(words),
    }
    return replace(layers, cycles=layers.cycles | {INPUT: image} | ending)


def stage_pass(stage: PlannedLayer, arrivals: Integers) -> _Pass:
    if isinstance(stage.layer, Relu):
        return _Pass(arrivals + latency.RELU, 1)
    pacing, sweep, folding = stage.pacing, stage.sweep, stage.folding
    windows = _paced(pacing, arrivals)
    if sweep and not folding:
        delay = latency.TILE_POOL if sweep.tiles else latency.max_pool(sweep.kernel)
        return windows._replace(given=windows.given + delay)
    assert folding
    if sweep and stage.scans:
        vectors = _scan(sweep, windows.given, folding.cycles)._replace(popped=windows.popped)
    else:
        vectors = windows._replace(given=windows.given + latency.WINDOW)
    return vectors._replace(given=vectors.given[folding.vectors - 1 :: folding.vectors] + folding.latency)


def _paced(pacing: Pacing, arrivals: Integers) -> _Pass:
    """`given` has the steps that complete windows, as they reach the stage."""
    sweep = pacing.sweep
    ready = np.zeros((sweep.size, sweep.row_steps), np.int64)
    ready[:, : sweep.row_beats] = arrivals.reshape(sweep.size, -1)[
        :, np.arange(sweep.row_beats) // pacing.parts
    ]
    emits = np.zeros(ready.shape, np.bool_)
    emits[np.ix_(sweep.emitting_rows, sweep.emitting_steps)] = True
    lasting = np.where(emits, pacing.window_cycles, 1).ravel()
    steps = _in_turn(ready.ravel(), lasting).reshape(ready.shape)
    busy = int(steps[-1, -1] + lasting[-1] - steps[0, 0])
    if pacing.parts == 1 and np.array_equal(steps.ravel(), arrivals):
        return _Pass(steps[emits], busy)
    steps += latency.CREDIT
    return _Pass(steps[emits] + latency.pace(pacing.parts), busy, steps[:, pacing.beat_ends].ravel())


def _scan(sweep: Sweep, arrivals: Integers, window_cycles: int) -> _Pass:
    """`given` is the first cycle of each window. The next map may come once the last has been read."""
    corners = arrivals.reshape(sweep.size, -1)[np.ix_(sweep.emitting_rows, sweep.emitting_rows)].ravel()
    starts = _in_turn(corners + latency.SCAN, np.full(len(corners), window_cycles))
    return _Pass(starts, int(max(starts[-1] + window_cycles - latency.RAM, arrivals[-1] + 1) - arrivals[0]))


def _in_turn(ready: Integers, lasting: Integers) -> Integers:
    """When each job starts, if it waits until it is ready and the one before is done."""
    work_before = np.cumsum(lasting) - lasting
    return work_before + np.maximum.accumulate(ready - work_before)


def queue_depth(written: Integers, popped: Integers, interval: int) -> int:
    """The most beats that a queue holds in an endless run of images, the one being written included."""
    overlapping = np.arange(int(popped[-1] - written[0]) // interval + 1)[:, None] * interval
    written, popped = (written + overlapping).ravel(), (popped + overlapping).ravel()
    return int(np.max(np.arange(len(written)) - np.searchsorted(popped, written))) + 1
