import pytest
import streams

from nilm_fpga.hdl.stream.width import Gather, Serialise, Split

ARRAYS = [[1, 2, 3], [4, 5, 6], [15, 0, 9], [7, 7, 8]]
ELEMENTS = [element for each in ARRAYS for element in each]
BENCH = {"stays": 0, "linger": 20}


@streams.paces
def test_split_gives_element_0_first_and_marks_the_last(pace):
    got = streams.payloads(Split(4, parts=3), ARRAYS, 12, pace, before_reset=ARRAYS[:3], also="last", **BENCH)
    assert got == list(zip(ELEMENTS, [0, 0, 1] * 4, strict=True))


@streams.gaps
@pytest.mark.parametrize("hold", [1, 2])
def test_serialise_holds_each_element(pace, hold):
    pipe = Serialise(4, parts=3, hold=hold)
    got = streams.payloads(pipe, ARRAYS, 12 * hold, pace, spacing=3 * hold, before_reset=ARRAYS, **BENCH)
    assert got == [element for element in ELEMENTS for _ in range(hold)]


@streams.gaps
def test_gather_puts_the_first_beat_in_element_0(pace):
    assert streams.payloads(Gather(4, parts=3), [*ELEMENTS, 1], 4, pace, before_reset=[9], **BENCH) == ARRAYS


def test_a_gathered_array_stays_until_the_next_beat():
    driven = {"i.valid": [1, 1], "i.payload": [1, 2, 3, 4]}
    assert streams.trace(Gather(4, parts=2), driven, "o.payload", 5)[2:] == [[1, 2]] * 3


def test_each_has_its_latency_and_passes_one_element_a_cycle():
    def cycles(stage, *arguments, **options):
        return [cycle - stage.latency for cycle, _ in streams.run(stage, *arguments, **options, **BENCH)]

    assert cycles(Split(4, parts=2), [[1, 2]] * 2, 4) == [0, 1, 3, 4]
    assert cycles(Serialise(4, parts=2), [[1, 2]] * 2, 4, spacing=2) == [0, 1, 2, 3]
    assert cycles(Gather(4, parts=2), range(4), 2) == [1, 3]
