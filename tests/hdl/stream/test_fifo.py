import random

import pytest
import streams

from nilm_fpga.golden.plan.latency import BUFFER, RAM
from nilm_fpga.hdl.stream.fifo import Buffer, DeepBuffer, Elastic, Queue


@pytest.mark.parametrize(("depth", "block"), [(1, None), (3, False), (4, True)])
def test_a_queue_shows_each_beat_after_its_pop_from_empty_to_full(depth, block):
    rng, waiting, pushes, pops, levels, popped = random.Random(0), [], [], [], [], {}
    for cycle in range(200):
        levels.append(len(waiting))
        pushes.append(len(waiting) < depth and rng.random() < 0.6)
        pops.append(bool(waiting) and rng.random() < 0.5)
        if pops[-1]:
            popped[cycle + RAM] = waiting.pop(0)
        waiting = [] if cycle == 77 else waiting + [cycle] * pushes[-1]
    assert set(levels) == set(range(depth + 1))
    driven = {"i.valid": pushes, "i.payload": range(200), "pop": pops}
    queue = Queue(8, depth=depth, block=block)
    available, head = streams.trace(queue, driven, ["available", "head"], 200 + RAM, resets=[77])
    assert available[:200] == [level > 0 for level in levels]
    assert {cycle: head[cycle] for cycle in popped} == popped


@pytest.mark.parametrize("depth", [1, 2, 5])
def test_a_buffer_holds_its_depth_through_a_stall(depth):
    driven = {"i.valid": [1] * depth, "i.payload": range(1, 9), "o.ready": lambda cycle: cycle >= 10}
    valid, payload = streams.trace(Buffer(8, depth=depth), driven, ["o.valid", "o.payload"], 20)
    assert streams.high(valid) == list(range(BUFFER, 10 + depth))
    assert payload[BUFFER : 10 + depth] == [1] * (10 - BUFFER) + list(range(1, depth + 1))


@pytest.mark.parametrize(("depth", "style"), [(1, None), (2, "distributed")])
def test_a_buffer_is_in_lut_ram_unless_it_is_one_register(depth, style):
    assert [each.attrs.get("ram_style") for each in streams.memories(Buffer(8, depth=depth))] == [style]


@pytest.mark.parametrize("stalled", [0, 40])
def test_a_deep_buffer_holds_its_depth_in_block_ram_and_gives_a_beat_a_cycle_after_a_reset(stalled):
    driven = {"i.valid": [1] * 25, "i.payload": range(25), "o.ready": lambda cycle: cycle >= stalled}
    fifo = DeepBuffer(8, depth=20)
    valid, payload = streams.trace(fifo, driven, ["o.valid", "o.payload"], 70, resets=[4])
    first = max(5 + fifo.latency, stalled)
    assert streams.high(valid) == list(range(5 + fifo.latency, first + 20))
    assert payload[first : first + 20] == list(range(5, 25))
    assert "block" in [each.attrs.get("ram_style") for each in streams.memories(DeepBuffer(8, depth=20))]


@streams.paces
@pytest.mark.parametrize("depth", [None, 1, 3, 8])
def test_an_elastic_pipe_loses_nothing_however_small_its_buffer(pace, depth):
    stage = Elastic(streams.Delay(width=8, cycles=4), depth=depth)
    got = streams.payloads(stage, range(40), 40, pace, before_reset=[99] * 5, stays=0, linger=20)
    assert got == list(range(40))


@pytest.mark.parametrize(("depth", "keeps_up"), [(None, True), (6, False)])
def test_the_default_depth_is_the_least_that_sustains_a_beat_a_cycle(depth, keeps_up):
    stage = Elastic(streams.Delay(width=8, cycles=4), depth=depth)
    cycles = [cycle - stage.latency for cycle, _ in streams.run(stage, range(20), 20, linger=20)]
    assert (cycles == list(range(20))) == keeps_up
