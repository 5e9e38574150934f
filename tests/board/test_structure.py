"""The structure that a fast clock needs, on a core that is small enough to synthesise in a test."""

import networks

from nilm_fpga.app.benchmarks.tools import STRUCTURE
from nilm_fpga.app.design import Design
from nilm_fpga.app.hardware import synth


def test_a_core_with_every_kind_of_layer_has_shallow_logic_and_no_wide_net():
    result = synth(Design("cnn", networks.model(networks.tiny()), networks.VARIED_PLAN))
    assert 2 <= result.levels <= STRUCTURE["levels"] == 4, result.deepest_path
    # A stall enable over even this core's smallest layer would have more loads.
    assert 1 < result.logic_fanout <= 64, result.widest_net
