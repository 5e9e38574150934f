import numpy as np
import pytest
from berts import TINY, extreme_readings, random_readings, random_transformer
from transformer_units import Script, arrivals, built_in_or_loaded, check_pipe, timed, wide_rows, with_gaps

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.plan.transformer.timing import TransformerSchedule
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.golden.transformer.graph import CLIP, ENCODINGS
from nilm_fpga.golden.transformer.parameters import parameters
from nilm_fpga.hdl.transformer.embedding import (
    AddPositions,
    Convolve,
    Embedding,
    Neighbours,
    encoder,
    pooler,
)


@with_gaps
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_encoder_at_the_noise_floor_the_ceiling_and_full_scale(encoding, gaps):
    thresholds = [4, 5, 6, 5999, 6000, 6001, -3, 0, 1, 100, 101, -4]
    windows = np.array([*extreme_readings(TINY)[1:], thresholds])
    cycles = np.array([arrivals(12, gaps, first=70 * number) for number in range(len(windows))])
    due = cycles[:, -1:] + latency.encoder(encoding) + 3 * np.arange(12)
    levels = [getattr(operations, encoding)(window) for window in windows]
    check_pipe(encoder(encoding, 12, pace=3), cycles.ravel(), windows.ravel(), due, np.ravel(levels))


@pytest.mark.parametrize(("window", "pace"), [(4, 1), (6, 3), (10, 2)])
def test_the_sliding_window_repeats_both_edges_of_each_window(window, pace):
    levels = np.random.default_rng(0).integers(-(2**15), 2**15, (2, window))
    padded, starts = np.pad(levels, ((0, 0), (2, 2)), mode="edge"), np.array([[0], [pace * (window + 2)]])
    expected = [row[at : at + 6] for row in padded for at in range(0, window, 2)]
    due = starts + pace * np.arange(3, window + 2, 2) + latency.NEIGHBOURS
    cycles = starts + pace * np.arange(window)
    check_pipe(Neighbours(window, pace=pace), cycles.ravel(), levels.ravel(), due, expected)


@built_in_or_loaded
def test_the_convolution_gives_both_sums_of_each_channel_up_to_full_scale(loaded, gaps):
    taps, script = np.array([[127] * 5, [-127] * 5, [3, -90, 0, 41, -1]]), Script()
    content = taps.astype("i1").tobytes()
    pipe = Convolve(bytes(len(content)) if loaded else content)
    if loaded:
        script.load(pipe.load, content)
    levels = np.array([[9, -800, 70, 6000, -5, 4], *extreme_readings(TINY)[:, :6]])
    sums = np.stack([levels[:, :5] @ taps.T, levels[:, 1:] @ taps.T], axis=-1).reshape(-1, 2)
    cycles = arrivals(len(levels), gaps, spacing=len(taps))
    check_pipe(pipe, cycles, levels, cycles[:, None] + latency.CONVOLVE + np.arange(len(taps)), sums, script)


@with_gaps
def test_pooling_rounds_the_root_down_up_to_full_scale(gaps):
    pairs = np.array([[3, 4], [-3, 3], [0, 0], [300, -399], [300, 400], *wide_rows(4).reshape(-1, 2)])
    cycles = arrivals(len(pairs), gaps)
    check_pipe(pooler(), cycles, pairs, cycles + latency.POOL, operations.pool(pairs.ravel()))


@built_in_or_loaded
def test_positions_are_added_with_saturation_and_begin_again_with_each_window(loaded, gaps):
    weight, multiplier = np.array([[127, -127, 1], [-1, 50, 127]]), np.array([65535, 40000, 257])
    content, script = (weight.astype("i1").tobytes(), multiplier.astype("<u2").tobytes()), Script()
    pipe = AddPositions(*(bytes(len(each)) if loaded else each for each in content))
    if loaded:
        script.load(pipe.load, b"".join(content))
    limit = WIDE.max - (weight * multiplier >> 8)
    pooled = np.array([0 * limit, limit - 1, limit, limit + 1, np.full_like(limit, 2**18 - 1)])
    cycles, placed = arrivals(pooled.size, gaps), operations.place(pooled, weight, multiplier)
    check_pipe(pipe, cycles, pooled.ravel(), cycles + latency.PLACE, placed.ravel(), script)


@built_in_or_loaded
def test_the_embedding_gives_every_stage_on_its_predicted_cycle(loaded, gaps):
    rng, script = np.random.default_rng(0), Script()
    network, other = (random_transformer(rng, encoding=CLIP) for _ in range(2))
    unit = Embedding(TINY, CLIP, parameters(other if loaded else network))
    if loaded:
        script.load(unit.load, b"".join(parameters(network)[:4]))
    trace = network.trace(random_readings(rng, TINY)[0])
    script.send(cycles := arrivals(TINY.window, gaps), unit.i, trace["readings"])
    timing = TransformerSchedule(Program(network, TransformerPlan(1, 2, streamed=False)))
    late, features = cycles[-1] - timing.readings[-1], trace["features"].reshape(TINY.tokens, 2, -1)
    placed = timed(timing.steps[0].results + late, trace["placed"].ravel())
    assert script.run(unit, *unit.taps.values(), unit.o, cycles=max(placed) + 8, reset_after=35) == [
        timed(timing.levels + late, trace["levels"]),
        timed(timing.features + late, features.swapaxes(1, 2).reshape(-1, 1, 2)),
        timed(timing.pooled + late, trace["pooled"].ravel()),
        placed,
        placed,
    ]
