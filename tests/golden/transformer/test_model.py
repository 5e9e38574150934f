import json

import numpy as np
import pytest
import safetensors.numpy

from nilm_fpga.golden import model as classifier
from nilm_fpga.golden.container import kind_of
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.tensors import read_tensors
from nilm_fpga.golden.transformer.estimate import estimate
from nilm_fpga.golden.transformer.model import SHIPPED, disaggregator_file, load_disaggregator


def test_the_shipped_model_is_written_back_as_it_is():
    assert disaggregator_file(load_disaggregator()) == SHIPPED.read_bytes()


def test_the_shipped_model_has_the_larger_limits_and_never_saw_a_test_house():
    model = load_disaggregator()
    assert [(each.name, each.limit, each.threshold) for each in model.appliances] == [
        ("fridge", 400, 50),
        ("washer", 3500, 20),
        ("microwave", 3000, 200),
        ("dishwasher", 2500, 10),
        ("kettle", 3100, 500),
        ("tumble_dryer", 6000, 100),
    ]
    houses = set(model.trained_on["houses"])
    assert {"redd/2", "ukdale/3", "refit/20"} <= houses and not houses & {"redd/1", "ukdale/2"}


def test_a_file_of_version_1_answers_any_stretch(tmp_path):
    tensors, metadata = read_tensors(SHIPPED.read_bytes())
    description = json.loads(metadata["nilm_fpga"])
    del description["least_readings"]
    description["version"] = 1
    safetensors.numpy.save_file(tensors, tmp_path / "model", {"nilm_fpga": json.dumps(description)})
    assert estimate(np.float32([100]), load_disaggregator(tmp_path / "model")).known.all()
    assert not estimate(np.float32([100]), load_disaggregator()).known.any()


def test_each_kind_refuses_the_other_by_name():
    assert (kind_of(SHIPPED), kind_of(classifier.SHIPPED)) == ("disaggregator", "classifier")
    with pytest.raises(InputError, match="holds a 'classifier', and a disaggregator is needed"):
        load_disaggregator(classifier.SHIPPED)
    with pytest.raises(InputError, match="holds a 'disaggregator', and a classifier is needed"):
        classifier.load_model(SHIPPED)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d, t: d.update(version=3), "later release"),
        (lambda d, t: d["shape"].update(width=32), "is shaped"),
        (lambda d, t: d["shape"].update(depth=10**9), "depth lies in"),
        (lambda d, t: d["shape"].update(heads=3), "heads must divide"),
        (lambda d, t: d["graph"][5].update(operation="__import__"), "not that of a BERT4NILM"),
        (lambda d, t: d["graph"][0].update(operation="pool"), "known input"),
        (lambda d, t: d["appliances"][0].update(name="=cmd()"), "begins with a letter"),
        (lambda d, t: d["appliances"][0].update(name="kettle_on"), "different columns"),
        (lambda d, t: d["appliances"][0].update(limit=500), "disagree on the limits"),
        (lambda d, t: d["appliances"][0].update(min_on_s="60"), "whole numbers"),
        (lambda d, t: d.update(least_readings=241), "least number of readings"),
        (lambda d, t: t["outputs.weight"].fill(-128), "cannot hold"),
        (lambda d, t: t["outputs.shift"].fill(9), "cannot hold"),
        (lambda d, t: t["embedded.gain"].fill(2**17), "cannot hold"),
        (lambda d, t: t.update({"outputs.bias": np.zeros(12)}), "damaged"),
        (lambda d, t: t.pop("tanh.table"), "damaged"),
    ],
)
def test_a_spoilt_file_is_refused(spoil, message, tmp_path):
    tensors, metadata = read_tensors(SHIPPED.read_bytes())
    description = json.loads(metadata["nilm_fpga"])
    spoil(description, tensors)
    safetensors.numpy.save_file(tensors, tmp_path / "model", {"nilm_fpga": json.dumps(description)})
    with pytest.raises(InputError, match=message):
        load_disaggregator(tmp_path / "model")
