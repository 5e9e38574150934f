from dataclasses import replace

import numpy as np
import pytest
from berts import STREAMABLE, TINY, at_the_limits, extreme_readings, random_readings, random_transformer
from streams import high
from transformer_units import Script

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.packets import Disaggregation
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.plan.transformer.timing import TransformerSchedule
from nilm_fpga.golden.transformer.formats import ANSWER
from nilm_fpga.golden.transformer.graph import CLIP, ENCODINGS
from nilm_fpga.golden.transformer.parameters import burst_bytes, parameter_bytes, weight_image
from nilm_fpga.golden.transformer.shape import Shape, tile_size
from nilm_fpga.hdl.transformer.core import Disaggregator
from nilm_fpga.sim.disaggregator import DisaggregatorRuns
from nilm_fpga.sim.memory import WithMemory
from nilm_fpga.sim.verify import Simulation

SMALLEST, SMALLEST_PLAN = Shape(4, 2, 1, 1, 2, 2), TransformerPlan(1, 2, streamed=False)


def simulation(network, plan, built_with=None, engine="amaranth"):
    core = built_with and DisaggregatorRuns(Program(built_with, plan)).core()
    return Simulation(DisaggregatorRuns(Program(network, plan)), engine, core=core)


def assert_exact(result):
    assert (result.first, result.mismatches) == (None, 0)
    assert result.latency_cycles == result.predicted_cycles


def test_resident_weights_give_every_value_on_its_predicted_cycle():
    rng, shape = np.random.default_rng(0), replace(TINY, depth=2)
    network, plan = random_transformer(rng, shape), TransformerPlan(3, 2, streamed=False)
    assert_exact(simulation(network, plan).verify(random_readings(rng, shape)))


def test_streamed_weights_wrap_the_ring_in_each_window_with_two_scores_a_beat():
    rng, shape = np.random.default_rng(0), Shape(48, 8, 1, 1, 40, 8)
    network, plan = random_transformer(rng, shape, CLIP, 1), TransformerPlan(2, 4, streamed=True)
    program = Program(network, plan)
    fetched = sum(fetch.bursts for fetch in program.fetches[1:]) * burst_bytes(network)
    assert (fetched // (program.matrix_words * program.word_bytes), program.scores_per_beat) == (1, 2)
    assert_exact(simulation(network, plan).verify(random_readings(rng, shape, 2)))


@pytest.mark.full_size
@pytest.mark.parametrize("seed", range(1, 7))
def test_a_random_shape_under_a_random_plan(seed):
    rng = np.random.default_rng(seed)
    side, heads, depth = int(rng.choice([2, 4])), int(rng.integers(1, 4)), 1 + (seed % 3 == 0)
    tokens, hidden, decoder = (side * rng.integers(1, [4, 7, 3])).tolist()
    shape = Shape(2 * tokens, side * heads, heads, depth, hidden, decoder)
    network = random_transformer(rng, shape, ENCODINGS[seed % 2], int(rng.integers(1, 4)))
    vectors = int(rng.choice([count for count in range(1, 5) if tokens % count == 0]))
    plan = TransformerPlan(vectors, int(rng.choice([2, tile_size(shape)])), streamed=False)
    assert_exact(simulation(network, plan).verify(random_readings(rng, shape)))


@pytest.mark.full_size
def test_streamed_weights_are_fetched_again_for_each_of_three_uneven_parts():
    rng, shape = np.random.default_rng(0), replace(STREAMABLE, window=160, width=32, heads=2, hidden=448)
    network, plan = random_transformer(rng, shape, CLIP), TransformerPlan(2, 4, streamed=True)
    program = Program(network, plan)
    assert len(set(program.fetches)) < len(program.fetches) - 2
    assert [len(part) for part in program.parts] == [13, 13, 14]
    checker = simulation(network, plan, engine="cxxrtl")
    windows = [*random_readings(rng, shape, 2), *extreme_readings(shape)]
    assert_exact(checker.verify(windows))
    assert checker.verify(windows[:2], stalls=rng).mismatches == 0


def test_an_image_of_other_weights_gives_a_flagged_blank_packet():
    rng, shape = np.random.default_rng(0), Shape(16, 8, 1, 1, 8, 8)
    network, windows = random_transformer(rng, shape, CLIP, 1), random_readings(rng, shape)
    program = Program(network, TransformerPlan(1, 2, streamed=True))
    image = weight_image(random_transformer(rng, shape, CLIP, 1))
    core = WithMemory(Disaggregator(program), image, burst_bytes=burst_bytes(network))
    packet = Simulation(DisaggregatorRuns(program), "amaranth", core=core).packets(windows)
    blank = np.full((shape.window, 1, 2), [0, ANSWER.min])
    assert packet == Disaggregation(0, Flags.NO_WEIGHTS, blank).words().astype("<u4").tobytes()


def test_gaps_and_stalls_change_no_value_of_constant_and_full_scale_windows():
    rng = np.random.default_rng(0)
    checker = simulation(random_transformer(rng, SMALLEST), SMALLEST_PLAN)
    assert checker.verify(extreme_readings(SMALLEST)[[1, 4]], stalls=rng).mismatches == 0


def test_a_wrong_weight_is_named_and_a_load_replaces_every_parameter():
    rng = np.random.default_rng(0)
    network, windows = random_transformer(rng, SMALLEST), random_readings(rng, SMALLEST)
    weight = network.tensors["block1_reduced.weight"] * [[1], [-1]]
    spoilt = replace(network, tensors=network.tensors | {"block1_reduced.weight": weight})
    first = simulation(network, SMALLEST_PLAN, built_with=spoilt).verify(windows).first
    assert (first.stage, first.index) == ("block1_reduced", (0, 1))

    extreme = at_the_limits(rng, network)
    loading = simulation(extreme, SMALLEST_PLAN, built_with=random_transformer(rng, SMALLEST))
    assert_exact(
        loading.verify(extreme_readings(SMALLEST)[-1:], load=parameter_bytes(extreme, streamed=False))
    )


def test_short_and_long_frames_are_flagged_and_the_core_is_busy_until_each_packet_has_left():
    network, script = random_transformer(np.random.default_rng(0), SMALLEST), Script()
    program = Program(network, SMALLEST_PLAN)
    core, latency = Disaggregator(program), TransformerSchedule(program).latency
    frames = {Flags.SHORT_FRAME: [900, 40], Flags.LONG_FRAME: [5, 700, 30, 2000, 9], Flags(0): [0, 0, 0, 0]}
    start, words, busy, refusing = 0, [], [], []
    for number, (flags, readings) in enumerate(frames.items()):
        beats = [{"data": each, "last": at == len(readings)} for at, each in enumerate(readings, 1)]
        script.send(range(start, start + len(beats)), core.i, beats)
        answers = network(np.array([[*readings, 0, 0][: SMALLEST.window]]))[0]
        words += Disaggregation(number, flags, answers).words().tolist()
        # The sink holds up the last word of each packet.
        script.pulse([*range(start, start + latency - 1), end := start + latency + 4], core.o.ready)
        busy += range(start + 1, end + 1)
        refusing += range(start + len(beats), end + 1)
        start = end + 2
    sent, *flags = script.run(core, core.o, core.busy, core.i.ready, cycles=start, reset_after=latency // 2)
    assert [word["data"] for word in sent.values()] == words
    assert (high(flags[0]), high(np.logical_not(flags[1]))) == (busy, refusing)
