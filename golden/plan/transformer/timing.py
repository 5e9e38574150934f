"""The cycle on which each value of a window leaves each unit, from the program alone.

Cycle 0 takes the first reading. Readings come one a cycle, the sink is always ready, and weights are in time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...integers import Integers
from ...transformer.formats import INVERSE, OPERAND, ROOT_BITS, WIDE, length_bits
from ...transformer.graph import ROOT
from ..products import Products
from .instructions import Finish, Instruction, Unit
from .program import Program

_HANDOVER = 3  # from an instruction's end to the next one's first step
_READ = 3  # from a step to its operands, weights or residuals
_ROW = 2  # from a row's last value to its first again, beside a statistic that takes no time of its own
_CONVOLVE, _POOL, _PLACE = 13, 3 + WIDE.bits, 6
_SCALE, _AFFINE = 8, 6
_JOIN = 1  # where several units' streams meet
_FINISH = {Finish.BOTH: 1, Finish.NARROW: 1, Finish.LOOK_UP: 2, Finish.EXPONENTIATE: _ROW + 4}
_WRITE_OPERAND, _WRITE_RESIDUAL, _RESTACK, _EMIT = 1, 5, 5, 5


class Times(NamedTuple):
    """Of one step. Each array has a cycle for each beat."""

    first: int  # its first step
    last: int
    results: Integers
    residuals: Integers
    operands: Integers


class Schedule:
    def __init__(self, program: Program) -> None:
        self._program, shape = program, program.network.shape
        self.readings = np.arange(shape.window)
        first_level = shape.window - 1 + _ROW + 1 + ROOT_BITS * (program.network.encoding == ROOT)
        # Four levels make the first token's taps, and each token ends in a cycle for two more.
        tokens = first_level + 4 + np.arange(shape.tokens) * (shape.width + 1)
        self.levels = np.append(first_level + np.arange(4), _then(tokens + shape.width - 1, 2))[
            : shape.window
        ]
        self.features = _then(tokens, shape.width) + _CONVOLVE
        self.pooled = self.features + _POOL
        self.steps = list(self._steps())
        self.latency = self.interval = self.steps[-1].last + 1

    def _steps(self) -> Iterator[Times]:
        first, none = 0, np.empty(0, np.int64)
        for instruction in (step.instruction for step in self._program.steps):
            if instruction.unit == Unit.RESTACK:
                times = Times(first, first + self._restackings(instruction) - 1 + _RESTACK, none, none, none)
            elif instruction.unit == Unit.EMIT:
                network = self._program.network
                words = first + 1 + 2 * np.arange(network.shape.window * network.appliances) + _EMIT
                times = Times(first, int(words[-1]), np.append([first, first + 1], words), none, none)
            else:
                times = self._finished(instruction, first, self._results(instruction, first) + _JOIN)
            yield times
            first = times.last + _HANDOVER

    def _restackings(self, instruction: Instruction) -> int:
        program, shape = self._program, self._program.network.shape
        return (
            shape.tokens
            * shape.head_width
            // (program.plan.lanes if instruction.transposed else program.grain)
        )

    def _results(self, instruction: Instruction, first: int) -> Integers:
        program, width = self._program, self._program.network.shape.width
        if instruction.unit == Unit.EMBED:
            return self.pooled + _PLACE
        if instruction.unit == Unit.NORM:
            read = first + (np.arange(1, instruction.groups + 1) * width - 1) * instruction.period + _READ
            centred = read + _ROW + 1 + 2 + width - 1
            inverse = 2 + length_bits(width) + 1 + INVERSE.bits + 1
            return _then(centred + _ROW + inverse + 3 + _AFFINE, width)
        lanes = program.plan.lanes
        sums = instruction.tiles * instruction.groups * instruction.bands * program.grain // lanes
        last_beats = first + np.arange(sums) * instruction.period + instruction.beats - 1
        return _then(last_beats + _READ + Products(OPERAND, program.grain, 0).delay + 2 + _SCALE, lanes)

    def _finished(self, instruction: Instruction, first: int, results: Integers) -> Times:
        finish, residuals, operands = instruction.finish, results[:0], results[:0]
        if finish <= Finish.BOTH:
            residuals = results + _WRITE_RESIDUAL
        if finish == Finish.EXPONENTIATE:
            row = self._program.network.shape.tokens
            operands = _then(results[row - 1 :: row], row) + _FINISH[finish] + _JOIN
        elif finish >= Finish.BOTH:
            operands = results + _FINISH[finish] + _JOIN
        last = residuals[-1] if len(residuals) else operands[-1] + _WRITE_OPERAND
        return Times(first, int(last), results, residuals, operands)


def _then(starts: Integers, count: int) -> Integers:
    """`count` cycles in a row from each start."""
    return np.add.outer(starts, np.arange(count)).ravel()
