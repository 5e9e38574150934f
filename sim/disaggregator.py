"""The stimulus for the `disaggregator` core, and the values and cycles expected at each of its taps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..golden.cnn.network import OUTPUT
from ..golden.flags import Flags
from ..golden.integers import Format, Integers
from ..golden.packets import Disaggregation
from ..golden.plan.transformer.instructions import Finish, Unit
from ..golden.plan.transformer.program import Program, ProgramStep
from ..golden.plan.transformer.timing import TransformerSchedule
from ..golden.transformer.formats import LEVEL, OPERAND, READING, WIDE
from ..golden.transformer.graph import ANSWERS, READINGS
from ..golden.transformer.parameters import burst_bytes, weight_image
from ..hdl.transformer.core import Disaggregator
from .bench import SimulatedCore
from .expected import FRAMED_WORD, Beats, Run, framed
from .memory import WithMemory

_RUN_BEATS = 2**22  # compared after one run; more windows take more runs, so that memory stays bounded


class _Tapped(NamedTuple):
    """The cycles on which a node's values pass its tap, and which values they are. All windows share them."""

    format: Format
    cycles: Integers
    indices: Integers | None


class DisaggregatorRuns:
    """Runs on windows of readings. Streamed weights come from a simulated memory, 30 cycles away."""

    def __init__(self, program: Program) -> None:
        self._program, self._timing = program, TransformerSchedule(program)
        self.latency = self._timing.latency

    def core(self) -> SimulatedCore:
        core, network = Disaggregator(self._program), self._program.network
        if self._program.plan.streamed:
            return WithMemory(core, weight_image(network), burst_bytes=burst_bytes(network))
        return core

    def runs(self, inputs: Sequence[Integers] | Integers) -> Iterator[Run]:
        count = max(_RUN_BEATS // sum(len(stream.cycles) for stream in self._streams.values()), 2)
        for first in range(0, len(inputs), count):
            yield self._run(np.array(inputs[first : first + count]), first)

    def _run(self, windows: Integers, first: int) -> Run:
        expected: dict[str, list[Beats]] = defaultdict(list)
        starts = np.arange(len(windows)) * self._timing.interval
        for number, (window, start) in enumerate(zip(windows, starts, strict=True)):
            trace, item = self._program.network.trace(window), first + number
            for name, (number_format, cycles, indices) in self._streams.items():
                expected[name].append(Beats(item, trace[name], number_format, start + cycles, indices))
            words = framed(Disaggregation(number, Flags(0), trace[ANSWERS]).words())
            expected[OUTPUT].append(Beats(item, words, FRAMED_WORD, start + self._timing.steps[-1].results))
        beats = windows % 2**READING.bits
        beats[:, -1] |= 1 << READING.bits
        length = windows.shape[1]
        causes = list(range(0, windows.size, length))
        earliest = np.repeat(starts, length)
        return Run(
            beats.astype(np.uint32).reshape(-1, 1), earliest, 0, dict(expected), len(windows), causes, length
        )

    @cached_property
    def _streams(self) -> dict[str, _Tapped]:
        timing, shape = self._timing, self._program.network.shape
        features = np.arange(shape.window * shape.width).reshape(shape.tokens, 2, -1).swapaxes(1, 2)
        streams = {
            READINGS: _Tapped(READING, timing.readings, None),
            "levels": _Tapped(LEVEL, timing.levels, None),
            "features": _Tapped(WIDE, timing.features, features.reshape(-1, 2)),
            "pooled": _Tapped(Format(WIDE.bits, signed=False), timing.pooled, None),
            "placed": _Tapped(WIDE, timing.steps[0].results, None),
        }
        parts: dict[str, list[_Tapped]] = defaultdict(list)
        for step, times in zip(self._program.steps, timing.steps, strict=True):
            if step.instruction.unit in (Unit.EMBED, Unit.EMIT):
                continue
            indices, adds = self._indices(step), step.instruction.finish == Finish.ADD
            parts[step.result].append(_Tapped(WIDE, times.results, indices))
            if step.finished:
                parts[step.finished].append(_Tapped(WIDE if adds else OPERAND, times.finished, indices))
        for name, own in parts.items():
            formats, cycles, indices = zip(*own, strict=True)
            streams[name] = _Tapped(formats[0], np.concatenate(cycles), np.concatenate(indices))
        return streams

    def _indices(self, step: ProgramStep) -> Integers:
        """For each element of each beat, its index among the node's values, or −1 if it is only padding."""
        program, instruction = self._program, step.instruction
        vectors, columns = program.plan.vectors, instruction.bands * program.tile_size
        panel, group, column, vector = np.ogrid[
            : instruction.panels, : instruction.groups, :columns, :vectors
        ]
        row = (step.groups.start + group) * vectors + vector
        channel = step.first_channel + panel * columns + column
        rows, channels = self._sizes[step.result]
        if step.result == "outputs":
            row, channel = 2 * row - 1 + channel // program.output_stride, channel % program.output_stride
        real = (row >= 0) & (row < rows) & (channel < channels)
        scores_per_beat = program.scores_per_beat if instruction.finish == Finish.EXPONENTIATE else 1
        return np.where(real, row * channels + channel, -1).reshape(-1, scores_per_beat * vectors)

    @cached_property
    def _sizes(self) -> dict[str, tuple[int, int]]:
        network = self._program.network
        trace = network.trace(np.zeros(network.shape.window, np.int64))
        return {name: (len(values), values[0].size) for name, values in trace.items()}
