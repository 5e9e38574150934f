import numpy as np
import pytest
from streams import high
from transformer_units import Script, arrivals, instructions_for, programs, result_order, with_gaps

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.hdl.transformer.transpose import KeyValueTranspose

UNWRITTEN = -1


def written(program, writes):
    """The weight RAM after `writes`, by tile, row and term."""
    memory = np.full((program.weight_words, program.plan.lanes, program.tile_size), UNWRITTEN)
    for write in writes:
        for lane, term in np.ndindex(memory.shape[1:]):
            if write["lanes"] >> lane & write["terms"] >> term & 1:
                memory[write["address"], lane, term] = write["data"][lane if write["as_column"] else term]
    return memory.reshape(-1, program.tile_size, program.tile_size)


@with_gaps
@programs
@pytest.mark.parametrize("node", ["block1_keys", "block1_values"])
def test_keys_become_rows_and_values_become_columns(node, program, gaps):
    unit, script, shape, side = KeyValueTranspose(program), Script(), program.network.shape, program.tile_size
    vectors, lanes = program.plan.vectors, program.plan.lanes
    head = np.random.default_rng(0).integers(-127, 128, (program.groups, vectors, shape.head_width))
    start, due, ends = 0, [], []
    for instruction in instructions_for(program, node)[: len(program.parts) if node == "block1_keys" else 1]:
        groups, channels = result_order(program, instruction)
        firsts = arrivals(len(groups) // lanes, gaps, first=start + 1, spacing=max(vectors, lanes))
        cycles = firsts[:, None] + np.arange(lanes)
        script.start(start, unit.instruction, instruction)
        script.send(cycles.ravel(), unit.i, head[instruction.target // vectors + groups, :, channels])
        due += (cycles[:, -1:] + latency.TRANSPOSE + np.arange(vectors)).ravel().tolist()
        ends.append(due[-1])
        start = due[-1] + 1
    writes, done = script.run(unit, unit.o, unit.done, cycles=start + 8, reset_after=10)
    assert (list(writes), high(done)) == (due, ends)

    tiles = head.reshape(shape.tokens // side, side, -1, side) % 256
    tiles = tiles.transpose((2, 0, 1, 3) if node == "block1_keys" else (2, 0, 3, 1)).reshape(-1, side, side)
    memory = written(program, writes.values())
    assert memory[program.head_tile :].tolist() == tiles.tolist()
    assert (memory[: program.head_tile] == UNWRITTEN).all()
