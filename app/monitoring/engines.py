"""From a long recording's codes to the packets of a core that watches the house."""

from collections.abc import Iterable, Iterator

from ...golden.classifier.classifier import analyse, blank_result
from ...golden.errors import InputError
from ...golden.frontend.settings import Registers
from ...golden.frontend.windows import Blank, streamed_windows
from ...golden.house.watcher import Watcher
from ...golden.integers import Integers
from ...golden.model import Model
from ...golden.packets import Result
from ..classification import ENGINES, RTL_ENGINES, in_float
from ..design import Design

Pieces = Iterable[tuple[Integers, Integers]]  # of voltage and current


def watched(
    pieces: Pieces, design: Design, registers: Registers, engine: str = "golden"
) -> Iterator[tuple[Result, Integers | None]]:
    """Each packet and, for an event on an engine other than RTL, the V-I image of its step.

    Memory does not grow with the recording. Every engine but `torch`, which is float, gives the same packets.
    """
    if engine not in ENGINES:
        raise InputError(f"the engine is one of {', '.join(ENGINES)}, not {engine!r}")
    if engine in RTL_ENGINES:
        from ...sim.listening import listen

        return ((result, None) for result in listen(design.runs(), engine, pieces, registers))
    return _modelled(pieces, design.model, registers, floating=engine == "torch")


def _modelled(
    pieces: Pieces, model: Model, registers: Registers, *, floating: bool
) -> Iterator[tuple[Result, Integers | None]]:
    watcher = Watcher()
    for sequence, window in enumerate(streamed_windows(pieces, registers)):
        if isinstance(window, Blank):
            yield blank_result(model, window, sequence), None
            continue
        chosen, house = watcher(window, registers)
        analysis = analyse(model, chosen, registers)
        analysis = in_float(model, analysis) if floating and house.onset else analysis
        yield analysis.result(sequence, house), analysis.image if house.onset else None
