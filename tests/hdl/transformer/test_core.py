from dataclasses import replace

import numpy as np
import pytest
from berts import STREAMABLE, TINY, at_the_limits, extreme_readings, random_readings, random_transformer

from nilm_fpga.golden.plan.transformer.plan import TransformerPlan, resolve_plan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer.graph import CLIP, ENCODINGS
from nilm_fpga.golden.transformer.model import load_disaggregator
from nilm_fpga.golden.transformer.parameters import parameter_bytes
from nilm_fpga.golden.transformer.shape import Shape, grain
from nilm_fpga.sim.disaggregator import DisaggregatorRuns
from nilm_fpga.sim.verify import Simulation


def simulation(network, plan, engine="amaranth", built_with=None):
    core = built_with and DisaggregatorRuns(Program(built_with, plan)).core()
    return Simulation(DisaggregatorRuns(Program(network, plan)), engine, core=core)


def assert_exact(result):
    assert (result.first, result.mismatches) == (None, 0)
    assert result.latency_cycles == result.predicted_cycles


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_tiny_random_configuration(seed):
    rng = np.random.default_rng(seed)
    side, heads, depth = int(rng.choice([2, 4])), int(rng.integers(1, 4)), 1 + (seed == 3)
    tokens, hidden, decoder = (side * rng.integers(1, [4, 7, 3])).tolist()
    shape = Shape(2 * tokens, side * heads, heads, depth, hidden, decoder)
    network = random_transformer(rng, shape, ENCODINGS[seed % 2], int(rng.integers(1, 4)))
    vectors = int(rng.choice([count for count in range(1, 5) if tokens % count == 0]))
    plan = TransformerPlan(vectors, int(rng.choice([2, grain(shape)])), streamed=False)
    assert_exact(simulation(network, plan).verify(random_readings(rng, shape)))


@pytest.mark.parametrize("spoil", [lambda _, network: network, at_the_limits], ids=["usual", "at the limits"])
def test_zero_constant_and_full_scale_windows(spoil):
    rng, shape = np.random.default_rng(1), Shape(4, 2, 1, 1, 2, 2)
    network = spoil(rng, random_transformer(rng, shape))
    assert_exact(
        simulation(network, TransformerPlan(1, 2, streamed=False)).verify(extreme_readings(shape)[[0, 1, 4]])
    )


def test_streamed_weights_that_wrap_the_ring_and_are_fetched_for_each_part():
    rng, shape = np.random.default_rng(0), replace(STREAMABLE, window=160, width=32, heads=2, hidden=448)
    network, plan = random_transformer(rng, shape, CLIP), TransformerPlan(2, 4, streamed=True)
    program = Program(network, plan)
    assert len(set(program.fetches)) < len(program.fetches) - 2
    assert ([len(part) for part in program.parts], program.span) == ([13, 13, 14], 2)
    checker = simulation(network, plan, "cxxrtl")
    windows = [*random_readings(rng, shape, 2), *extreme_readings(shape)]
    assert_exact(checker.verify(windows))
    assert checker.verify(windows[:2], stalls=rng).mismatches == 0


def test_a_wrong_weight_is_named_and_a_load_mends_it():
    rng, plan = np.random.default_rng(0), TransformerPlan(3, 2, streamed=False)
    network, windows = random_transformer(rng), random_readings(rng, TINY)
    weight = network.tensors["block1_reduced.weight"].copy()
    weight[2, 5] *= -1
    spoilt = replace(network, tensors=network.tensors | {"block1_reduced.weight": weight})
    first = simulation(network, plan, built_with=spoilt).verify(windows).first
    assert (first.stage, first.index) == ("block1_reduced", (0, 2))

    other = simulation(network, plan, built_with=random_transformer(rng))
    assert_exact(other.verify(windows, load=parameter_bytes(network, streamed=False)))


def test_the_shipped_model_on_a_full_window_and_at_full_scale():
    network = load_disaggregator().network
    windows = [*random_readings(np.random.default_rng(0), network.shape), extreme_readings(network.shape)[-1]]
    result = simulation(network, resolve_plan(network), "cxxrtl").verify(windows)
    assert_exact(result)
    assert result.interval_cycles == result.latency_cycles
