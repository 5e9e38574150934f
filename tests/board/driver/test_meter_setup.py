import json

import pytest

from nilm_fpga.board.driver.meter_setup import MeterSetup, load_setup, save_setup, setup_bytes
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.supply import Installation, Sensor, Supply

SENSORS = {"voltage1": Sensor(0.0151), "current1": Sensor(-0.003, 1e-4 / 3), "solar": Sensor(0.001)}
SETUP = MeterSetup(2**64 - 1, Installation(Supply(solar=(1,)), SENSORS, 60), 8000, 22.5)


def test_a_saved_setup_gives_the_same_registers(tmp_path):
    save_setup(SETUP, tmp_path / "new/meter.json")
    loaded = load_setup(tmp_path / "new/meter.json")
    assert (loaded.board, loaded.rate, setup_bytes(loaded)) == (SETUP.board, 8000, setup_bytes(SETUP))
    assert loaded.registers(Settings(), 8000) == SETUP.registers(Settings(), 8000)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("{", "", "is not JSON"),
        ('"version": 1', '"version": 2', "its version is 2"),
        ('"rate"', '"rates"', "needs the keys .* but has .*rates"),
        ("8000", '"8000"', "`rate` must be a number"),
        ("8000", "NaN", "`rate` must be a number"),
        ("8000", "80000", "4000 to 32000 samples"),
        ("22.5", "0", "least step"),
        ("ffffffffffffffff", "mine", "16 hexadecimal digits"),
        ("[0]", "[0, 180]", "`sensors` needs the keys voltage1, current1, current2, solar"),
        ("[0]", '"single"', "list of whole numbers"),
        ("false", "0", "true or false"),
        ("0.0151", "0", "cannot be 0"),
        ("0.0151", "1510", "volts_per_code must lie"),
        ('"lead_s"', '"lead_us"', "`voltage1` needs the keys per_code, lead_s"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, right, wrong, cause):
    (path := tmp_path / "meter.json").write_text(
        json.dumps(json.loads(setup_bytes(SETUP))).replace(right, wrong)
    )
    with pytest.raises(InputError, match=rf"meter\.json.*{cause}"):
        load_setup(path)


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*meter\.json"):
        load_setup(tmp_path / "meter.json")
