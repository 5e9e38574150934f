import pytest
from amaranth import Const, signed, unsigned
from amaranth.lib import data
from streams import evaluate

from nilm_fpga.golden.integers import Format
from nilm_fpga.hdl.stream.values import (
    View,
    among,
    array,
    bits,
    copies,
    record,
    select,
    shape_of,
    signal_of,
    widened,
)


def test_the_last_index_of_an_array_runs_fastest():
    layout = array(shape_of(Format(4, signed=True)), 2, 3)
    assert layout.const([[1, 2, 3], [4, 5, -1]]).as_bits() == 0xF54321


def test_a_signal_with_fields_takes_its_variables_name():
    pair = signal_of(layout := data.StructLayout({"low": 2, "high": signed(3)}), reset_less=True)
    assert (pair.as_value().name, pair.as_value().reset_less) == ("pair", True)
    assert View(layout, Const(0, 5)).high.shape() == signed(3)


def test_a_record_and_copies_keep_each_values_shape_and_begin_at_bit_0():
    def built(x):
        return record(pair=copies(x, 2), flag=Const(1, 1))

    assert built(Const(0, signed(4))).shape() == data.StructLayout({"pair": array(signed(4), 2), "flag": 1})
    assert evaluate(lambda m, x: bits(built(x)), [(3,), (-2,)], x=signed(4)) == [0x133, 0x1EE]


@pytest.mark.parametrize(("shape", "values"), [(signed(3), range(-4, 4)), (unsigned(3), range(8))])
@pytest.mark.parametrize("width", [2, 3, 6])
def test_widening_keeps_the_value(shape, values, width):
    got = evaluate(lambda m, x: widened(x, width), [(x,) for x in values], x=shape)
    assert got == [x % 2**width for x in values]


@pytest.mark.parametrize("count", range(1, 9))
def test_select_gives_the_numbered_choice_and_some_choice_past_the_end(count):
    choices = list(range(10, 10 + count))
    got = evaluate(lambda m, index: select(choices, index), [(n,) for n in range(8)], index=3)
    assert got[:count] == choices
    assert set(got) == set(choices)


def test_among_is_high_for_the_members_alone():
    got = evaluate(lambda m, x: among(x, {0, 3, 4, 7}), [(x,) for x in range(8)], x=3)
    assert got == [1, 0, 0, 1, 1, 0, 0, 1]
