"""The `disaggregator` core, as a program on the processor sees it."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...golden import registers
from ...golden.errors import InputError
from ...golden.flags import Flags
from ...golden.identity import DISAGGREGATOR
from ...golden.integers import Integers
from ...golden.packets import Disaggregation, read_disaggregations
from ...golden.transformer.estimate import Estimate, estimate, why_unanswered
from ...golden.transformer.formats import READING
from ...golden.transformer.model import Disaggregator, load_disaggregator
from ...golden.transformer.parameters import burst_bytes, weight_image
from .device import Device
from .mains import checked_mains
from .transport import BoardError, SharedMemory

_CAUSES = {
    Flags.NO_WEIGHTS: "the core met a bus error, or its weights are not in memory; load the model again",
    Flags.SHORT_FRAME: "the core got only a part of a window",
    Flags.LONG_FRAME: "the core got more than a window",
}

log = logging.getLogger(__name__)


class DisaggregatorCore(Device[Disaggregator]):
    kind = DISAGGREGATOR

    def load(self, model: Disaggregator | Path | str) -> None:
        """A model of another shape is refused, and the one before stays."""
        loaded = load_disaggregator(Path(model)) if isinstance(model, Path | str) else model
        if not self.identity.image_bytes:
            self._load(loaded)
        elif isinstance(memory := self._transport, SharedMemory):
            self._load(loaded, lambda: self._place(memory, loaded))
        else:
            raise InputError("this core reads its weights from memory, so its transport needs `place`")

    @property
    def appliances(self) -> list[str]:
        """In the order of the answers."""
        return [appliance.name for appliance in self._loaded().appliances]

    def disaggregate(self, watts: ArrayLike) -> Estimate:
        """For a house's readings, 6 s apart and as many as there are. NaN is a gap.

        A stretch too short for a sound answer is not `known`, and a warning is logged.
        """
        mains, model = checked_mains(watts), self._loaded()
        result = estimate(mains, model, self.run)
        if reason := why_unanswered(mains, result.known, model):
            log.warning("%s", reason)
        return result

    def run(self, windows: ArrayLike) -> Integers:
        """From (window, reading) in whole watts to (window, reading, appliance, watts or margin)."""
        network, readings = self._loaded().network, np.asarray(windows)
        if readings.shape[1:] != (length := network.shape.window,) or readings.dtype.kind not in "iu":
            raise InputError(f"each window is a row of {length} whole numbers")
        if not READING.holds(readings):
            raise InputError(f"a reading lies in {READING.min:,}…{READING.max:,} W")
        answers = np.empty((*readings.shape, network.appliances, 2), np.int64)
        for window, answer in zip(readings, answers, strict=True):
            results = self.exchange(window.astype("<i2").tobytes())
            if [result.answers.shape for result in results] != [answer.shape]:
                raise BoardError("the core did not answer a window with one whole packet")
            if flags := results[0].flags:
                raise BoardError(next((text for flag, text in _CAUSES.items() if flag & flags), repr(flags)))
            answer[:] = results[0].answers
        return answers

    def exchange(self, frame: bytes) -> list[Disaggregation]:
        """Sends one frame of readings as it is, and gives the packets that it causes, flagged or not."""
        appliances = self._loaded().network.appliances
        return self._exchange(frame, lambda packet: read_disaggregations(packet, appliances))

    def _place(self, memory: SharedMemory, model: Disaggregator) -> None:
        address, burst = memory.place(weight_image(model.network)), burst_bytes(model.network)
        if address % burst or address + self.identity.image_bytes > 2**registers.WORD.bits:
            raise BoardError(f"the weights lie at {address:#x}; they need a multiple of {burst}, below 4 GiB")
        self._transport.write(registers.WEIGHTS_ADDRESS.address, address)
