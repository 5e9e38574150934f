import datetime
import pickle

import h5py
import hdf5plugin
import numpy as np
import pytest

from nilm_fpga.datasets.logs.houses import read_houses
from nilm_fpga.datasets.logs.read import Hints, read_log
from nilm_fpga.golden.errors import InputError

COLUMNS = [("voltage", ""), ("power", "apparent"), ("power", "active")]


def pickled(value):
    return np.bytes_(pickle.dumps(value, 0))


def save(path, name, buildings, **about):
    """Meter n of each building draws 100 n watts."""
    meters = {1: {"site_meter": True}, 2: {"site_meter": True}, 3: {"site_meter": True, "submeter_of": 1}}
    appliances = [
        {"type": "washer dryer", "meters": [4, 5], "bought": datetime.date(2010, 1, 1)},
        {"type": "kettle", "meters": [6]},
        {"type": "radio", "meters": [6]},
        {"type": "fridge freezer", "meters": [7]},
        {"type": "hair dryer", "meters": [8]},
    ]
    with h5py.File(path, "w") as file:
        file.attrs["metadata"] = pickled({"name": name, "timezone": "Europe/London"})
        for building in buildings:
            group = file.create_group(f"building{building}")
            group.attrs["metadata"] = pickled({"elec_meters": meters, "appliances": appliances} | about)
            for meter in range(1, 9):
                rows = [((1370000000 + 6 * n) * 10**9, (230, 9999, 100 * meter + n)) for n in range(3)]
                data = np.array(rows, [("index", "i8"), ("values_block_0", "f4", 3)])
                table = group.create_dataset(f"elec/meter{meter}/table", data=data, **hdf5plugin.Blosc())
                table.attrs["index_kind"] = np.bytes_("datetime64")
                table.attrs["values_block_0_kind"] = pickled(COLUMNS)
    return path


def test_buildings(tmp_path):
    path = save(tmp_path / "set.h5", "UK-DALE", [1, 2])
    log = read_log(path, Hints(house="2"), appliances=True)
    assert (log.name, list(log.mains), str(log.start)) == (
        "ukdale/2",
        [300, 302, 304],
        "2013-05-31 12:33:20+01:00",
    )
    assert {key: values[0] for key, values in log.appliances.items()} == {"washer": 900, "fridge": 700}
    assert read_log(path, Hints(house="building1", mains=("meter3",))).mains[0] == 300
    with pytest.raises(InputError, match="--house"):
        read_log(path)


def test_refit_keeps_its_own_numbers(tmp_path):
    logs = read_houses(save(tmp_path / "set.h5", "REFIT", [13, 14, 20]))
    assert [(log.name, log.solar) for log in logs] == [
        ("refit/13", False),
        ("refit/15", False),
        ("refit/21", True),
    ]
    assert logs[1].appliances["washer"][0] == 400


def test_another_set_keeps_every_appliance(tmp_path):
    log = read_log(save(tmp_path / "own.h5", "Own", [1, 11]), Hints(house="1"), appliances=True)
    assert (log.name, set(log.appliances)) == ("own/building1", {"washer", "fridge", "hair_dryer"})


def test_metadata_runs_no_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    assert read_log(save(tmp_path / "set.h5", "REDD", [3], extra=Toucher())).mains[0] == 300
    assert not (tmp_path / "touched").exists()


def test_refusals(tmp_path):
    path = tmp_path / "set.h5"
    with pytest.raises(InputError, match=r"no site meter.*'meter8'.*--mains"):
        read_log(save(path, "REDD", [3], elec_meters={}))
    with pytest.raises(InputError, match="not in NILMTK's layout"):
        read_log(save(path, "REDD", [3], elec_meters=[1]))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="truncated"):
        read_log(path)
    with pytest.raises(InputError, match="no building"):
        read_log(save(path, "REDD", []))
    path.write_text("time,power")
    with pytest.raises(InputError, match="not an HDF5 file"):
        read_log(path)
