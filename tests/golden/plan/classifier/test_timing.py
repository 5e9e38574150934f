from nilm_fpga.golden.frontend.settings import MAX_RATE, MIN_RATE
from nilm_fpga.golden.model import load_model
from nilm_fpga.golden.plan.classifier.timing import classifier_schedule
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan


def test_the_shipped_model_needs_no_wider_sample_spacing_than_the_manual_says():
    model = load_model(None)
    timing = classifier_schedule(model, resolve_plan(model.network, "balanced"))
    rates = range(MIN_RATE, MAX_RATE + 1, 1000)
    assert max(timing.sample_spacing(model.settings.registers(rate)) for rate in rates) <= 12
