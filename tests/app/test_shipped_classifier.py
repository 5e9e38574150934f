"""What the shipped classifier promises, on measured and on simulated recordings."""

import numpy as np
import pytest

from nilm_fpga.app.classification import classify
from nilm_fpga.app.design import Design
from nilm_fpga.datasets.simulated.circuits import STEPS, triac
from nilm_fpga.datasets.waveforms.adc import digitise
from nilm_fpga.datasets.waveforms.appliances import APPLIANCES, CLASSES
from nilm_fpga.datasets.waveforms.labelled import read_labelled_set
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.golden.classifier.classifier import analysed
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.model import load_model
from nilm_fpga.sim.classifier import Samples
from nilm_fpga.sim.verify import Simulation

MODEL = load_model()
SINE = np.sin(np.arange(STEPS) * 2 * np.pi / STEPS)


def both_ways(shared_data):
    """The samples of every measured recording, and the same with the plug turned round."""
    recordings = [item.read() for item in read_labelled_set(shared_data / "waveforms")]
    assert len(recordings) == 547
    for sign in (1, -1):
        turned = (Recording(sign * each.voltage, sign * each.current, each.rate) for each in recordings)
        codes = (digitise(each, MODEL.settings) for each in turned)
        yield [Samples(each.voltage, each.current, MODEL.settings.registers(each.rate)) for each in codes]


def test_the_meter_adds_a_class_to_the_papers():
    assert (MODEL.image_classes, MODEL.classes) == (APPLIANCES, CLASSES)


def test_a_turned_plug_changes_no_bit_of_any_packet(shared_data):
    one_way, other_way = (
        [result for each in samples for result, _ in analysed(MODEL, windows(*each), each.registers)]
        for samples in both_ways(shared_data)
    )
    assert one_way == other_way


@pytest.mark.full_size
def test_a_turned_plug_changes_no_bit_of_the_rtls_packets(shared_data):
    simulation = Simulation(Design.of("classifier", profile="balanced").runs(), "cxxrtl")
    one_way, other_way = map(simulation.results, both_ways(shared_data))
    assert len(one_way) >= 547
    assert one_way == other_way


def test_the_cnn_gives_a_turned_image_the_same_logits():
    """With the sensors before the socket, a turned plug shifts the current by half a period as well."""
    images = np.random.default_rng(0).integers(0, 64, (4, 50, 50))
    assert np.array_equal(MODEL.network(images).logits, MODEL.network(images[:, ::-1, ::-1]).logits)


def answer(current, watts, volts):
    amperes = current * watts / np.mean(SINE * current) / volts / np.sqrt(2)
    return classify(Recording(np.tile(SINE * volts * np.sqrt(2), 23), np.tile(amperes, 23), 50 * STEPS))


@pytest.mark.parametrize("volts", [120, 230])
def test_a_halogen_lamp_is_a_bulb_and_a_dimmed_one_is_never_confidently_anything(volts):
    assert answer(SINE, 40, volts).appliance == "Incandescent Light Bulb"
    for degrees, watts in ((60, 50), (90, 200), (120, 100)):
        assert max(answer(triac(SINE, np.radians(degrees)), watts, volts).probabilities.values()) < 0.6
