import numpy as np
import streams
from front_end_beats import aligned_beats, registers_with
from timeline import Timeline, gaps, spaced

from nilm_fpga.golden.frontend.settings import CODE
from nilm_fpga.golden.house.tally import SUM, Tallier
from nilm_fpga.hdl.house.tally import KeepTally, LaneTallies


@gaps
def test_the_tally_before_each_sample_as_the_sums_wrap_below_zero_and_back(gap):
    extremes = [
        [CODE.min, CODE.max, CODE.max, CODE.min, CODE.max],
        [CODE.max, CODE.max, CODE.min] + [CODE.min] * 2,
    ]
    codes = np.c_[
        np.repeat(extremes, 3, axis=1), np.random.default_rng(0).integers(CODE.min, CODE.max, (2, 40))
    ]
    registers, stage = registers_with(current_delay=90), KeepTally()
    beats = [{"voltage": 5, "current": 7, "live": 0}] * 2 + aligned_beats(*codes, registers)
    timeline, twin, pace = Timeline(stage), Tallier(registers), stage.latency
    timeline.send(stage.i, [0, pace], beats[2:4])
    timeline.reset(pace + 1)
    timeline.send(stage.i, cycles := spaced(pace + 2, len(beats), pace=pace, gap=gap), beats)

    tallies = [twin.at_end(), *(twin.at_end() for _ in twin.passing(np.split(codes, len(beats), axis=1)))]
    for cycle, tally in zip([*cycles[3:], cycles[-1] + pace], tallies[3:], strict=True):
        for later in (0, 1):
            timeline.expect(
                cycle + later, stage.tally, sum(each << SUM.bits * n for n, each in enumerate(tally))
            )
    timeline.run(1)
    assert tallies[-1].samples == len(beats) - 2
    assert all(any(tally[field] > SUM.max // 2 for tally in tallies) for field in (1, 3))


def test_each_lanes_tally_is_held_from_the_sample_that_ends_a_result():
    pace, clamps = KeepTally.latency, [3, 4, 5, -6, 7, 8, 9, 10]
    driven = {
        "i.valid": lambda cycle: cycle % pace == 0,
        "i.payload": lambda cycle: {
            "sample": {"voltage": 1, "current": 2, "live": cycle > 0},
            "clamps": clamps,
        },
        "ends": lambda cycle: cycle // pace == 3,
        "lane": lambda cycle: cycle % 5,
    }
    tallies = streams.trace(LaneTallies(lanes=5), driven, "tally", 5 * pace)
    for cycle in range(3 * pace + 2, 5 * pace):
        v, i = [1, 2, *clamps][2 * (cycle % 5) :][:2]
        sums = (2 * each & SUM.max for each in (1, v, i, v * i))
        assert tallies[cycle] == sum(each << SUM.bits * n for n, each in enumerate(sums))
