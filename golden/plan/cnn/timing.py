"""The cycle on which every beat leaves every stage, worked out from shapes and the plan alone.

An image enters at one beat a cycle from cycle 0, images start at least `interval` cycles apart, and
the sink is always ready. A stage that cannot take each beat as it comes gets a FIFO deep enough never
to fill. So no stage ever holds up the one before, and each one's times follow from its input's.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...cnn.layers import Relu
from ...cnn.network import INPUT, OUTPUT, Network
from ...integers import Integers
from ...packets import PacketType, body_bytes, packet_words
from .geometry import Folding, Sweep, beats
from .plan import Plan, Stage, stages

_FIFO_DELAY = 2
_SCAN_DELAY = 2
_REQUANTISE_DELAY = 6
_EXPONENTIAL_DELAY = 12
_RECIPROCAL_DELAY = 18


@dataclass(frozen=True, eq=False)
class Schedule:
    cycles: dict[str, Integers]  # of each stage's beats, for the first image; the others follow by `interval`
    fifo_depths: dict[str, int]  # before the stages that need one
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

    taken: Integers
    given: Integers
    busy: int  # the least spacing of images


def stage_pass(stage: Stage, arrivals: Integers) -> _Pass:
    """Behind a FIFO, if it cannot take each beat as it comes."""
    work = _pass(stage, arrivals)
    return work if np.array_equal(work.taken, arrivals) else _pass(stage, arrivals + _FIFO_DELAY)


def layer_schedule(network: Network, plan: Plan, arrivals: Integers, *, least_interval: int = 1) -> Schedule:
    """Up to the logits, for an input whose beats come in the cycles `arrivals`."""
    cycles, queued, interval = {INPUT: arrivals}, {}, max(least_interval, int(arrivals[-1] - arrivals[0]) + 1)
    for stage in stages(network, plan)[:-1]:
        work = stage_pass(stage, arrivals)
        if work.taken[0] > arrivals[0]:
            queued[stage.layer.name] = arrivals, work.taken
        arrivals = cycles[stage.layer.name] = work.given
        interval = max(interval, work.busy)
    depths = {name: fifo_depth(written, read, interval) for name, (written, read) in queued.items()}
    return Schedule(cycles, depths, interval)


def schedule(network: Network, plan: Plan) -> Schedule:
    """Of the `cnn` core."""
    image = np.arange(network.source.size**2 // plan.pixels)
    logits = layer_schedule(network, plan, image).last
    # A packet needs the frame's flags, so it also waits for rows that the network does not use.
    done = max(logits + softmax_delay(network.classes, plan), len(image))
    words = packet_words(body_bytes(PacketType.CLASSIFICATION, network.classes))
    layers = layer_schedule(network, plan, image, least_interval=max(done - logits + 1, words))
    ending = {network.layers[-1].name: np.array([done]), OUTPUT: done + 1 + np.arange(words)}
    return replace(layers, cycles=layers.cycles | ending)


def _pass(stage: Stage, arrivals: Integers) -> _Pass:
    if isinstance(stage.layer, Relu):
        return _Pass(arrivals, arrivals + 1, 1)
    if stage.pixels == stage.arriving:
        return _work(stage, arrivals)
    # A register holds each wide beat until the last of its parts has been taken.
    rows = arrivals.reshape(stage.source.size, -1)
    origin = np.arange(beats(stage.source.size, stage.pixels)) * stage.pixels // stage.arriving
    work = _work(stage, rows[:, origin].ravel() + 1)
    last_parts = np.searchsorted(origin, np.arange(rows.shape[1]), side="right") - 1
    freed = work.taken.reshape(len(rows), -1)[:, last_parts].ravel()
    return work._replace(taken=np.maximum(arrivals, np.append(0, freed[:-1])))


def _work(stage: Stage, arrivals: Integers) -> _Pass:
    if stage.sweep and stage.folding:
        scan = stage.folding.unroll.scan
        windows = (_scan if scan else _sweep)(stage.sweep, arrivals, stage.folding.cycles)
        return windows._replace(given=windows.given + _linear_delay(stage.folding))
    if stage.sweep:
        windows = _sweep(stage.sweep, arrivals, 1)
        levels = 0 if stage.sweep.tiles else (stage.sweep.kernel**2 - 1).bit_length()
        return windows._replace(given=windows.given + levels)
    assert stage.folding
    cycles = stage.folding.cycles
    starts = _in_turn(arrivals, np.full(len(arrivals), cycles))
    busy = int(starts[-1] + cycles - starts[0])
    return _Pass(starts + cycles - 1, starts[-1:] + _linear_delay(stage.folding), busy)


def _sweep(sweep: Sweep, arrivals: Integers, window_cycles: int) -> _Pass:
    """`given` is the first cycle of each beat of windows, which then stays for `window_cycles`."""
    ready = np.zeros((sweep.size, sweep.row_steps), np.int64)
    ready[:, : sweep.row_beats] = arrivals.reshape(sweep.size, -1)
    emits = np.zeros(ready.shape, np.bool_)
    emits[np.ix_(sweep.emitting_rows, sweep.emitting_steps)] = True
    lasting = np.where(emits, window_cycles, 1).ravel()
    steps = _in_turn(ready.ravel(), lasting).reshape(ready.shape)
    busy = int(steps[-1, -1] + lasting[-1] - steps[0, 0])
    return _Pass(steps[:, : sweep.row_beats].ravel(), steps[emits] + 1, busy)


def _scan(sweep: Sweep, arrivals: Integers, window_cycles: int) -> _Pass:
    arrivals = _in_turn(arrivals, np.ones_like(arrivals))
    corners = arrivals.reshape(sweep.size, -1)[np.ix_(sweep.emitting_rows, sweep.emitting_rows)].ravel()
    starts = _in_turn(corners + _SCAN_DELAY, np.full(len(corners), window_cycles))
    return _Pass(arrivals, starts, int(max(starts[-1] + window_cycles, arrivals[-1] + 2) - arrivals[0]))


def _in_turn(ready: Integers, lasting: Integers) -> Integers:
    """When each job starts, if it waits until it is ready and the one before is done."""
    work_before = np.cumsum(lasting) - lasting
    return work_before + np.maximum.accumulate(ready - work_before)


def _linear_delay(folding: Folding) -> int:
    """From a vector's first cycle to the pixel that it completes."""
    return folding.cycles + folding.products.delay + 1 + folding.scaling_turns + _REQUANTISE_DELAY + 1


def softmax_delay(classes: int, plan: Plan) -> int:
    """Three passes over the classes: the peak, the exponentials and their sum, and the products."""
    # Three values go round a folded exponential together, for 15 cycles.
    exponentials = 12 * ((classes - 1) // 3) + 16 if plan.folded_exponential else _EXPONENTIAL_DELAY
    return 3 * classes + exponentials + _RECIPROCAL_DELAY + 8


def fifo_depth(written: Integers, read: Integers, interval: int) -> int:
    """One more than the most beats that a write finds ahead of it, in an endless run of images."""
    overlapping = np.arange(int(read[-1] - written[0]) // interval + 1)[:, None] * interval
    written, read = (written + overlapping).ravel(), (read + overlapping).ravel()
    # A beat moves on into the output register, which is not counted, when the one before it is read.
    moved = np.maximum(written + 1, np.append(0, read[:-1]))
    return int(np.max(np.arange(len(written)) - np.searchsorted(moved, written))) + 2
