import random

import pytest
from streams import Circuit, trace

from nilm_fpga.hdl.stream.credits import Credits


@pytest.mark.parametrize(("most", "initial"), [(1, 0), (1, 1), (2, 2), (3, 1), (4, 0), (5, 5)])
def test_the_count_runs_between_empty_and_full_and_a_reset_restores_it(most, initial):
    rng, counts, spent, returned = random.Random(0), [initial], [], []
    for cycle in range(200):
        spent.append(counts[-1] > 0 and rng.random() < 0.5)
        returned.append(counts[-1] - spent[-1] < most and rng.random() < 0.5)
        counts.append(initial if cycle == 90 else counts[-1] - spent[-1] + returned[-1])
    assert set(counts) == set(range(most + 1))

    def build(m, spent, returned):
        return Credits(m, most=most, initial=initial, spent=spent, returned=returned, name="credits")

    circuit, driven = Circuit(build, spent=1, returned=1), {"spent": spent, "returned": returned}
    got = trace(circuit, driven, ["out.count", "out.available", circuit.out.holds(most)], 201, resets=[90])
    assert got == [counts, [count > 0 for count in counts], [count == most for count in counts]]
