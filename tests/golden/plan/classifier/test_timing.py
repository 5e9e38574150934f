import networks

from nilm_fpga.golden.frontend.settings import MAX_RATE, MIN_RATE
from nilm_fpga.golden.model import load_model
from nilm_fpga.golden.plan.classifier.timing import classifier_schedule
from nilm_fpga.golden.plan.cnn.plan import serial_plan
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan


def test_the_shipped_model_needs_no_wider_sample_spacing_than_the_manual_says():
    model = load_model(None)
    timing = classifier_schedule(model, resolve_plan(model.network, "balanced"))
    rates = range(MIN_RATE, MAX_RATE + 1, 1000)
    assert max(timing.sample_spacing(model.settings.registers(rate)) for rate in rates) <= 12


def test_the_next_image_waits_for_a_network_that_works_on_after_its_logits():
    """The pool drops three rows of eight, which the layers before it still compute."""
    conv = ("conv", 12, 3, 1, True)
    model = networks.model(networks.build(12, [conv, conv, ("pool", 5, 5)], 2))
    timing = classifier_schedule(model, serial_plan(model.network))
    assert timing.busy - timing.drain < timing.networks["image"].interval <= timing.busy
