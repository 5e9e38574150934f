from itertools import product

import pytest
from amaranth import Cat, Module, Signal
from streams import high
from transformer_units import RESIDENT, Script, arrivals, with_gaps

from nilm_fpga.golden.plan.transformer.instructions import Instruction, Unit
from nilm_fpga.hdl.transformer.loops import Loop, LoopNest
from nilm_fpga.hdl.transformer.sequencer import instructions


@with_gaps
def test_a_loop_counts_to_each_new_count_and_a_start_rewinds_it_in_mid_count(gaps):
    m, script, count, step, start = Module(), Script(), Signal(3), Signal(), Signal()
    loop, expected, cycle = Loop(m, count, step, start=start, name="loop"), {}, 0
    watched = loop.first, loop.last, loop.offset(3, bits=4, origin=5), loop.offset(1, bits=3), loop.wraps
    for length in (5, 1, 2, 7, 3):
        script.set(cycle, count, length)
        script.pulse([cycle], start)
        script.pulse(steps := arrivals(2 * length + 1, gaps, first=cycle + 1), step)
        for now in range(cycle + 1, cycle := steps[-1] + 2):
            index = sum(steps < now) % length
            last = index == length - 1
            expected[now] = (index == 0, last, (5 + 3 * index) % 16, index, last and now in steps)
    seen = list(zip(*script.run(m, *watched, cycles=cycle, reset_after=3), strict=True))
    assert {now: seen[now] for now in expected} == expected


@with_gaps
@pytest.mark.parametrize(
    ("panels", "groups", "turns", "bands"), [(3, 2, None, 1), (1, 3, None, 3), (1, 2, 3, 2), (1, 1, None, 1)]
)
def test_a_nest_runs_over_panels_groups_turns_and_bands(panels, groups, turns, bands, gaps):
    m, script, step, port = Module(), Script(), Signal(), instructions(RESIDENT).create()
    loops, order = LoopNest(m, port, step, turns=turns), [panels, groups, turns or 1, bands]
    indices = list(product(*map(range, order)))
    sizes = {"panels": panels, "groups": groups, "bands": bands}
    script.start(0, port, Instruction(Unit.MULTIPLY, **sizes, target=7, target_stride=5))
    script.pulse(steps := arrivals(len(indices), gaps, first=2, spacing=2), step)
    watched = loops.row(6), loops.channel_block(), loops.group.wraps, Cat(loops.panel.wraps)
    rows, blocks, panel_ends, ends = script.run(m, *watched, cycles=steps[-1] + 4, reset_after=5)
    assert [rows[now] for now in steps] == [7 + 5 * group for _, group, _, _ in indices]
    assert [blocks[now] for now in steps] == [panel + band for panel, _, _, band in indices]
    assert high(panel_ends) == steps.reshape(panels, -1)[:, -1].tolist()
    assert high(ends) == [steps[-1]]
