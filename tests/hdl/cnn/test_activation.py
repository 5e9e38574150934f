import numpy as np
import pytest
import streams

from nilm_fpga.golden.cnn import layers
from nilm_fpga.golden.integers import Format
from nilm_fpga.hdl.cnn.activation import Relu


@streams.gaps
@pytest.mark.parametrize("signed", [True, False])
def test_every_value_in_every_place_of_a_beat(pace, signed):
    twin, source = layers.Relu("relu"), layers.MapShape(4, 3, Format(4, signed))
    values = np.arange(source.format.min, source.format.max + 1)
    beats = np.stack([np.roll(values, 3 * place) for place in range(6)], axis=1)
    relu = Relu(source, twin.result_shape(source), pixels=2)
    results = streams.run(relu, beats.tolist(), len(beats), pace, before_reset=[[1] * 6], stays=0, linger=5)
    assert [list(beat) for _, beat in results] == twin(beats).tolist()
    if pace == (1, 1):
        assert [cycle for cycle, _ in results] == list(range(relu.latency, relu.latency + len(beats)))
