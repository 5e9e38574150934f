import pytest
from streams import high
from transformer_units import RESIDENT, Script, fields

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.instructions import Unit
from nilm_fpga.hdl.transformer.sequencer import Sequencer, instruction_layout


def test_each_field_is_just_wide_enough_and_has_at_least_one_bit():
    widths = {name: field.width for name, field in instruction_layout(RESIDENT)}
    assert [widths[name] for name in ("unit", "groups", "streamed", "table")] == [2, 3, 1, 1]


@pytest.mark.parametrize("norm_cycles", [1, 2, 9, 40])
def test_instructions_start_in_order_beside_a_layer_norm_until_one_waits_for_it(norm_cycles):
    sequencer, script, starts = Sequencer(RESIDENT), Script(), {}
    due, resumes, numbers = 1, 0, range(len(RESIDENT.steps))
    for number in [*numbers, *numbers[:3]]:
        instruction = RESIDENT.steps[number].instruction
        start = max(due, resumes) if instruction.waits_for_norm else due
        starts[start] = number
        if instruction.unit == Unit.NORM:
            script.pulse([start + norm_cycles], sequencer.norm_done)
            due, resumes = start + latency.HANDOVER, start + norm_cycles + latency.RESUME
        else:
            script.pulse([end := start + 1 + number % 4], sequencer.done)
            due = end + latency.HANDOVER

    def started(*units):
        program = {cycle: RESIDENT.steps[number].instruction for cycle, number in starts.items()}
        return {cycle: fields(each) for cycle, each in program.items() if each.unit in units}

    watched = sequencer.instruction, sequencer.norm, sequencer.multiply, sequencer.emit
    every, norms, multiplies, emits, steps, norm_steps = script.run(
        sequencer, *watched, sequencer.step, sequencer.norm_step, cycles=max(starts) + 1, reset_after=8
    )
    assert (every, norms) == (started(*Unit), started(Unit.NORM))
    assert (high(multiplies), high(emits)) == (list(started(Unit.MULTIPLY)), list(started(Unit.EMIT)))
    assert {cycle: steps[cycle] for cycle in starts} == starts
    for cycle in list(norms)[:-1]:
        assert norm_steps[cycle] == norm_steps[cycle + norm_cycles] == starts[cycle]
