"""The `classifier` core: ADC samples in, the appliance and the meter's readings out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...datasets.waveforms.adc import digitise
from ...datasets.waveforms.recording import Recording
from ...datasets.waveforms.stretch import steady_stretch
from ...golden.classifier.classifier import analyse
from ...golden.errors import InputError
from ...golden.frontend.settings import Settings
from ...golden.frontend.windows import MainsWindow, windows
from ...golden.house.settings import Watch, registers_for
from ...golden.identity import CLASSIFIER
from ...golden.packets import Result
from ...golden.plan.classifier.area import ClassifierCosts
from ...golden.plan.classifier.timing import classifier_schedule
from ...golden.registers import CALIBRATION
from ..support.recordings import as_recording, each_recording
from .convolutional import ConvolutionalBackend
from .protocol import Export, SourceOptions

if TYPE_CHECKING:
    from ...hdl.bus.axis import AxiTop
    from ...sim.classifier import ClassifierRuns, Samples

_BENCH_APPLIANCES = ("Fridge", "Laptop")


class ClassifierBackend(ConvolutionalBackend):
    name = CLASSIFIER
    options = ConvolutionalBackend.options | {"monitor"}

    def costs(self) -> ClassifierCosts:
        return ClassifierCosts(self.model)

    @property
    def frame_bytes(self) -> int:
        from ...hdl.frontend.formats import CODES

        return CODES.size // 8

    def axi_top(self, rate: float) -> "AxiTop":
        from ...hdl.bus.axis import AxiTop

        return AxiTop(self.runs().core(), self.identity, calibration=self.model.settings.registers(rate))

    def export(self, rate: float) -> Export:
        from ...datasets.simulated.sensor import simulate

        settings, rng = self.model.settings, np.random.default_rng(0)
        registers = settings.registers(rate)
        description = {
            "interval_cycles": classifier_schedule(self.model, self.plan).sample_spacing(registers),
            "settings": {"rate": rate, **asdict(settings)},
            "registers": {
                each.name: {"address": each.address, "value": getattr(registers, each.name)}
                for each in CALIBRATION
            },
        }
        recordings = (
            simulate(name, rng, periods=registers.periods + 2, rate=rate) for name in _BENCH_APPLIANCES
        )
        inputs = [_samples(recording, settings) for recording in recordings]
        return Export({"classes": self.model.classes}, description, inputs)

    def expected_result(self, recording: Recording) -> Result:
        stretch = steady_stretch(recording, self.model.settings)
        return analyse(self.model, stretch.window, stretch.registers).result()

    def runs(self) -> "ClassifierRuns":
        from ...sim.classifier import ClassifierRuns

        return ClassifierRuns(self.model, self.plan, watching=bool(self.watch))

    def read_inputs(self, sources: Sequence[Path | Recording], options: SourceOptions) -> list["Samples"]:
        """All the samples of each recording."""
        settings = self.model.settings
        inputs = each_recording(
            sources,
            options.recordings,
            lambda source, own: _samples(as_recording(source, own), settings, self.watch),
        )
        if not any(isinstance(window, MainsWindow) for each in inputs for window in windows(*each)):
            raise InputError(
                f"no recording holds a window of {settings.periods} periods; give fewer --periods"
            )
        return inputs


def _samples(recording: Recording, settings: Settings, watch: Watch | None = None) -> "Samples":
    from ...sim.classifier import Samples

    codes = digitise(recording, settings)
    return Samples(codes.voltage, codes.current, registers_for(settings, codes.rate, watch))


BACKEND = ClassifierBackend
