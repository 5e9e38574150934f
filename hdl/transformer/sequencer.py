"""The program's ROM, and the order of results that every unit follows."""

from dataclasses import asdict, fields
from typing import Any, NamedTuple

from amaranth import Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.instructions import Instruction
from ...golden.plan.transformer.program import Program
from ..stream.ports import Counter, Stream
from .loops import Loop


def instruction_layout(program: Program) -> data.StructLayout:
    """Each field is as wide as this program needs."""
    return data.StructLayout(
        {
            field.name: max(
                1, *(getattr(step.instruction, field.name) for step in program.steps)
            ).bit_length()
            for field in fields(Instruction)
        }
    )


class Sequencer(wiring.Component):
    """Gives the next `instruction`, and a cycle of `start`, 2 cycles after `done`.

    The first follows the last. It needs no start, for it waits on its input.
    """

    instruction: Stream
    start: Signal
    done: Signal

    def __init__(self, program: Program) -> None:
        self._program, self._layout = program, instruction_layout(program)
        self.step = Signal(range(len(program.steps)))  # whose results are under way
        super().__init__({"instruction": Out(self._layout), "start": Out(1), "done": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        words: list[Any] = [
            {name: int(value) for name, value in asdict(step.instruction).items()}
            for step in self._program.steps
        ]
        m.submodules.program = rom = Memory(
            shape=self._layout, depth=len(words), init=words, attrs={"rom_style": "logic"}
        )
        read, fetching = rom.read_port(), Signal()
        m.d.sync += [fetching.eq(self.done), self.start.eq(fetching)]
        m.d.comb += [
            self.step.eq(Counter(m, len(words), self.done, name="step").value),
            read.addr.eq(self.step),
            self.instruction.eq(read.data),
        ]
        return m


class Walk(NamedTuple):
    """Where a result lies. Only the embedding's take a `turn` for each vector."""

    column: Counter
    band: Loop
    turn: Loop
    group: Loop
    tile: Loop

    @staticmethod
    def of(m: Module, instruction: Stream, step: Value, *, grain: int, turns: Value | int = 1) -> "Walk":
        column = Counter(m, grain, step, name="column")
        band = Loop(m, instruction.bands, column.wraps, name="band")
        turn = Loop(m, turns, band.wraps, name="turn")
        group = Loop(m, instruction.groups, turn.wraps, name="group")
        return Walk(column, band, turn, group, Loop(m, instruction.tiles, group.wraps, name="tile"))

    @property
    def grains(self) -> Value:
        """Channels before this one's band. An instruction has several tiles or several bands, never both."""
        return self.tile.index | self.band.index
