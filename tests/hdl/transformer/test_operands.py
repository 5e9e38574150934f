import numpy as np
from streams import high
from transformer_units import Script, arrivals, instructions_for, programs, result_order, with_gaps

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.instructions import TO_OPERANDS, Finish
from nilm_fpga.hdl.transformer.operands import OperandRams

WRITES = {
    "normalised": [("embedded", 0), ("embedded", -1)],
    # Keys and residual sums pass the scratch RAM's port too, and must leave it alone.
    "scratch": [("block1_scores", 0), ("block1_expanded", 0), ("block1_keys", 0), ("block1_merged", 0)],
}


def write(script, program, writer, instruction, start, memory, gaps):
    """Sends random bytes, and keeps in `memory` those that belong there. Returns the last one's cycle."""
    (groups, channels), copies = result_order(program, instruction), len(writer.values.payload)
    values = np.random.default_rng(start).integers(-128, 128, (len(groups), program.plan.vectors))
    beats = values if instruction.finish == Finish.EXPONENTIATE else values.repeat(copies, axis=0)
    beats = beats.reshape(-1, copies, program.plan.vectors)
    script.start(start, writer.instruction, instruction)
    script.send(cycles := arrivals(len(beats), gaps, first=start + 1), writer.values, beats)
    if instruction.finish in TO_OPERANDS:
        word, column = np.divmod(channels, program.tile_size)
        memory[instruction.target + groups * instruction.target_stride + word, :, column] = values
    return cycles[-1]


@with_gaps
@programs
def test_both_rams_are_written_at_once_and_read_by_own_earlier_or_blank_token(program, gaps):
    rng, script, unit, vectors = (
        np.random.default_rng(0),
        Script(),
        OperandRams(program),
        program.plan.vectors,
    )
    depths = {"normalised": program.normalised_words, "scratch": program.scratch_words}
    memories = {name: np.zeros((depth, vectors, program.tile_size), int) for name, depth in depths.items()}
    ends, cycle = {name: [] for name in WRITES}, 0
    for name, steps in WRITES.items():
        start = 0
        for node, number in steps:
            instruction = instructions_for(program, node)[number]
            last = write(script, program, getattr(unit, name), instruction, start, memories[name], gaps)
            ends[name] += [last + latency.OPERAND_WRITE] * (instruction.finish in TO_OPERANDS)
            start = last + 3
        cycle = max(cycle, start)

    expected = {}
    for name, memory in memories.items():
        for address in range(len(memory)):
            scratch, blank = name == "scratch", rng.integers(2**vectors) * (address % 3 == 2)
            last, earlier = rng.integers(depths["normalised"]), address % 2 * (not scratch)
            request = {"address": address, "last_address": int(last), "scratch": scratch, "earlier": earlier}
            script.set(cycle, unit.request, request | {"blank": int(blank)})
            words = memory[address] if scratch else np.array([*memory[address, :-1], memory[last, -1]])
            words = np.roll(words, earlier, axis=0) * (~blank >> np.arange(vectors) & 1)[:, None]
            expected[cycle + latency.REGISTERED_READ], cycle = words.tolist(), cycle + 1
    watched = unit.words, unit.normalised.done, unit.scratch.done
    words, *done = script.run(unit, *watched, cycles=max(expected) + 1, reset_after=6)
    assert {cycle: words[cycle] for cycle in expected} == expected
    assert [high(each) for each in done] == list(ends.values())
