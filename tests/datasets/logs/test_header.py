import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from nilm_fpga.golden.errors import InputError


@pytest.mark.parametrize("above", ["", "My meter\n\n", "12345\n"])
@pytest.mark.parametrize("word", ["error", "err", "booting", "no power", "E42", "about 230 W", "?", "n/a"])
def test_a_word_under_the_header_keeps_its_place(read, above, word):
    assert_array_equal(read(f"{above}power\n{word}\n100\n200\n", interval=6).mains, [nan, 100, 200])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("power (kW)\nwait\nwait\n7\n8", [nan, nan, 7000, 8000]),
        ("power\nkW\nwait\n7\n8", [nan, 7000, 8000]),
        ("power (kW)\n# moved\n7\n8", [7000, 8000]),
        ("power\n-----\n100\n200", [100, 200]),
        ("power\n\nerror\n100\n200", [nan, 100, 200]),
        ("power\r\r\nwait\r\r\n100\r\r\n200\r\r\n", [nan, 100, 200]),
        ("power\nerror\n100,5\nerror\n200,5\n300,5", [nan, 100.5, 100.5, 200.5, 300.5]),
        ("flat 3\ntimeout\n100\n200", [nan, 100, 200]),
        ("error\n100\n200", [nan, 100, 200]),
        ("mains,kettle\nwait,wait\n100,1\n200,2", [nan, 100, 200]),
        ("mains,kettle\nwait,5\n100,1\n200,2", [nan, 100, 200]),
        ("time,mains\ngarbled,5\n1700000000,100\n1700000006,200", [100, 200]),
        ("power\n\uff11\uff10\uff10\n200", [100, 200]),
        ("power\n(-)\n100\n200", [100, 200]),
        # Titles, which take no place.
        ("Power log\nflat\n100\n200", [100, 200]),
        ("House power\n\nflat\n100\n200", [100, 200]),
        ("Total\n# power (kW)\n0.1\n0.2", [100, 200]),
        ("Meter,hall\ntime,flat\n0,100\n6,200", [100, 200]),
    ],
)
def test_where_the_rows_begin(read, text, expected):
    assert_array_equal(read(text, interval=6).mains, expected)


def test_another_quantity_under_a_title_is_no_power(read):
    with pytest.raises(InputError, match="no power among 'voltage'"):
        read("Meter\nvoltage\n230\n231", interval=6)


def test_a_name_that_the_user_gives_is_the_header(read):
    assert_array_equal(
        read("power\nflat\nwait\n100\n200", interval=6, mains=("flat",)).mains, [nan, 100, 200]
    )
