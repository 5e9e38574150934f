import streams
from buses import HollowCore

from nilm_fpga.board.standalone.reader import read_frames
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.house.supply import Supply
from nilm_fpga.golden.house.tally import Tally
from nilm_fpga.golden.packets import Result
from nilm_fpga.golden.seal import Frame, Speaker
from nilm_fpga.hdl.bus.sealed import SealedCore

SPEAKER = Speaker(5, 6, 1, 1, 60_000, -9, Supply())
SPACING, WINDOW = 200, 3  # cycles between samples, and samples in a window


def test_each_lane_has_its_own_tally_and_a_window_with_an_absent_sample_is_blank():
    """The converter misses sample 4, within the second window, and 12, which is both the end and a start."""
    ends, absent = range(WINDOW, 7 * WINDOW, WINDOW), (4, 12)
    words, expected = {}, []
    for number, end in enumerate(ends):
        for lane, (v, i) in enumerate([(2, 3), (5, 7)]):
            result = Result(2 * number + lane, Flags(0), 0, (9,), (1.0,) * 12, lane=lane)
            for place, word in enumerate(packet := result.words().tolist()):
                words[end * SPACING + 5 + 20 * lane + place] = {
                    "data": word,
                    "last": place == len(packet) - 1,
                }
            if number in (1, 3, 4):
                result = Result(result.sequence, Flags.NO_CONVERTER, 0, (0,), (0.0,) * 12, lane=lane)
            expected.append(Frame(result, SPEAKER, Tally(end, end * v, end * i, end * v * i)))

    sealed = SealedCore(core := HollowCore(), SPEAKER, lanes=2, words=len(packet))
    sealed.core, sample = core, {"voltage": 2, "current": 3, "live": 1}
    driven = {
        "core.admitted.valid": lambda cycle: cycle % SPACING == 0,
        "core.admitted.payload": lambda cycle: {
            "sample": sample,
            "marks": {"ends": cycle // SPACING in ends},
        },
        "core.clamps": lambda _: [5, 7, 0, 0, 0, 0, 0, 0],
        "absent": lambda cycle: cycle // SPACING in absent,
        "core.o.valid": words.__contains__,
        "core.o.payload": lambda cycle: words.get(cycle, {}),
        "o.ready": 1,
    }
    valid, data = streams.trace(sealed, driven, ["o.valid", "o.payload"], (ends[-1] + 2) * SPACING)
    assert list(read_frames([bytes(data[cycle] for cycle in streams.high(valid))])) == expected
