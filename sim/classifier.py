"""Stimulus for the `classifier` core, and the values and cycles that each of its stages should give."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..golden.arith.logarithm import LOG
from ..golden.arith.softmax import LOGIT, PROBABILITY
from ..golden.branch import METER
from ..golden.classifier.classifier import Analysis, analyse, blank_result, house_result
from ..golden.cnn.network import INPUT, OUTPUT
from ..golden.frontend.framing import boundaries
from ..golden.frontend.mixing import aligned_samples
from ..golden.frontend.settings import CODE, LEVEL, SAMPLE, TIME_BITS, Registers
from ..golden.frontend.windows import Blank, MainsWindow, oriented, windows
from ..golden.house.figures import HouseFigures
from ..golden.house.watcher import Watcher
from ..golden.integers import Format, Integers
from ..golden.meter.formulas import FEATURE
from ..golden.model import Model
from ..golden.plan.classifier.latency import MIXED_LATER
from ..golden.plan.classifier.timing import ALIGNED_DELAY, BOUNDARY_DELAY, branch_plans, classifier_schedule
from ..golden.plan.cnn.plan import Plan
from ..hdl.classifier.core import SAMPLES, Classifier
from ..hdl.frontend.formats import AREA_BITS, packed_registers
from ..hdl.frontend.totals import TOTAL_BITS
from .bench import Words
from .expected import Beats, Run, layer_streams, map_beats, packet_beats

_RUN_SAMPLES = 2**19  # a run takes no further recording beyond this, so that memory stays bounded
_TOTAL = Format(TOTAL_BITS, signed=True)

Expected = Iterator[tuple[str, Beats]]


class Samples(NamedTuple):
    """A recording as ADC codes, and the registers that it is sent with.

    For the polyphase core, `voltage` and `current` are each shaped (sample, CLAMPS).
    """

    voltage: Integers
    current: Integers
    registers: Registers


def input_beats(voltage: Integers, current: Integers, *, last: bool) -> Words:
    """The core's input, as (beat, word). The word after the codes holds the flag `last`."""
    codes = np.c_[voltage, current, np.zeros((len(voltage), 2), np.int64)].astype("<i2")
    codes[-1:, -2] = last
    return codes.view("<u4")


