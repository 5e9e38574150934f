import numpy as np
import pytest
import streams

from nilm_fpga.golden.arith.requantise import BIAS, MULTIPLIER, SHIFTS, requantise
from nilm_fpga.golden.cnn.layers import Conv
from nilm_fpga.golden.integers import Format
from nilm_fpga.hdl.arith.requantise import Requantise


@streams.gaps
@pytest.mark.parametrize(
    ("source_bits", "result_bits", "serial"),
    [(16, 9, False), (24, 8, False), (27, 20, False), (35, 9, False), (27, 20, True)],
)
def test_every_shift_at_every_magnitude(pace, source_bits, result_bits, serial):
    source, result, rng = Format(source_bits, True), Format(result_bits, True), np.random.default_rng(0)
    bias = np.array([BIAS.min, BIAS.max, *rng.integers(-300, 300, 10)])
    multiplier = np.array([MULTIPLIER.max] * 4 + [1, 0, *rng.integers(1, MULTIPLIER.max, 6)])
    layer = Conv("conv", np.zeros((12, 1, 1, 1), int), bias, multiplier, np.array(SHIFTS * 3), result_bits)
    sums = rng.integers(source.min, source.max, (40, 12)) >> rng.integers(0, source_bits, (40, 12))
    sums[:2] = [[source.min], [source.max]]
    stage = Requantise(
        layer.scaling_bytes(source),
        source=source,
        biased=Format(max(source_bits, BIAS.bits) + 1, True),
        result=result,
        lanes=2,
        vectors=1,
        serial=serial,
    )
    beats = np.repeat(sums.reshape(-1, 2, 1), MULTIPLIER.bits if serial else 1, axis=0).tolist()
    pace = (1, 1) if serial else pace
    cycles, got = zip(*streams.run(stage, beats, 240, pace, before_reset=beats[:3], linger=30), strict=True)
    assert [lane[0] for beat in got for lane in beat] == requantise(
        sums, bias, multiplier, layer.shift, result
    ).ravel().tolist()
    assert pace != (1, 1) or cycles[0] == stage.latency
