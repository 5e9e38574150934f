import pytest

from nilm_fpga.datasets.delimited.records import parse_number
from nilm_fpga.datasets.waveforms.labelled import Spellings
from nilm_fpga.golden.errors import InputError


@pytest.mark.parametrize(
    ("cell", "number"),
    [("−60.5", -60.5), ("\uff10\uff0e\uff15", 0.5), ("10\xa0000", 10_000), ("12'500,5", 12_500.5)],
)
def test_typeset_numbers(cell: str, number: float) -> None:
    assert parse_number(cell) == number


@pytest.mark.parametrize("cell", ["10 00", "1 2345", "−1,250"])
def test_doubtful_numbers(cell: str) -> None:
    with pytest.raises(InputError):
        parse_number(cell)


@pytest.mark.parametrize("label", ["fan.", "\uff26\uff41\uff4e"])
def test_spellings_of_one_label(label: str) -> None:
    assert Spellings("Fan")(label) == "Fan"
