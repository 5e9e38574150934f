import pytest

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.packets import Result, read_packets

PACKET = Result(0x01020304, Flags.LONG_FRAME, 1, (0x1111, 0x6EEF))
BYTES = bytes.fromhex("01 02 0600 04030201 0100 1111 ef6e 0000")


def test_the_byte_layout():
    assert PACKET.words().astype("<u4").tobytes() == BYTES


def test_a_reader_skips_types_that_it_does_not_know():
    assert list(read_packets(bytes.fromhex("7f 00 0100 00000000 aa000000") + BYTES * 2)) == [PACKET] * 2


@pytest.mark.parametrize("length", [1, 7, 15])
def test_a_cut_packet_is_refused(length):
    with pytest.raises(InputError, match="cut short"):
        list(read_packets(BYTES[:length]))


def test_a_measurement_leads_with_its_readings():
    packet = Result(7, Flags.UNSURE, 0, (0x8000, 0), (230.0, *[-0.5] * 11))
    data = packet.words().astype("<u4").tobytes()
    assert data == bytes.fromhex("02 20 3600 07000000 00006643" + "000000bf" * 11 + "0000 0080 0000 0000")
    assert list(read_packets(data + BYTES)) == [packet, PACKET]
