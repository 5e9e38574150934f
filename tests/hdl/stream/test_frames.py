import networks
import numpy as np
import pytest
import streams

from nilm_fpga.golden.packets import Flags, Result, read_packets
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.cnn.core import Cnn


def frame(pixels):
    return [{"data": int(pixel), "last": n == len(pixels) - 1} for n, pixel in enumerate(pixels)]


def packets(core, beats, count, pace, **options):
    words = streams.payloads(core, beats, 4 * count, pace, **options)
    assert [word.last for word in words] == [0, 0, 0, 1] * count
    return list(read_packets(np.array([word.data for word in words], "<u4").tobytes()))


def golden(network, pixels, sequence, flags=0):
    image = np.pad(pixels[:100], (0, max(100 - len(pixels), 0))).reshape(1, 10, 10)
    (winner,), (probabilities,), _ = network(image)
    return Result(sequence, Flags(flags), winner, tuple(probabilities))


@streams.paces
def test_short_and_long_frames_are_flagged_and_the_next_is_right(pace):
    network, rng = networks.tiny(), np.random.default_rng(0)
    short, long = Flags.SHORT_FRAME, Flags.LONG_FRAME
    cases = [(1, short), (100, 0), (99, short), (101, long), (100, 0), (250, long), (40, short), (100, 0)]
    frames = [rng.integers(0, 256, length) for length, _ in cases]
    beats = [beat for pixels in frames for beat in frame(pixels)]
    assert packets(Cnn(network, resolve_plan(network)), beats, len(cases), pace) == [
        golden(network, pixels, n, flags)
        for n, (pixels, (_, flags)) in enumerate(zip(frames, cases, strict=True))
    ]


@pytest.mark.parametrize("cycles", [37, 120, 165, 195, 218])
def test_a_reset_anywhere_leaves_nothing_behind(cycles):
    network, rng = networks.tiny(), np.random.default_rng(0)
    earlier, pixels = rng.integers(0, 256, (2, 100))
    core = Cnn(network, resolve_plan(network))
    assert packets(core, frame(pixels), 1, (1, 1), before_reset=(frame(earlier) * 3)[:cycles]) == [
        golden(network, pixels, 0)
    ]
