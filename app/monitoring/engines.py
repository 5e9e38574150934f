"""From a long recording's codes to the packets of a core that watches the house."""

from collections.abc import Iterable, Iterator
from functools import partial

from ...datasets.waveforms.adc import digitise
from ...datasets.waveforms.recording import Recording
from ...golden.classifier.classifier import analysed
from ...golden.errors import InputError
from ...golden.frontend.settings import Registers
from ...golden.frontend.windows import streamed_windows
from ...golden.house.settings import Watch
from ...golden.house.tally import Tallier
from ...golden.integers import Integers
from ...golden.packets import Result
from ...golden.seal import Frame, Speaker
from ..design import ClassifierDesign
from ..engines import ENGINES, RTL_ENGINES, in_float

Pieces = Iterable[tuple[Integers, Integers]]  # of voltage and current


def watched(
    pieces: Pieces, design: ClassifierDesign, registers: Registers, engine: str = "golden"
) -> Iterator[tuple[Result, Integers | None]]:
    """Each packet and, for an event on an engine other than RTL, the V-I image of its step.

    Memory does not grow with the recording. Every engine but `torch`, which is float, gives the same packets.
    """
    if engine not in ENGINES:
        raise InputError(f"the engine is one of {', '.join(ENGINES)}, not {engine!r}")
    if engine in RTL_ENGINES:
        from ...sim.listening import listen

        return ((result, None) for result in listen(design.runs(), engine, pieces, registers))
    revise = [partial(in_float, design.model)] if engine == "torch" else []
    return (
        (result, analysis.image if analysis and result.house and result.house.onset else None)
        for result, analysis in analysed(
            design.model, streamed_windows(pieces, registers), registers, *revise
        )
    )


def board_frames(recording: Recording, design: ClassifierDesign, board: int = 1) -> Iterator[Frame]:
    """What a standalone board with that id would send on its serial line, according to the golden model."""
    codes = digitise(recording, design.model.settings)
    registers = Watch().registers(design.model.settings, codes.rate)
    speaker, tallier = Speaker.of(board, design.model, registers), Tallier(registers)
    for result, _ in watched(tallier.passing([(codes.voltage, codes.current)]), design, registers):
        yield Frame(result, speaker, tallier.at(result))
