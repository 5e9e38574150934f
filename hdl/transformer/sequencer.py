"""The program's ROM, and the starting of its instructions."""

from dataclasses import asdict, fields

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.plan.transformer.instructions import Instruction, Unit
from ...golden.plan.transformer.program import Program
from ..stream.counter import Counter
from ..stream.ports import AlwaysReadyStream, always_ready
from ..stream.values import signal_of
from .rom import read_rom


def instruction_layout(program: Program) -> data.StructLayout:
    """Each field is as wide as this program needs."""
    instructions = [step.instruction for step in program.steps]
    return data.StructLayout(
        {
            field.name: max(1, *(getattr(each, field.name) for each in instructions)).bit_length()
            for field in fields(Instruction)
        }
    )


def instructions(program: Program) -> stream.Signature:
    """`valid` starts an instruction. Its fields come at least as early, and stay until it has ended."""
    return always_ready(instruction_layout(program))


class Sequencer(wiring.Component):
    """Starts the instructions of `program` in order, and the first again after the last.

    `instruction` carries them all, while `multiply` and `emit` start only those for one unit. Each runs
    until `done`, except that a LayerNorm moves to a register of its own, `norm`, and lets the next one start.
    An instruction that `waits` is held back until that LayerNorm's `norm_done`.

    Latency: `latency.HANDOVER` from `done` to the next start, and `latency.RESUME` from `norm_done`.
    """

    instruction: AlwaysReadyStream
    multiply: Signal
    emit: Signal
    done: Signal
    norm: AlwaysReadyStream
    norm_done: Signal

    def __init__(self, program: Program) -> None:
        self._program = program
        # The numbers of the steps that are under way, for a simulation to watch.
        self.step, self.norm_step = (
            Signal(range(len(program.steps)), name=name) for name in ("step", "norm_step")
        )
        super().__init__(
            {
                "instruction": Out(instructions(program)),
                "multiply": Out(1),
                "emit": Out(1),
                "done": In(1),
                "norm": Out(instructions(program)),
                "norm_done": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layout, ended, normalising = instruction_layout(self._program), Signal(), Signal()
        first, *later = (
            layout.const({name: int(value) for name, value in asdict(step.instruction).items()})
            for step in self._program.steps
        )
        # Each step's word is the next instruction, which is then at hand when this one ends.
        words = [each.as_bits() for each in (*later, first)]
        following = read_rom(m, words, self.step, width=layout.size, name="following")
        current = signal_of(layout, init=first)
        m.d.comb += [
            self.step.eq(Counter(m, len(words), ended, name="step").value),
            self.instruction.payload.eq(current),
        ]
        m.d.sync += [
            ended.eq(self.done | self.norm.valid),
            normalising.eq(self.norm.valid | normalising & ~self.norm_done),
        ]
        with m.If(ended):
            m.d.sync += current.eq(following)

        starts = Signal()
        with m.FSM():
            with m.State("WAIT"), m.If(~(current.waits & normalising)):
                m.d.comb += starts.eq(1)
                m.next = "RUN"
            with m.State("RUN"), m.If(ended):
                m.next = "WAIT"
        units = {Unit.NORM: self.norm.valid, Unit.MULTIPLY: self.multiply, Unit.EMIT: self.emit}
        m.d.sync += self.instruction.valid.eq(starts)
        m.d.sync += [start.eq(starts & (current.unit == unit)) for unit, start in units.items()]
        with m.If(starts & (current.unit == Unit.NORM)):
            m.d.sync += [self.norm.payload.eq(current), self.norm_step.eq(self.step)]
        return m
