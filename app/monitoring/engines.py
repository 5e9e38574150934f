"""From a long recording's codes to the packets of a core that watches the house."""

from collections.abc import Iterable, Iterator
from functools import partial

from ...golden.classifier.classifier import analysed
from ...golden.errors import InputError
from ...golden.frontend.settings import Registers
from ...golden.frontend.windows import streamed_windows
from ...golden.integers import Integers
from ...golden.packets import Result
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
