from dataclasses import astuple

from nilm_fpga.golden.frontend.settings import (
    CODE,
    MAX_PERIODS,
    POINTS,
    REGISTER_FORMATS,
    SAMPLE,
    TIME_BITS,
    Settings,
)
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.hdl.frontend import formats


def test_each_width_just_holds_its_largest_value():
    longest = REGISTER_FORMATS["longest"].max
    duration = MAX_PERIODS * longest << TIME_BITS
    assert (REGISTER_FORMATS["box"].max * (CODE.max - CODE.min)).bit_length() == formats.SLOPE_BITS
    assert longest.bit_length() == formats.PERIOD_BITS
    assert (MAX_PERIODS * longest).bit_length() == formats.COUNT_BITS
    assert duration.bit_length() == formats.DURATION_BITS
    assert (SAMPLE.max * duration).bit_length() + 1 == formats.AREA_BITS
    assert 1 << formats.POINT_BITS == POINTS


def test_a_marked_sample_is_two_values_a_magnitude_and_ten_flags():
    assert formats.MARKED.size == 2 * SAMPLE.bits + formats.SLOPE_BITS + 10


def test_registers_are_packed_in_their_order_from_the_lowest_bit():
    registers = Watch(reversed=True).registers(Settings(current_lead_s=-1e-3), 10_000)
    packed = formats.packed_registers(registers)
    for value, number_format in zip(astuple(registers)[:-1], REGISTER_FORMATS.values(), strict=True):
        packed, field = divmod(packed, 1 << number_format.bits)
        assert field == value % (1 << number_format.bits)
    assert packed == 0
