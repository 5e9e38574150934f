import numpy as np
import pytest
from hdf5_files import save_hdf5
from scipy.io import savemat

from nilm_fpga.datasets import contents
from nilm_fpga.datasets.waveforms.read import ReadOptions, read_recording
from nilm_fpga.golden.errors import InputError

RATE = 6000
TIME = np.arange(2000) / RATE
VOLTAGE = np.round(170 * np.sin(2 * np.pi * 60 * TIME))
CURRENT = np.round(9 * np.cos(2 * np.pi * 60 * TIME))
MATRIX = np.c_[TIME, VOLTAGE, CURRENT]


def save_mat(folder, variables):
    savemat(folder / "fan.MAT", variables, do_compression=True, appendmat=False)
    return folder / "fan.MAT"


def save_npz(folder, variables):
    np.savez_compressed(folder / "fan.npz", **variables)
    return folder / "fan.npz"


def save_h5(folder, variables):
    return save_hdf5(folder / "fan.h5", variables)


def save_mat73(folder, variables):
    return save_hdf5(folder / "fan.mat", variables, matlab=True)


each_format = pytest.mark.parametrize("save", [save_mat, save_npz, save_h5, save_mat73])


def assert_right(recording):
    assert recording.rate == RATE
    assert recording.voltage.dtype == recording.current.dtype == np.float64
    np.testing.assert_array_equal(recording.voltage, VOLTAGE)
    np.testing.assert_array_equal(recording.current, CURRENT)


@each_format
@pytest.mark.parametrize(
    "variables",
    [
        {"Current": CURRENT, "Voltage": VOLTAGE, "time_ms": TIME * 1e3},
        {"i": CURRENT[:, None].astype(np.int16), "v": VOLTAGE[None], "Fs": RATE},
        {"gains": [1, 2], "data": MATRIX[:, 1:], "sample_rate": RATE, "note": "fan", "setup": {"a": 1}},
        {"data": MATRIX.T},
        {"A": VOLTAGE, "B": CURRENT, "Tinterval": 1 / RATE, "Tstart": 0.001, "Length": 2000},
        {"v": VOLTAGE, "i": CURRENT, "dt_us": 1e6 / RATE, "frequency": 60},
        {"v": VOLTAGE, "i": CURRENT, "fs_kHz": RATE / 1000, "step": 1e-4},
    ],
)
def test_variables(tmp_path, save, variables):
    assert_right(read_recording(save(tmp_path, variables)))


@pytest.mark.parametrize("save", [save_mat, save_mat73])
def test_matlab_struct(tmp_path, save):
    assert_right(read_recording(save(tmp_path, {"run": {"I": CURRENT, "U": VOLTAGE, "fs": RATE}})))


@pytest.mark.parametrize(
    "array", [MATRIX, MATRIX.T, np.rec.fromarrays([CURRENT, VOLTAGE, TIME], names="current,voltage,time")]
)
def test_single_array(tmp_path, array):
    np.save(tmp_path / "fan.npy", array)
    assert_right(read_recording(tmp_path / "fan.npy"))


REFUSED = {
    "differ in length": {"v": VOLTAGE, "i": CURRENT[:-1], "fs": RATE},
    "current is .*NaN.* sample 4;": {"v": VOLTAGE, "i": np.where(np.arange(2000) == 3, np.nan, CURRENT)},
    "rate variable gives a sample rate of 6 Hz": {"v": VOLTAGE, "i": CURRENT, "fs": 6},
    "rate is missing": {"v": VOLTAGE, "i": CURRENT},
    "sample rate is missing": {"v": VOLTAGE, "i": CURRENT, "fs": RATE, "sample_rate": 2 * RATE},
    "no current column": {"v": VOLTAGE, "i": CURRENT * 1j},
    "no vector": {"images": np.zeros((100, 100))},
}


@each_format
@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, save, message):
    with pytest.raises(InputError, match=message):
        read_recording(save(tmp_path, REFUSED[message]))


def test_rate_must_agree_with_the_variable(tmp_path):
    path = save_npz(tmp_path, {"v": VOLTAGE, "i": CURRENT, "rate": RATE})
    with pytest.raises(InputError, match="--rate is 8000, but the rate variable gives 6000 Hz"):
        read_recording(path, ReadOptions(rate=8000))


def test_pickle_is_not_loaded(tmp_path):
    np.save(tmp_path / "fan.npy", MATRIX.astype(object))
    with pytest.raises(InputError, match="pickled"):
        read_recording(tmp_path / "fan.npy")


@each_format
def test_truncated_file(tmp_path, save):
    path = save(tmp_path, {"data": MATRIX})
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        read_recording(path)


@each_format
def test_limit_applies_to_the_unpacked_size(tmp_path, save, monkeypatch):
    path = save(tmp_path, {"v": VOLTAGE, "i": CURRENT, "fs": RATE})
    monkeypatch.setattr(contents, "MAX_BYTES", 30_000)
    assert path.stat().st_size < 20_000
    with pytest.raises(InputError, match="limit"):
        read_recording(path)
