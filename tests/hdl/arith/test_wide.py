import random
from itertools import accumulate

import pytest
import streams
from amaranth import Cat, Module, signed

from nilm_fpga.golden.plan.classifier.latency import CARRY, WIDE_SUM
from nilm_fpga.hdl.arith.wide import LOW_BITS, running_sum, split_add, split_magnitude
from nilm_fpga.hdl.stream.counter import Counter
from nilm_fpga.hdl.stream.pipeline import Pipeline
from nilm_fpga.hdl.stream.ports import Pipe

TERMS = 5


class Sums(Pipe):
    def __init__(self, width):
        super().__init__(signed(width - 3), signed(width))

    def elaborate(self, platform):
        pipeline, valid = Pipeline(m := Module()), self.i.valid
        first = Counter(m, TERMS, valid, name="term").first
        total = running_sum(
            m, self.i.payload, width=len(self.o.payload), valid=valid, first=first, name="sum"
        )
        low = pipeline.register(total[:LOW_BITS], "low", cycles=CARRY)
        m.d.comb += self.o.payload.eq(Cat(low, total[LOW_BITS:]))
        m.d.comb += self.o.valid.eq(pipeline.valid(valid, cycles=WIDE_SUM))
        return m


@streams.gaps
@pytest.mark.parametrize("width", [LOW_BITS, LOW_BITS + 1, 2 * LOW_BITS])
def test_sums_that_follow_each_other_with_no_pause_keep_their_carries_apart(width, pace):
    rng, limit = random.Random(0), 2 ** (width - 4)
    sums = [[rng.choice([-1, 1, -limit, rng.randrange(limit)]) for _ in range(TERMS)] for _ in range(20)]
    beats = [term for terms in sums for term in terms]
    got = streams.payloads(Sums(width), beats, len(beats), pace, before_reset=[-1] * 3, stays=0, linger=9)
    assert got == [total for terms in sums for total in accumulate(terms)]


def test_a_sum_that_needs_a_third_chain_is_refused():
    with pytest.raises(ValueError, match="cannot add 69 bits"):
        split_magnitude(None, Cat([0] * (2 * LOW_BITS + 1)).as_signed())


@pytest.mark.parametrize("width", [LOW_BITS, LOW_BITS + 1])
def test_a_carry_into_the_high_half_comes_late(width):
    def build(m, a, carry):
        return split_add(m, a, Cat(), width=width, carry=carry)

    got = streams.evaluate(build, [(2**LOW_BITS - 1, 1)] * (CARRY + 1), a=width, carry=1)
    assert got == [0] * CARRY + [2**LOW_BITS % 2**width]


@pytest.mark.parametrize("width", [8, LOW_BITS + 3])
def test_magnitudes_at_the_limits(width):
    values = [0, 1, -1, -(2 ** (width - 3)), -(2 ** (width - 1)), 2 ** (width - 1) - 1]
    cases = [(value,) for value in values for _ in range(CARRY + 1)]
    got = streams.evaluate(split_magnitude, cases, value=signed(width))
    assert got[CARRY :: CARRY + 1] == [abs(value) for value in values]
