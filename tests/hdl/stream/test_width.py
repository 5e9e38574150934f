import streams

from nilm_fpga.hdl.stream.width import Gather, Serialise, Split


@streams.paces
def test_split_gives_the_lowest_part_first_and_marks_the_last(pace):
    split, beats = Split(4, parts=3), [[1, 2, 3], [4, 5, 6]]
    got = streams.payloads(split, beats, 6, pace, before_reset=beats, also=split.last)
    assert got == [(1, 0), (2, 0), (3, 1), (4, 0), (5, 0), (6, 1)]


@streams.gaps
def test_serialise_holds_each_part(pace):
    beats = [[1, 2, 3], [4, 5, 6]]
    got = streams.payloads(Serialise(4, parts=3, hold=2), beats, 12, pace, spacing=6, before_reset=beats)
    assert got == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]


@streams.gaps
def test_gather_puts_the_first_part_lowest(pace):
    got = streams.payloads(Gather(4, parts=3), range(1, 8), 2, pace, before_reset=[9])
    assert [list(beat) for beat in got] == [[1, 2, 3], [4, 5, 6]]


def test_each_has_its_latency_and_passes_one_part_a_cycle():
    def cycles(stage, *arguments, **options):
        return [cycle - stage.latency for cycle, _ in streams.run(stage, *arguments, **options)]

    assert cycles(Split(4, parts=2), [[1, 2]] * 2, 4) == [0, 1, 3, 4]
    assert cycles(Serialise(4, parts=2), [[1, 2]] * 2, 4, spacing=2) == [0, 1, 2, 3]
    assert cycles(Gather(4, parts=2), range(4), 2) == [1, 3]
