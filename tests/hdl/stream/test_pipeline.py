import random
from operator import add

import pytest
from streams import Circuit, evaluate, trace

from nilm_fpga.hdl.stream.pipeline import Pipeline


@pytest.mark.parametrize(
    ("delay", "expected"),
    [
        (lambda pipeline, x: pipeline.register(x, "x", cycles=0), [1, 2, 3, 4, 5, 6, 7]),
        (lambda pipeline, x: pipeline.register(x, "x"), [0, 1, 2, 3, 4, 5, 6]),
        (lambda pipeline, x: pipeline.register(x, "x", cycles=2, shape=2), [0, 0, 1, 2, 3, 0, 1]),
        (lambda pipeline, x: pipeline.flip_flops(x, "x", 2), [0, 0, 1, 2, 0, 0, 5]),
        (lambda pipeline, x: pipeline.valid(x, cycles=2), [0, 0, 1, 2, 0, 0, 5]),
    ],
    ids=["none", "one", "narrowed", "flip-flops", "valid"],
)
def test_delays_are_exact_and_a_reset_clears_all_but_plain_registers(delay, expected):
    circuit = Circuit(lambda m, x: delay(Pipeline(m), x), x=3)
    assert trace(circuit, {"x": range(1, 8)}, "out", 7, resets=[3]) == expected


@pytest.mark.parametrize(("count", "levels"), [(1, 0), (2, 1), (3, 2), (4, 2), (5, 3), (7, 3)])
def test_a_tree_takes_a_cycle_for_each_level(count, levels):
    cases = [random.Random(seed).choices(range(256), k=count) for seed in range(8)]
    inputs = {f"x{n}": 8 for n in range(count)}
    got = evaluate(lambda m, *x: Pipeline(m).tree(x, add, "sum"), cases, latency=levels, **inputs)
    assert got == [sum(case) for case in cases]


@pytest.mark.parametrize(("count", "cycles"), [(2, 1), (5, 1), (7, 2), (16, 2), (19, 3), (2, 3)])
def test_a_multiplexer_of_several_stages_takes_a_new_index_and_new_choices_in_every_cycle(count, cycles):
    def build(m, index, base):
        return Pipeline(m).select([base + n for n in range(count)], index, "choice", cycles=cycles)

    cases = list(zip(random.Random(0).sample(range(count), count), range(0, 1000, 20), strict=False))
    assert evaluate(build, cases, latency=cycles, index=range(count), base=10) == [
        sum(each) for each in cases
    ]


@pytest.mark.parametrize(
    ("count", "cycles", "registers"), [(16, 2, 4 + 1), (32, 2, 4 + 1), (64, 3, 16 + 4 + 1)]
)
def test_the_stages_of_a_multiplexer_share_the_index_evenly(count, cycles, registers):
    names = []

    class Counting(Pipeline):
        def register(self, value, name):
            names.append(name)
            return super().register(value, name)

    def build(m, index):
        return Counting(m).select(range(count), index, "choice", cycles=cycles)

    assert evaluate(build, [(count - 1,)], latency=cycles, index=range(count)) == [count - 1]
    assert names.count("choice") == registers
