from dataclasses import replace

import networks
import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings

from nilm_fpga.golden.cnn.layers import Linear
from nilm_fpga.golden.cnn.parameters import parameter_bytes
from nilm_fpga.golden.plan.cnn.geometry import Unroll
from nilm_fpga.golden.plan.cnn.plan import Plan
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.golden.plan.cnn.timing import schedule
from nilm_fpga.hdl.cnn.core import Cnn
from nilm_fpga.sim.cnn import CnnRuns
from nilm_fpga.sim.verify import Simulation


@settings(max_examples=25, phases=[Phase.generate])
@given(networks.planned_networks())
def test_any_network_under_any_plan_loads_and_matches_in_value_and_cycle_and_under_stalls(case):
    network, plan = case
    assume(schedule(network, plan).latency < 700)  # slower plans add time, and no other hardware
    layers = [
        replace(each, weight=-each.weight) if isinstance(each, Linear) else each for each in network.layers
    ]
    built = Cnn(replace(network, layers=tuple(layers)), plan)
    simulation, images = (
        Simulation(CnnRuns(network, plan), "amaranth", core=built),
        networks.images(network, 3),
    )
    timed = simulation.verify(images, load=(load := parameter_bytes(network)))
    assert timed.first is None
    assert timed.latency_cycles == timed.predicted_cycles
    assert timed.interval_cycles == schedule(network, plan).interval
    assert simulation.verify(images, load=load, stalls=np.random.default_rng(0)).first is None


@pytest.mark.parametrize(
    "unroll",
    [
        {"conv1": Unroll(), "conv3": Unroll(), "logits": Unroll()},
        {"conv1": Unroll(2, 2, 9), "conv3": Unroll(1, 4, 8), "logits": Unroll(1, 3, 4)},
        {"conv1": Unroll(1, 2, 3), "conv3": Unroll(1, 2, 2), "logits": Unroll(1, 1, 2)},
        networks.VARIED_PLAN.layers,
    ],
)
def test_the_same_bytes_load_another_model_under_any_plan(unroll):
    built, wanted, plan = networks.tiny(seed=1), networks.tiny(seed=2), Plan(2, unroll)
    simulation, images = (
        Simulation(CnnRuns(wanted, plan), "amaranth", core=Cnn(built, plan)),
        networks.images(wanted, 2),
    )
    assert simulation.verify(images).mismatches
    assert simulation.verify(images, load=parameter_bytes(wanted)).first is None
    with_a_tail = parameter_bytes(wanted) + parameter_bytes(networks.tiny(seed=3))
    assert simulation.verify(images, load=with_a_tail).first is None


@pytest.mark.parametrize("weight", [127, -127])
def test_the_largest_sums_do_not_wrap(weight):
    network = networks.build(9, [], classes=2)
    dense, softmax = network.layers
    limits = replace(
        dense,
        weight=np.full_like(dense.weight, weight),
        multiplier=np.array([255, 256]),
        shift=np.array([16, 16]),
    )
    network = replace(network, layers=(limits, softmax))
    white = np.full((1, 9, 9), 255)
    assert np.sign(network.trace(white)["logits"]).ravel().tolist() == [np.sign(weight)] * 2
    assert Simulation(CnnRuns(network, resolve_plan(network)), "amaranth").verify(white).first is None


def test_rows_that_a_later_layer_drops_are_still_awaited():
    network = networks.build(7, [("conv", 4, 3, 1, True), ("pool", 2, 2)], 2)
    plan = Plan(1, {"conv1": Unroll(), "logits": Unroll()})
    simulation, images = Simulation(CnnRuns(network, plan), "amaranth"), networks.images(network, 1)
    timing = schedule(network, plan)
    assert timing.cycles["conv1"][-1] > timing.latency + 64
    assert simulation.verify(images).first is None
    assert simulation.verify(images, stalls=np.random.default_rng(0)).first is None
