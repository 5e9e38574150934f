from dataclasses import replace

import numpy as np
import pytest
from streams import high
from transformer_units import RESIDENT, STREAMED, Script, arrivals, timed

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.instructions import TO_RESIDUALS, Finish, Instruction, Unit
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import RECIPROCAL_FRACTION
from nilm_fpga.hdl.transformer.finish import Finisher


@pytest.mark.parametrize(
    ("program", "loaded", "gaps"), [(RESIDENT, False, True), (STREAMED, True, False)], ids=["one", "two"]
)
def test_each_instruction_takes_its_own_path_with_one_or_two_scores_a_beat(program, loaded, gaps):
    rng, script, per_beat = np.random.default_rng(0), Script(), program.scores_per_beat
    tables, vectors = rng.integers(-128, 128, (2, 1024)), program.plan.vectors
    content = tables.astype("i1").tobytes()
    unit = Finisher(program, bytes(len(content)) if loaded else content)
    if loaded:
        script.load(unit.load, content)

    softmax, row = Instruction(Unit.MULTIPLY, finish=Finish.EXPONENTIATE), program.network.shape.tokens
    scores = rng.integers(-90, 90, (program.groups, vectors, row))
    terms = operations.exponentiate(scores)
    starts = 1 + 4 * latency.SOFTMAX_ROW_SPACING // 2 * np.arange(program.groups)
    cycles = starts[:, None] + arrivals(row // per_beat, gaps)
    script.start(0, unit.instruction, softmax)
    script.send(cycles.ravel(), unit.i, scores.swapaxes(1, 2).reshape(-1, per_beat, vectors))
    due = cycles[:, -1:] + latency.EXPONENTIATE + np.arange(row // per_beat)
    operands = timed(due + latency.MERGE, terms.swapaxes(1, 2).reshape(-1, per_beat, vectors))
    reciprocals = timed(due[:, -1] + latency.SOFTMAX_RECIPROCAL, 2**RECIPROCAL_FRACTION // terms.sum(-1))

    start = max(reciprocals) + 1
    for finish, table in [(each, 0) for each in Finish if each != softmax.finish] + [(Finish.LOOK_UP, 1)]:
        values, cycles = rng.integers(-9000, 9000, (4, per_beat, vectors)), arrivals(4, gaps, first=start + 1)
        script.start(start, unit.instruction, replace(softmax, finish=finish, table=table))
        script.send(cycles, unit.i, values)
        copies, start = values[:, [0] * per_beat], cycles[-1] + 8
        if finish == Finish.LOOK_UP:
            operands |= timed(
                cycles + latency.LOOK_UP + latency.MERGE, operations.look_up(copies, tables[table])
            )
        elif finish not in TO_RESIDUALS:
            operands |= timed(cycles + latency.NARROW + latency.MERGE, operations.narrow(copies))
    *seen, done = script.run(unit, unit.o, unit.reciprocals, unit.softmax_done, cycles=start, reset_after=80)
    assert seen == [operands, reciprocals]
    assert high(done) == [max(reciprocals)]
