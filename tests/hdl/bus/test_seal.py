import pytest
import streams

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.house.tally import Tally
from nilm_fpga.golden.packets import WORD_BYTES, Result
from nilm_fpga.golden.plan.latency import SPLIT
from nilm_fpga.golden.seal import Frame, Speaker
from nilm_fpga.hdl.bus.seal import Seal


def frames(polarity):
    speaker = Speaker(2**64 - 3, 0x1234_5678, 3, polarity, 60_000, -900_000)
    tallies = [Tally(*(0x0123_4567_89AB_CDEF * (4 * n + k + 1) % 2**64 for k in range(4))) for n in range(3)]
    results = [Result(n, Flags(n), 2, (100 * n, 7, 32_000)) for n in range(3)]
    return [
        Frame(result, speaker, tally if polarity else None)
        for result, tally in zip(results, tallies, strict=True)
    ]


def beats(sent):
    packets = [frame.result.words().tolist() for frame in sent]
    return [{"data": word, "last": n == len(words)} for words in packets for n, word in enumerate(words, 1)]


@streams.paces
@pytest.mark.parametrize("cut", [3, 25], ids=["reset in a packet", "reset in a seal"])
def test_each_packet_is_followed_by_its_seal(pace, cut):
    sent = frames(polarity=0)
    line = b"".join(frame.packed() for frame in sent)
    options = {"before_reset": beats(sent)[3:4] * cut, "also": "in_header", "stays": 0, "linger": 20}
    got = streams.run(Seal(sent[0].speaker), beats(sent), len(line), pace, **options)
    assert bytes(byte for _, (byte, _) in got) == line
    assert [header for _, (_, header) in got] == [
        n < WORD_BYTES for frame in sent for n in range(len(frame.packed()))
    ]
    if pace == (1, 1):
        assert [cycle for cycle, _ in got] == [SPLIT + n + n // WORD_BYTES for n in range(len(line))]


@streams.paces
def test_a_seal_holds_the_tally_of_the_cycle_in_which_its_window_ended(pace):
    """Each window ends after the last seal has left, and before its own packet's last word."""
    sent, spacing = frames(polarity=-1), 100
    line, ends = b"".join(frame.packed() for frame in sent), [(4 * n + 2) * spacing for n in range(3)]

    def tally(cycle):
        counters = sent[ends.index(cycle)].tally if cycle in ends else [cycle] * 4
        return sum(each << 64 * place for place, each in enumerate(counters))

    options = {"driven": {"ended": streams.at(*ends), "tally": tally}, "spacing": spacing, "linger": 20}
    assert bytes(streams.payloads(Seal(sent[0].speaker), beats(sent), len(line), pace, **options)) == line
