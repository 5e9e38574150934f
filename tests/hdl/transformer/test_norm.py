import numpy as np
import pytest
from berts import TINY, random_transformer
from transformer_units import (
    Script,
    arrivals,
    built_in_or_loaded,
    check_pipe,
    instructions_for,
    timed,
    wide_rows,
    with_gaps,
)

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import LEAST_LENGTH, MEAN_FRACTION, NORM_FRACTION, WIDE
from nilm_fpga.golden.transformer.parameters import WIDE_BYTES, parameters
from nilm_fpga.hdl.transformer.norm import Affine, LayerNorm, Mean, normaliser

ONE = 2**NORM_FRACTION


@with_gaps
@pytest.mark.parametrize("width", [4, 6, 7, 64])
def test_the_mean_rounds_down_up_to_the_largest_sums(width, gaps):
    sums = np.array([width * WIDE.min, width * WIDE.max, 0, -1, width - 1, width, width + 1, -98765])
    cycles = arrivals(len(sums), gaps, spacing=max(latency.mean(width), 1))
    means = sums * round(2**MEAN_FRACTION / width) >> MEAN_FRACTION
    check_pipe(Mean(width), cycles, sums, cycles + latency.mean(width), means)


@pytest.mark.parametrize(("width", "vectors", "gaps"), [(6, 2, False), (4, 1, True), (32, 1, False)])
def test_rows_are_normalised_around_the_least_length_and_where_centring_saturates(width, vectors, gaps):
    short = np.pad([[181, -181, other, -other] for other in (0, 3, 17, 23)], ((0, 0), (0, width - 4)))
    assert (np.linalg.norm(short, axis=1) // 1 - LEAST_LENGTH).tolist() == [-2, -1, 0, 1]
    rows = np.array([*short, *wide_rows(width, (3, 100_000)), [WIDE.min] + [WIDE.max] * (width - 1)])
    beats, expected = (
        each.reshape(-1, vectors, width).swapaxes(1, 2).reshape(-1, vectors)
        for each in (rows, operations.norm(rows, np.int64(ONE), np.int64(0)))
    )
    starts = arrivals(len(rows) // vectors, gaps, spacing=latency.row_spacing(width))
    cycles, pipe = starts[:, None] + arrivals(width, gaps), normaliser(width, vectors=vectors)
    check_pipe(pipe, cycles.ravel(), beats, cycles[:, -1:] + pipe.latency + np.arange(width), expected)
    assert pipe.latency == latency.normaliser(width)


@built_in_or_loaded
def test_gain_and_offset_saturate_both_ways_and_come_from_the_chosen_layer_norm(loaded, gaps):
    gain = np.array([[WIDE.max, WIDE.min, WIDE.min], [ONE, ONE, -7000]])
    offset = np.array([[WIDE.max, WIDE.min, WIDE.max], [WIDE.max - 5, WIDE.min + 5, 123]])
    records = np.stack([gain, offset], axis=-1).ravel().tolist()
    content, script = b"".join(each.to_bytes(WIDE_BYTES, "little", signed=True) for each in records), Script()
    pipe = Affine(bytes(len(content)) if loaded else content, width=3, vectors=2)
    if loaded:
        script.load(pipe.load, content)
    units = np.repeat([[ONE, -ONE], [4, -4], [5, -5], [6, -6], [0, 31234]], 3, axis=0).reshape(-1, 3, 2)
    cycles = np.ravel([arrivals(15, gaps, first=60 * norm) for norm in range(2)])
    for norm in range(2):
        script.set(60 * norm, pipe.first, 3 * norm)
    expected = WIDE.saturate((units * gain[:, None, :, None] >> NORM_FRACTION) + offset[:, None, :, None])
    beats = [*units.reshape(-1, 2)] * 2
    check_pipe(pipe, cycles, beats, cycles + latency.AFFINE, expected.reshape(-1, 2), script)


@pytest.mark.parametrize("loaded", [False, True], ids=["built in", "loaded"])
def test_layer_norm_replaces_the_rows_that_each_instruction_names(loaded):
    rng, script, width = np.random.default_rng(0), Script(), TINY.width
    network, other = random_transformer(rng), random_transformer(rng)
    program = Program(network, TransformerPlan(2, 2, streamed=False))
    unit = LayerNorm(program, parameters(other if loaded else network).norms)
    if loaded:
        script.load(unit.load, parameters(network).norms)
    memory = rng.integers(-30_000, 30_000, (2 ** len(unit.reader.address.payload), 2))
    script.memory(
        unit.reader.address.payload, unit.reader.values, memory.tolist().__getitem__, latency.RESIDUAL_READ
    )

    start, reads, writes, operands = 0, {}, {}, {}
    for node, part in (("block1_norm2", 1), ("embedded", 0)):
        script.start(start, unit.instruction, instruction := instructions_for(program, node)[part])
        for row in range(instruction.groups):
            addresses = instruction.source + row * width + np.arange(width)
            asked = start + latency.BEGIN + row * latency.row_spacing(width) + np.arange(width)
            due = asked + width - 1 + latency.RESIDUAL_READ + latency.normaliser(width) + latency.AFFINE
            gain, offset = (network.tensors[f"{node}.{name}"] for name in ("gain", "offset"))
            results = operations.norm(memory[addresses].T, gain, offset).T
            reads |= timed(asked, addresses)
            operands |= timed(due + latency.NARROW, operations.narrow(results))
            for cycle, address, values in zip(due, addresses, results.tolist(), strict=True):
                writes[cycle] = {"values": values, "address": address, "banks": 0b11}
        start = max(operands) + 2
    watched = unit.reader.address, unit.residuals, unit.operands
    assert script.run(unit, *watched, cycles=start + 30, reset_after=30) == [reads, writes, operands]
