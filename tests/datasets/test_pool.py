import numpy as np
import pytest

from nilm_fpga.datasets.pool import LabelledInputs, TrainingPool
from nilm_fpga.datasets.waveforms.labelled import Label


def part(appliance, device):
    return LabelledInputs(Label(appliance, device, "home", ""), {"image": np.zeros((2, 1, 1))})


def test_classes_are_drawn_by_their_devices_and_not_by_their_recordings():
    measured = [*[part("Kiln", "old")] * 9, *(part("Pump", f"{n}") for n in range(3)), part("other", "drill")]
    data = TrainingPool(measured, [part("Fan", "Fan"), part("other", "other")]).training_set("image")
    assert data.classes == ("Kiln", "Pump")
    assert len(data.labels) == 2 * len(measured)  # a simulated `other` might be a kiln
    assert np.bincount(data.labels, data.chances) == pytest.approx(np.array([0.4, 0.6, 0.4]) / 1.4)
