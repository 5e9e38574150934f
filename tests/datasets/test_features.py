import numpy as np
import pytest

from nilm_fpga.datasets.features import read_feature_table
from nilm_fpga.golden.errors import InputError

HEADER = "id,release,house,appliance,p,q,s,i_peak,i_rms,h1,h3,h5,h7,thd\n"


def read(tmp_path, text):
    (tmp_path / "features.csv").write_text(text)
    return read_feature_table(tmp_path / "features.csv")


@pytest.mark.parametrize("power", ["30,30", "-30,-30"])
def test_a_row_as_ratios(tmp_path, power):
    text = f"{HEADER}1,2,home,fan,{power},60.000,0.75,0.5,0.5,0.25,0.125,0,0.625\n"
    ((label, row),) = read(tmp_path, text)
    assert (label.appliance, label.house, label.group) == ("Fan", "home", "PLAID 2")
    assert (row.volt_amperes, row.lag, row.crest, row.harmonics, row.thd) == (
        60,
        np.pi / 4,
        1.5,
        (0.5, 0.25, 0),
        0.625,
    )
    assert read(tmp_path, text.replace(",", ";").replace(".", ",")) == [(label, row)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("", "no rows"),
        ("1,1,a,Fan,1,1,0,1,1,1,1,1,1,1", "line 2.*positive"),
        ("1,1,a,Fan,nan,1,1,1,1,1,1,1,1,1", "line 2.*NaN"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, HEADER + row)


def test_a_table_without_peaks_names_devices_and_shows_its_sensors_phase_error(tmp_path):
    text = "house,device,appliance,p,q,s,i_rms,h1,h3,h5,h7,thd\n"
    text += "lab,kettle,Heater,100,-10,100,1,1,0,0,0,0\nlab,charger,other,9,0,9,1,1,0.6,0.8,0,1\n"
    (kettle, sine), (charger, pulses) = read(tmp_path, text)
    assert (kettle.device, charger.device) == ("kettle", "charger")
    assert (sine.crest, pulses.crest) == pytest.approx((2**0.5, 2.4))
    assert pulses.sensor_lead == pytest.approx(np.arctan(0.1))