class ClassifierRuns:
    """Turns recordings, given as `Samples`, into simulation runs of the core that `model` and `plan` make.

    Consecutive recordings with the same registers share a run, with no reset between them. With `watching`,
    `latency` is that of the longer packet which a core sends while it monitors a house. With more than
    one of `lanes`, the core is the polyphase one, and `latency` runs to the last lane's packet.
    """

    def __init__(self, model: Model, plan: Plan, *, watching: bool = False, lanes: int = 1) -> None:
        self._model, self._plan, self._timing = model, plan, classifier_schedule(model, plan)
        self._polyphase, delay = lanes > 1, int(self._timing.lane_delays(lanes)[-1])
        self.latency = delay + int(self._timing.house[-1]) + 1 if watching else self._timing.latency

    def core(self) -> Classifier:
        return Classifier(self._model, self._plan, polyphase=self._polyphase)

    def runs(self, inputs: Sequence[Samples]) -> Iterator[Run]:
        first, size = 0, 0
        for stop, samples in enumerate(inputs, 1):
            size += len(samples.voltage)
            if stop == len(inputs) or size >= _RUN_SAMPLES or inputs[stop].registers != samples.registers:
                yield self._run(inputs[first:stop], first)
                first, size = stop, 0

    def _run(self, recordings: Sequence[Samples], first: int) -> Run:
        """One run from a reset. `first` is the number of its first recording among all the inputs."""
        registers = recordings[0].registers
        spacing, start, free, sent = self._timing.sample_spacing(registers), 0, 0, 0
        expected: dict[str, list[Beats]] = defaultdict(list)
        causes, watcher = list[int](), Watcher()
        for item, samples in enumerate(recordings, first):
            results = list(windows(*samples))
            # A very short recording waits, so that its result does not catch up with the one before.
            start = max(start, free - spacing * results[0].last_sample)
            cycles = start + spacing * np.arange(len(samples.voltage))
            free = int(cycles[results[-1].last_sample]) + self._timing.busy_for(registers.lanes)
            found = [*self._sample_taps(item, samples, cycles)]
            for result in results:
                cycle = int(cycles[result.last_sample])
                if isinstance(result, MainsWindow):
                    lanes = (
                        watcher.lanes(result, registers, sent) if registers.least_step else [(result, None)]
                    )
                    found += self._lane_taps(item, lanes, registers, len(causes), cycle)
                else:
                    found += self._blank_taps(item, result, registers, len(causes), cycle)
                causes += [sent + result.last_sample] * registers.lanes
            for name, beats in found:
                expected[name] += [beats] * bool(len(beats.cycles))
            start, sent = int(cycles[-1]) + spacing, sent + len(cycles)
        words = np.concatenate([input_beats(each.voltage, each.current, last=True) for each in recordings])
        earliest = np.concatenate([beats.cycles for beats in expected[SAMPLES]])
        return Run(
            words,
            earliest,
            packed_registers(registers),
            expected,
            len(recordings),
            causes,
            1,
        )

    def _sample_taps(self, item: int, samples: Samples, cycles: Integers) -> Expected:
        """What the stages that see every sample should give, for samples that are sent in these `cycles`."""
        codes = np.c_[samples.voltage, samples.current]
        last = np.arange(len(codes)) == len(codes) - 1
        yield SAMPLES, Beats(item, np.c_[codes, last], CODE, cycles)
        aligned = aligned_samples(*samples)
        cycles = cycles[aligned.skipped :] + MIXED_LATER * self._polyphase
        yield "aligned", Beats(item, np.c_[aligned.voltage, aligned.current], SAMPLE, cycles + ALIGNED_DELAY)
        whole, fraction = np.divmod(-boundaries(aligned.voltage, samples.registers), 1 << TIME_BITS)
        yield (
            "boundaries",
            Beats(item, fraction, Format(TIME_BITS, signed=False), cycles[-whole] + BOUNDARY_DELAY),
        )

    def _blank_taps(
        self, item: int, blank: Blank, registers: Registers, sequence: int, cycle: int
    ) -> Expected:
        for lane, delay in enumerate(self._timing.lane_delays(registers.lanes, blank=True)):
            result = blank_result(self._model, blank, sequence + lane, lane)
            yield OUTPUT, packet_beats(item, result, cycle + delay + self._timing.blank)

    def _lane_taps(
        self,
        item: int,
        lanes: Sequence[tuple[MainsWindow, HouseFigures | None]],
        registers: Registers,
        sequence: int,
        cycle: int,
    ) -> Expected:
        """What the later stages should give, for a window whose last sample is sent in `cycle`."""
        totalled = cycle + MIXED_LATER * self._polyphase + self._timing.cycles["totals"]
        yield "totals", Beats(item, np.array(lanes[0][0].totals, np.int64), _TOTAL, totalled)
        for lane, ((window, house), delay) in enumerate(
            zip(lanes, self._timing.lane_delays(len(lanes)).tolist(), strict=True)
        ):
            analysis = analyse(self._model, window, registers)
            yield from self._window_taps(item, oriented(window, registers), analysis, cycle + delay)
            result = analysis.result(sequence + lane)
            result = house_result(result, window, house, registers, lane) if house else result
            yield (
                OUTPUT,
                packet_beats(item, result, cycle + delay + self._timing.house[: len(result.words())]),
            )

    def _window_taps(self, item: int, window: MainsWindow, analysis: Analysis, cycle: int) -> Expected:
        metered, verdict = analysis.metered, analysis.verdict
        plain = {
            "areas": (window.areas, Format(AREA_BITS, signed=True)),
            "mean_period": (np.c_[window.voltage, window.current], LEVEL),
            "period_sums": (list(metered.sums.values()), _TOTAL),
            "logarithms": (metered.logarithms, LOG),
            "features": (metered.features, FEATURE),
            "readings": (metered.readings.view(np.uint32), Format(32, signed=False)),
            "joined": (verdict.logits[0], LOGIT),
            "softmax": (verdict.probabilities[0], PROBABILITY),
        }
        for name, (values, number_format) in plain.items():
            yield (
                name,
                Beats(item, np.array(values, np.int64), number_format, cycle + self._timing.cycles[name]),
            )
        for branch, plan in branch_plans(self._model, self._plan).items():
            *layers, _ = layer_streams(self._model.branches[branch].network, plan).items()
            for name, (number_format, pixels) in layers:
                if (branch, name) != (METER, INPUT):  # those are the features
                    cycles = cycle + self._timing.cycles[name]
                    yield (
                        name,
                        map_beats(item, analysis.traces[branch][name][0], number_format, cycles, pixels),
                    )
