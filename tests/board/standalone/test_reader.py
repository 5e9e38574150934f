import random
from dataclasses import replace

import numpy as np
import pytest
from houses import frames, line_bytes

from nilm_fpga.board.standalone.reader import read_frames, read_serial
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.house.supply import Supply
from nilm_fpga.golden.packets import Result, read_packets
from nilm_fpga.golden.seal import seal_bytes, seal_header

FRAMES = frames([100, 200, 300, 400, 500])
# A blank, whose tally holds the bytes of a seal's header.
FRAMES[1] = FRAMES[1]._replace(
    result=Result(1, Flags.NO_MAINS, 0, (0, 0, 0), (0.0,) * 12),
    tally=FRAMES[1].tally._replace(v=int.from_bytes(seal_header(watching=True), "little")),
)
# The others are as an earlier version's bitstream sends them, with no mean period.
FRAMES[3] = FRAMES[3]._replace(result=replace(FRAMES[3].result, period=np.arange(256).reshape(2, 128) - 99))
LINE = line_bytes(FRAMES)
STARTS = [len(line_bytes(FRAMES[:count])) for count in range(len(FRAMES) + 1)]


def test_a_reader_may_join_at_any_byte():
    for start in range(len(LINE)):
        whole = [frame for frame, at in zip(FRAMES, STARTS, strict=False) if at >= start]
        assert list(read_frames([LINE[start:]])) == whole


def test_each_frame_comes_with_its_last_byte():
    taken = []

    def bytes_and_timeouts():
        for byte in LINE:
            yield b""
            taken.append(byte)
            yield bytes([byte])

    assert [len(taken) for _ in read_frames(bytes_and_timeouts())] == STARTS[1:]


def test_no_spoilt_frame_is_taken_and_no_other_is_lost():
    rng, start, end = random.Random(0), STARTS[2], STARTS[3]
    for _ in range(10_000):
        spoilt = bytearray(LINE[start:end])
        for _ in range(rng.choice([1, 1, 2, 5])):
            at, count = rng.randrange(1, len(spoilt) - 1), rng.choice([1, 1, 2, 9])
            flipped = bytes([spoilt[at] ^ 1 << rng.randrange(8)])
            faults = [(1, flipped), (count, b""), (0, rng.randbytes(count)), (count, rng.randbytes(count))]
            lost, added = rng.choice(faults)
            spoilt[at : at + lost] = added
        line = LINE[:start] + spoilt + LINE[end:]
        cut = rng.randrange(len(line))
        expected = FRAMES if LINE[start:end] in line else FRAMES[:2] + FRAMES[3:]
        assert list(read_frames([line[:cut], line[cut:]])) == expected


def test_frames_are_found_after_much_noise():
    noise = random.Random(1).randbytes(150_000) + LINE
    assert list(read_frames(noise[at : at + 100] for at in range(0, len(noise), 100))) == FRAMES


def test_levels_that_look_like_headers_are_not_taken_for_packets_without_seals():
    frame = FRAMES[0]._replace(
        result=replace(FRAMES[0].result, period=np.resize([2, 0, 4, 1, 2, 2], (2, 128)))
    )
    assert list(read_frames(bytes([byte]) for byte in frame.packed())) == [frame]


def test_a_reader_of_packets_skips_the_seals():
    results = [frame.result for frame in FRAMES]
    assert list(read_packets(LINE)) == list(read_serial([LINE], classes=3)) == results


def test_another_number_of_classes_is_refused():
    with pytest.raises(InputError, match="has 3 classes, not 4"):
        list(read_serial([LINE], classes=4))


def test_a_bitstream_from_before_the_seal_is_told_to_be_built_again():
    line = b"".join(frame.result.words().astype("<u4").tobytes() for frame in FRAMES)
    with pytest.raises(InputError, match=r"no CRC.* `build --standalone` again"):
        list(read_frames(bytes([byte]) for byte in line[5:]))


def test_a_polyphase_seal_is_read_and_a_spoilt_one_is_skipped():
    speaker = FRAMES[0].speaker._replace(supply=Supply.named("three-phase", solar=(2,)))
    lanes = [
        each._replace(result=replace(each.result, lane=n), speaker=speaker) for n, each in enumerate(FRAMES)
    ]
    line, first = line_bytes(lanes), len(lanes[0].packed())
    assert list(read_frames([LINE, line])) == FRAMES + lanes
    for at in range(first - seal_bytes(watching=True, polyphase=True), first):
        assert list(read_frames([line[:at], bytes([line[at] ^ 0x85]), line[at + 1 :]])) == lanes[1:]
