import numpy as np
from front_end_beats import marked_beats, point_beats, registers_with
from timeline import Timeline, gaps, spaced
from waves import codes

from nilm_fpga.golden.frontend.settings import MAX_PERIODS, REGISTER_FORMATS, SAMPLE
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.hdl.frontend.totals import TOTAL_BITS, SumWindow


def check(beats, totals, clipped, gap):
    stage = SumWindow()
    timeline = Timeline(stage)
    timeline.send(stage.i, [0, 1], [{"marks": {"opens": 1}}, {"marks": {"closes": 1}}])
    timeline.reset(2)
    timeline.send(stage.i, cycles := spaced(3, len(beats), gap=gap), beats)
    closing = cycles[[bool(beat["marks"]["closes"]) for beat in beats]]
    for close, following, held, flag in zip(
        closing, [*closing[1:], cycles[-1] + 9], totals, clipped, strict=True
    ):
        for cycle in (close + stage.latency, following):
            timeline.expect(cycle, stage.o.payload, list(held))
            timeline.expect(cycle, stage.clipped, flag)
    seen = timeline.record(stage.o.valid)
    timeline.run(stage.latency)
    assert seen == list(closing + stage.latency)


@gaps
def test_the_totals_of_the_golden_windows(gap):
    waves, registers = codes(4000, periods=4, dirt=0.02), registers_with(periods=1, current_delay=77)
    totals = [window.totals for window in windows(*waves, registers)]
    check(marked_beats(*waves, registers), totals, [0] * 3, gap)


@gaps
def test_full_scale_samples_with_an_extreme_or_a_clipped_one_at_each_end(gap):
    """The fourth run of samples is abandoned, so nothing of it may show in the fifth."""
    low, high, rng = [SAMPLE.min] * 40, [SAMPLE.max] * 40, np.random.default_rng(0)
    noise = rng.integers(SAMPLE.min + 1, SAMPLE.max, (2, 40)).tolist()
    runs = [
        (low, low, None),
        (low, high, 0),
        (noise[0], [SAMPLE.max, *noise[1][2:], SAMPLE.min], None),
        (high, low, 20),
        (noise[1], noise[0], None),
        (high, [SAMPLE.min, *noise[1][2:], SAMPLE.max], 39),
        (*noise, None),
        ([0], [0], None),
    ]
    beats = [
        {
            "sample": point | {"clipped": int(n == clipped)},
            "marks": {"opens": int(n == 0), "closes": int(n == 0 and number not in (0, 4))},
        }
        for number, (voltage, current, clipped) in enumerate(runs)
        for n, point in enumerate(point_beats(voltage, current))
    ]
    closed = [(np.array(v), np.array(i), clipped) for v, i, clipped in runs[:3] + runs[4:-1]]
    totals = [(40, v.sum(), i.sum(), v @ v, i @ i, v @ i, i.max(), i.min()) for v, i, _ in closed]
    check(beats, totals, [clipped is not None for *_, clipped in closed], gap)


def test_a_total_just_holds_the_largest_window_of_the_largest_squares():
    assert (MAX_PERIODS * REGISTER_FORMATS["longest"].max * SAMPLE.min**2).bit_length() + 1 == TOTAL_BITS
