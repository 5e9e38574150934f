"""Predicts the cycle on which each value of a window leaves each unit, from the program alone.

Cycle 0 takes the first reading. It assumes one reading a cycle, a sink that is always ready, and streamed
weights that are never late.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...integers import Integers
from ...packets import HEADER, WORD_BYTES
from ...transformer.formats import OPERAND
from ..latency import mac
from ..products import Products
from . import latency
from .instructions import TO_RESIDUALS, TO_WEIGHTS, Finish, Instruction, Unit
from .program import Program


class Times(NamedTuple):
    """The cycles of one program step. Each array has one for each beat."""

    first: int  # the instruction's start
    last: int  # its end
    results: Integers  # of the 18-bit results, or of the packet's words
    finished: Integers  # of the bytes or the residual sums that are made of those


class TransformerSchedule:
    """The cycles of the embedding's stages and of each of the program's `steps`, and the total `latency`."""

    def __init__(self, program: Program) -> None:
        self._program, shape = program, program.network.shape
        self.readings = np.arange(shape.window)
        # Two levels go to a token, and a token takes a cycle for each channel.
        pace, first_level = shape.width // 2, shape.window - 1 + latency.encoder(program.network.encoding)
        self.levels = first_level + pace * np.arange(shape.window)
        first_value = shape.window - 1 + latency.embedding(program.network.encoding, shape.width)
        self.pooled = first_value - latency.PLACE + np.arange(shape.tokens * shape.width)
        self.features = self.pooled - latency.POOL
        self.steps = list(self._steps())
        self.latency = self.interval = self.steps[-1].last + 1

    def _steps(self) -> Iterator[Times]:
        units = {
            Unit.EMBED: self._embed,
            Unit.NORM: self._norm,
            Unit.MULTIPLY: self._multiply,
            Unit.EMIT: self._emit,
        }
        first = resumes = 0
        for instruction in (step.instruction for step in self._program.steps):
            times = units[instruction.unit](
                instruction, max(first, resumes) if instruction.waits_for_norm else first
            )
            yield times
            if instruction.unit == Unit.NORM:
                first, resumes = times.first + latency.HANDOVER, times.last + latency.RESUME
            else:
                first = times.last + latency.HANDOVER

    def _embed(self, _: Instruction, first: int) -> Times:
        return _to_residuals(first, self.pooled + latency.PLACE)

    def _norm(self, instruction: Instruction, first: int) -> Times:
        width = self._program.network.shape.width
        rows = first + latency.BEGIN + np.arange(instruction.groups) * latency.row_spacing(width)
        last_values = rows + width - 1 + latency.RESIDUAL_READ
        results = _consecutive(last_values + latency.normaliser(width) + latency.AFFINE, width)
        operands = results + latency.NARROW
        return Times(first, int(operands[-1]) + latency.OPERAND_WRITE, results, operands)

    def _multiply(self, instruction: Instruction, first: int) -> Times:
        program, finish = self._program, instruction.finish
        scores_per_beat = program.scores_per_beat if finish == Finish.EXPONENTIATE else 1
        results = _consecutive(
            self._sums(instruction, first) + latency.SCALE, program.plan.lanes // scores_per_beat
        )
        if finish in TO_RESIDUALS:
            return _to_residuals(first, results)
        if finish == Finish.EXPONENTIATE:
            row = program.network.shape.tokens // scores_per_beat
            terms = _consecutive(results[row - 1 :: row] + latency.EXPONENTIATE, row)
            return Times(first, int(terms[-1]) + latency.SOFTMAX_RECIPROCAL, results, terms + latency.MERGE)
        operands = results + (latency.LOOK_UP if finish == Finish.LOOK_UP else latency.NARROW) + latency.MERGE
        write = (
            latency.TRANSPOSE + program.plan.vectors - 1 if finish in TO_WEIGHTS else latency.OPERAND_WRITE
        )
        return Times(first, int(operands[-1]) + write, results, operands)

    def _sums(self, instruction: Instruction, first: int) -> Integers:
        """The cycle on which each set of `lanes` sums begins to leave the matrix engine."""
        program = self._program
        in_panel = instruction.groups * instruction.bands * program.tile_size // program.plan.lanes
        index = np.arange(instruction.panels * in_panel)
        claims = (index // in_panel + 1) * instruction.streamed * latency.CLAIM
        last_steps = first + latency.BEGIN + claims + index * instruction.period + instruction.beats - 1
        products = Products(OPERAND, program.tile_size, 0)
        return last_steps + latency.ADDRESS + latency.REGISTERED_READ + mac(products) + latency.UNLOAD

    def _emit(self, _: Instruction, first: int) -> Times:
        network, header = self._program.network, HEADER.size // WORD_BYTES
        # A word is complete with its second read, that of the margin.
        margins = header + 2 * np.arange(network.shape.window * network.appliances) + 1
        words = first + latency.BEGIN + np.append(np.arange(header), margins + latency.ANSWER) + latency.SEND
        return Times(first, int(words[-1]), words, words)


def _to_residuals(first: int, results: Integers) -> Times:
    stored = results + latency.MERGE + latency.ADD_RESIDUAL
    return Times(first, int(stored[-1]), results, stored)


def _consecutive(starts: Integers, count: int) -> Integers:
    """`count` consecutive cycles from each of `starts`."""
    return np.add.outer(starts, np.arange(count)).ravel()
