# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
import streams
from amaranth import Cat, Module, Signal, signed

from nilm_fpga.golden.integers import Format
from nilm_fpga.golden.plan.products import Products
from nilm_fpga.hdl.arith.mac import Mac
from nilm_fpga.hdl.arith.parameter_ram import LOAD
from nilm_fpga.hdl.stream.pipeline import Pipeline
from nilm_fpga.hdl.stream.ports import Stage
from nilm_fpga.hdl.stream.values import bits, shape_of
from nilm_fpga.sim.bench import Bench, Stimulus
from nilm_fpga.sim.cxxrtl import CxxrtlEngine

SIGNED, UNSIGNED = Format(8, True), Format(8, False)


@pytest.mark.parametrize(
    ("products", "lanes", "sharing", "contexts", "steps", "pace"),
    [
        (Products(UNSIGNED, 5, 1), 2, 2, 2, 3, (1, 1)),
        (Products(SIGNED, 9, 0), 3, 2, 3, 2, (0.5, 1)),
        (Products(SIGNED, 1, 0), 2, 1, 1, 3, (0.5, 1)),
        (Products(SIGNED, 0, 7), 1, 2, 1, 1, (1, 1)),
        (Products(Format(3, False), 2, 3), 2, 2, 2, 2, (0.7, 1)),
    ],
    ids=str,
)
def test_interleaved_sums_of_extreme_and_random_products(products, lanes, sharing, contexts, steps, pace):
    operand, terms, rng = products.operand, products.dsp_terms + products.lut_terms, np.random.default_rng(0)
    shape = (16, steps, contexts)  # sums, the beats of each, and those that are interleaved
    operands = rng.integers(operand.min, operand.max + 1, (*shape, 2, terms))
    weights = rng.integers(-127, 128, (*shape, lanes, terms))
    operands[:10] = rng.choice([operand.min, operand.max], (10, 1, contexts, 2, 1))
    weights[:10] = rng.choice([-127, -1, 127], (10, 1, contexts, lanes, 1), p=[0.4, 0.2, 0.4])
    lent, packed = weights.copy(), products.dsp_terms * (sharing == 2)
    lent[..., 1::2, :packed] -= weights[..., :-1:2, :packed] < 0
    # In every other sum the contexts take turns. In the rest, each has all its beats together.
    order = sorted(np.ndindex(shape), key=lambda at: (at[0], at[2] * (at[0] % 2)))
    beats = [
        {
            "operands": operands[at].tolist(),
            "weights": lent[at].tolist(),
            "context": at[2],
            "first": at[1] == 0,
            "last": at[1] == steps - 1,
        }
        for at in order
    ]
    mac = Mac(
        products, vectors=2, lanes=lanes, length=steps * terms, contexts=contexts, products_per_dsp=sharing
    )
    got = streams.run(mac, beats, 16 * contexts, pace, before_reset=beats[:5], stays=0, linger=20)
    expected = np.einsum("sbclt,sbcvt->sclv", weights, operands).reshape(-1, lanes, 2)
    assert [sums for _, sums in got] == expected.tolist()
    assert pace != (1, 1) or got[0][0] == (steps - 1) * contexts + mac.latency


class Exhaust(Stage):
    """Puts every pair of weights through full cascades, and counts the errors.

    Each pair meets 2^`operand_bits` operands: all of them at 8, or else those around zero and the limits.
    """

    CASES = (
        (Products(SIGNED, 4, 1), True),
        (Products(UNSIGNED, 2, 1), True),
        (Products(SIGNED, 4, 0), False),  # a planted fault: the borrow is left out
    )

    def __init__(self, operand_bits):
        self.operand_bits = operand_bits
        super().__init__(1, 32 * len(self.CASES))
        self.load, self.taps = LOAD.create(), {"errors": self.o}

    def elaborate(self, platform):
        m, count, errors = Module(), Signal(17 + self.operand_bits), []
        *lowest, middle, highest = count[16:-1]
        m.d.sync += count.eq(count + 1)
        low, high, pipeline = count[:8].as_signed(), count[8:16].as_signed(), Pipeline(m)
        for products, lends in self.CASES:
            terms, operand = products.dsp_terms + products.lut_terms, Signal(shape_of(products.operand))
            m.submodules += (mac := Mac(products, vectors=1, lanes=2, length=terms))
            lent = (high - (low[-1] & lends))[:8]
            weights = Cat([low] * terms, [lent] * products.dsp_terms, [high] * products.lut_terms)
            m.d.comb += operand.eq(Cat(lowest, middle.replicate(7 - len(lowest)), highest))
            m.d.comb += bits(mac.i.payload).eq(Cat([operand] * terms, weights, 1, 1))
            m.d.comb += mac.i.valid.eq((low != -128) & (high != -128))
            right = [
                pipeline.register(
                    weight * operand * terms, "right", cycles=products.delay + 1, shape=signed(20)
                )
                == got[0]
                for weight, got in zip((low, high), mac.o.payload, strict=True)
            ]
            errors.append(Signal(32))
            m.d.sync += errors[-1].eq(errors[-1] + (mac.o.valid & ~Cat(right).all()))
        m.d.comb += [self.o.payload.eq(Cat(errors)), self.o.valid.eq(count == 2 ** (len(count) - 1) + 16)]
        return m


@pytest.mark.parametrize("operand_bits", [4, pytest.param(8, marks=pytest.mark.full_size)])
def test_packed_and_lut_products_are_right_for_all_pairs_of_weights(operand_bits):
    """A cascade is linear, so equal terms and extreme operands reach the ends of its low lane's range."""
    always, nothing = np.ones(1, bool), np.zeros((0, 1), np.uint32)
    engine, limit = CxxrtlEngine(Bench(Exhaust(operand_bits))), 2 ** (17 + operand_bits)
    stimulus = Stimulus(0, b"", nothing, nothing[:, 0], always, always, outputs=1, linger=0, limit=limit)
    ((signed_errors, unsigned_errors, planted),) = engine(stimulus)["errors"].words
    assert (signed_errors, unsigned_errors) == (0, 0)
    # The fault shows for each negative low weight, with any high one and any operand but 0.
    assert planted == 127 * 255 * (2**operand_bits - 1)


def test_operands_too_wide_to_pack_are_refused():
    with pytest.raises(ValueError, match="up to 8 bits"):
        Mac(Products(Format(9, True), 1, 0), vectors=1, lanes=2, length=1)


@pytest.mark.parametrize(("contexts", "depths"), [(1, []), (2, [2])])
def test_only_interleaved_sums_need_a_memory(contexts, depths):
    mac = Mac(Products(SIGNED, 1, 0), vectors=1, lanes=1, length=2, contexts=contexts)
    assert [each.depth for each in streams.memories(mac)] == depths
