from dataclasses import replace

import numpy as np
import pytest
from streams import high
from transformer_units import RESIDENT, STREAMED, Script, instructions_for, result_order, timed

from nilm_fpga.golden.plan.latency import mac
from nilm_fpga.golden.plan.products import Products
from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.instructions import Finish
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import OPERAND
from nilm_fpga.hdl.transformer.matrix import MatrixEngine


class Rams:
    """Random operands and weights, a third of them at full scale, which answer as the core's RAMs do."""

    def __init__(self, program, engine):
        rng, self.program, side = np.random.default_rng(0), program, program.tile_size
        shape = (2, 2 ** len(engine.request.address), program.plan.vectors, side)
        self.operands = rng.integers(-190, 190, shape).clip(-128, 127)
        words = (2 ** len(engine.address), program.plan.lanes, side)
        self.words = rng.integers(-190, 190, words).clip(-127, 127)

    def read_operands(self, request):
        words = self.operands[request["scratch"], request["address"]].copy()
        if not request["scratch"]:
            words[-1] = self.operands[0, request["last_address"], -1]
        shown = ~request["blank"] >> np.arange(len(words)) & 1
        return (np.roll(words, request["earlier"], axis=0) * shown[:, None]).tolist()

    def read_weights(self, address):
        word = self.words[address].copy()
        word[1::2] -= word[::2] < 0
        return word.tolist()

    def sums(self, instruction):
        """By group, vector and channel."""
        program, groups, beats = self.program, np.arange(instruction.groups), np.arange(instruction.beats)
        if instruction.paired:
            half = instruction.beats // 2
            tokens = self.operands[0, : program.groups * half].reshape(
                program.groups, half, -1, len(self.words.T)
            )
            pairs = operations.pair(tokens.swapaxes(1, 2).reshape(program.network.shape.tokens, -1))
            pairs = np.pad(pairs, ((0, program.plan.vectors - 1), (0, 0)))
            rows = pairs.reshape(program.groups + 1, program.plan.vectors, -1)[
                instruction.source // half + groups
            ]
        else:
            addresses = instruction.source + groups[:, None] * instruction.source_stride + beats
            rows = self.operands[int(instruction.from_scratch), addresses].swapaxes(1, 2)
            rows = rows.reshape(len(groups), program.plan.vectors, -1)
        firsts = np.add.outer(np.arange(instruction.panels) * instruction.beats, np.arange(instruction.bands))
        tiles = instruction.weights + firsts.reshape(-1, 1) + beats * instruction.weight_stride
        tiles = tiles % program.head_tile if instruction.streamed else tiles
        matrix = self.words.reshape(-1, program.tile_size, program.tile_size)[tiles].swapaxes(1, 2)
        return rows @ matrix.reshape(-1, rows.shape[-1]).T


def workload(program):
    """One instruction of each kind, some cut short, and both ends of the window for the paired one."""
    last = {step.result: step.instruction for step in program.steps}
    short = [replace(last[f"block1_{name}"], groups=2) for name in ("keys", "scores", "context", "reduced")]
    paired = [replace(each, panels=1) for each in instructions_for(program, "decoded")]
    wrapping = replace(last["block1_expanded"], groups=1, weights=program.head_tile - 1)
    return [*short, *paired, *[wrapping] * program.plan.streamed]


@pytest.mark.parametrize(
    ("program", "grants_every"),
    [(RESIDENT, 1), (STREAMED, 1), (STREAMED, 7)],
    ids=["resident", "streamed", "late"],
)
def test_every_kind_of_product_is_exact_and_waits_only_for_streamed_weights(program, grants_every):
    engine, script, lanes = MatrixEngine(program), Script(), program.plan.lanes
    rams, pipeline = Rams(program, engine), mac(Products(OPERAND, program.tile_size, 0))
    pipeline += latency.ADDRESS + latency.REGISTERED_READ + latency.UNLOAD
    script.memory(engine.request, engine.operands, rams.read_operands, latency.REGISTERED_READ)
    script.memory(engine.address, engine.weights, rams.read_weights, latency.REGISTERED_READ)

    start, claims, claiming, expected = 0, {}, [], {}
    for instruction in workload(program):
        script.start(start, engine.instruction, instruction)
        (groups, channels), cycle, due = result_order(program, instruction), start + latency.BEGIN, []
        per_beat = program.scores_per_beat if instruction.finish == Finish.EXPONENTIATE else 1
        for _ in range(instruction.panels):
            if instruction.streamed:
                claiming += range(cycle, cycle + -cycle % grants_every + 1)
                claims[claiming[-1]], cycle = instruction.beats, claiming[-1] + latency.CLAIM
            for _ in range(len(groups) // instruction.panels // lanes):
                due += [cycle + instruction.beats - 1 + pipeline + at for at in range(lanes // per_beat)]
                cycle += instruction.period
        expected |= timed(due, rams.sums(instruction)[groups, :, channels].reshape(len(due), per_beat, -1))
        if instruction.pad_last:
            beyond = np.array(due)[groups == groups[-1]]
        start = due[-1] + 2
    script.pulse(range(0, start, grants_every), engine.claim.ready)
    sums, granted, asking = script.run(
        engine, engine.o, engine.claim, engine.claim.valid, cycles=start + 8, reset_after=20
    )
    assert list(sums) == list(expected)
    for cycle in beyond:  # of the group beyond the window, only the first token is used
        expected[cycle][0][1:] = sums[cycle][0][1:]
    assert {cycle: sums[cycle][: len(beat)] for cycle, beat in expected.items()} == expected
    assert (granted, high(asking)) == (claims, claiming)
