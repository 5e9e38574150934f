"""The whole classifier, from the front end's windows to packets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ..branch import IMAGE, METER
from ..cnn.network import INPUT
from ..cnn.parameters import parameter_bytes
from ..decision import Classification
from ..flags import Flags
from ..frontend.image import draw
from ..frontend.settings import Registers
from ..frontend.windows import Blank, MainsWindow, oriented
from ..house.figures import HouseFigures
from ..house.watcher import Watcher
from ..integers import Integers
from ..meter.formulas import READINGS
from ..meter.meter import Metered, meter
from ..model import Model
from ..packets import Result


@dataclass(frozen=True, eq=False)
class Analysis:
    """Every stage's values for one window, each as a batch of one."""

    metered: Metered
    traces: dict[str, dict[str, Integers]]  # for each branch
    verdict: Classification
    flags: Flags  # of the window

    @property
    def image(self) -> Integers:
        return self.traces[IMAGE][INPUT][0, :, :, 0]

    def result(self, sequence: int = 0) -> Result:
        winner, probabilities = int(self.verdict.winners[0]), tuple(self.verdict.probabilities[0].tolist())
        flags = self.flags | Flags.UNSURE if self.verdict.unsure[0] else self.flags
        return Result(sequence, flags, winner, probabilities, tuple(self.metered.readings.tolist()))


def analyse(model: Model, window: MainsWindow, registers: Registers) -> Analysis:
    window = oriented(window, registers)
    metered = meter(window, registers)
    inputs = {IMAGE: draw(window.voltage, window.current, model.settings.image_size), METER: metered.features}
    traces = {name: branch.network.trace(inputs[name]) for name, branch in model.branches.items()}
    verdict = model.decision(
        **{name: model.branches[name].network.answers(t).logits for name, t in traces.items()}
    )
    return Analysis(metered, traces, verdict, window.flags)


def blank_result(model: Model, blank: Blank, sequence: int, lane: int = 0) -> Result:
    return Result(sequence, blank.flags, 0, (0,) * len(model.classes), (0.0,) * len(READINGS), lane=lane)


def house_result(
    plain: Result, window: MainsWindow, house: HouseFigures, registers: Registers, lane: int = 0
) -> Result:
    """Adds to a window's result what a core that watches a house sends with it."""
    if not registers.send_period:
        return replace(plain, house=house)
    period = np.array([window.voltage, window.current])
    return replace(plain, house=house, period=period, log_volts=registers.log_volts, lane=lane)


def analysed(
    model: Model,
    found: Iterable[MainsWindow | Blank],
    registers: Registers,
    revise: Callable[[Analysis], Analysis] = lambda analysis: analysis,
    *,
    only_events: bool = False,
) -> Iterator[tuple[Result, Analysis | None]]:
    """The packets that one recording gives after a reset, each with its stages' values.

    `revise` may replace the analysis of a window that holds an event. With `only_events`, a house's other
    windows are only metered: all their probabilities are 0, and every lane has lane 0's readings.
    """
    watcher, sequence = Watcher(), count()
    for each in found:
        if isinstance(each, Blank):
            yield from ((blank_result(model, each, next(sequence), n), None) for n in range(registers.lanes))
            continue
        lanes = watcher.lanes(each, registers) if registers.least_step else [(each, None)]
        metered = None
        for lane, (window, house) in enumerate(lanes):
            if only_events and house and not house.onset:
                metered = metered or tuple(meter(window, registers).readings.tolist())
                result = Result(next(sequence), window.flags, 0, (0,) * len(model.classes), metered)
                yield house_result(result, window, house, registers, lane), None
                continue
            analysis = analyse(model, window, registers)
            analysis = revise(analysis) if house and house.onset else analysis
            result = analysis.result(next(sequence))
            yield house_result(result, window, house, registers, lane) if house else result, analysis


def classifier_bytes(model: Model) -> bytes:
    """All that training changes, as the `classifier` core loads it."""
    return (
        b"".join(parameter_bytes(branch.network) for branch in model.branches.values())
        + model.decision.parameter_bytes()
    )
