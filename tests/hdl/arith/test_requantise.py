import numpy as np
import pytest
import streams
from amaranth import signed

from nilm_fpga.golden.arith.requantise import BIAS, MULTIPLIER, SHIFTS, requantise, scaling_records
from nilm_fpga.golden.integers import Format
from nilm_fpga.golden.plan.latency import SHIFT_AND_SATURATE
from nilm_fpga.hdl.arith.requantise import Requantise, shift_and_saturate
from nilm_fpga.hdl.stream.pipeline import Pipeline


@pytest.mark.parametrize(
    ("source_bits", "result_bits", "channels", "serial", "pace"),
    [
        (16, 9, 12, False, (1, 1)),
        (24, 8, 12, False, (0.5, 1)),
        (35, 20, 12, False, (0.5, 1)),
        (27, 9, 132, False, (1, 1)),  # so many channels that they are in block RAM
        (27, 20, 12, True, (1, 1)),
    ],
)
def test_every_shift_at_every_magnitude_with_loaded_parameters(
    source_bits, result_bits, channels, serial, pace
):
    source, result, rng = Format(source_bits, True), Format(result_bits, True), np.random.default_rng(0)
    bias = np.array([BIAS.min, BIAS.max, *rng.integers(-300, 300, channels - 2)])
    multiplier = np.array([MULTIPLIER.max] * 4 + [1, 0, *rng.integers(1, MULTIPLIER.max, channels - 6)])
    shift, shape = np.resize(SHIFTS, channels), ((60 if serial else 264) // channels, 2, channels)
    sums = rng.integers(source.min, source.max, shape) >> rng.integers(0, source_bits, shape)
    sums[0] = [[source.min], [source.max]]
    records = scaling_records(bias, multiplier, shift)
    load = records if pace != (1, 1) else b""
    stage = Requantise(
        bytes(len(records)) if load else records,
        source=source,
        biased=Format(max(source_bits, BIAS.bits) + 1, True),
        result=result,
        lanes=2,
        vectors=2,
        serial=serial,
    )

    def in_beats(values):
        return values.swapaxes(1, 2).reshape(-1, 2, 2)

    expected = in_beats(requantise(sums, bias, multiplier, shift, result)).tolist()
    beats = np.repeat(in_beats(sums), MULTIPLIER.bits if serial else 1, axis=0).tolist()
    got = streams.run(
        stage, beats, len(expected), pace, before_reset=beats[:3], load=load, stays=0, linger=30
    )
    assert [values for _, values in got] == expected
    assert pace != (1, 1) or got[0][0] == stage.latency


@pytest.mark.parametrize(("bits", "result_bits"), [(20, 8), (41, 9), (52, 9), (44, 20)])
def test_every_bit_above_the_result_saturates_and_none_within_it(bits, result_bits):
    result = Format(result_bits, True)
    products = [x for bit in range(bits - 1) for x in (2**bit - 1, 2**bit, -(2**bit), -(2**bit) - 1)]
    cases = [(product, index) for product in products for index in range(len(SHIFTS))]

    def build(m, product, index):
        return shift_and_saturate(Pipeline(m), product, index, result)

    got = streams.evaluate(build, cases, latency=SHIFT_AND_SATURATE, product=signed(bits), index=2)
    assert got == result.saturate(np.array([product >> SHIFTS[index] for product, index in cases])).tolist()
