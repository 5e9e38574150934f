from dataclasses import replace

import numpy as np
import pytest
import streams

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.house.figures import HouseFigures
from nilm_fpga.golden.packets import Result
from nilm_fpga.hdl.bus.blanking import BlankPackets

NO_MAINS = Result(7, Flags.NO_MAINS, 0, (0, 0), (0.0,) * 12, lane=4)
HOUSE = Result(
    8, Flags.CLIPPED, 1, (9, 8), (2.5,) * 12, HouseFigures(*range(10)), np.ones((2, 128), int), lane=1
)


def beats(results):
    packets = [result.words().tolist() for result in results]
    return [{"data": word, "last": n == len(words)} for words in packets for n, word in enumerate(words, 1)]


@streams.paces
@pytest.mark.parametrize("blank", [0, 1])
def test_a_blanked_packet_keeps_only_its_lane_and_its_number(pace, blank):
    sent = [NO_MAINS, HOUSE, NO_MAINS]
    blanks = [
        replace(NO_MAINS, sequence=each.sequence, flags=Flags.NO_CONVERTER, lane=each.lane) for each in sent
    ]
    expected = beats(blanks if blank else sent)
    options = {"held": [("blank", blank)], "before_reset": beats(sent)[:5], "linger": 20}
    got = streams.payloads(BlankPackets(classes=2), beats(sent), len(expected), pace, **options)
    assert got == expected


def test_a_packet_that_has_begun_is_not_touched():
    sent = beats([HOUSE])
    assert (
        streams.payloads(BlankPackets(classes=2), sent, len(sent), driven={"blank": bool}, linger=5) == sent
    )
