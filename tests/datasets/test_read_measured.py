"""Other people's files, against NumPy's and SciPy's plain readers."""

import numpy as np
import pytest
from scipy.io import loadmat

from nilm_fpga.datasets.waveforms.appliances import APPLIANCES
from nilm_fpga.datasets.waveforms.labelled import read_labelled_set
from nilm_fpga.datasets.waveforms.read import ReadOptions, read_recording


def assert_holds(recording, voltage, current, rate):
    assert recording.rate == pytest.approx(rate, abs=0.01)
    np.testing.assert_allclose(recording.voltage, voltage)
    np.testing.assert_allclose(recording.current, current)


def test_oscilloscope(shared_data):
    path = shared_data / "as_saved" / "oscilloscope.CSV"
    _, first, second = np.loadtxt(path, delimiter=",", skiprows=2, unpack=True)
    recording = read_recording(path, ReadOptions(voltage_scale=200, current_scale=10))
    assert_holds(recording, first * 200, second * 10, 250_000)


def test_adc_counts(shared_data):
    path = shared_data / "as_saved" / "adc_counts.txt"
    first, second, _ = np.loadtxt(path, unpack=True)
    recording = read_recording(path, ReadOptions(10_000, None, 0.056, 0.001))
    assert_holds(recording, first * 0.056, second * 0.001, 10_000)


def test_matlab(shared_data):
    path = shared_data / "as_saved" / "coffee_grinder.mat"
    variables = loadmat(path)
    assert_holds(read_recording(path), variables["voltage"][0], variables["current"][0], 20_000)


def test_events(shared_data):
    paths = sorted((shared_data / "events").glob("*.csv.gz"))
    assert len(paths) == 10
    for path in paths:
        _, voltage, current = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
        rate = 15_000 if path.name.startswith(("fan", "kettle")) else 20_000
        assert_holds(read_recording(path), voltage, current, rate)


def test_labelled_waveforms(shared_data):
    records = read_labelled_set(shared_data / "waveforms")
    assert len(records) == 547
    assert len({record.device for record in records}) == 48
    assert len({record.house for record in records}) == 5
    assert {record.appliance for record in records} <= {*APPLIANCES, "other"}
    for record in {record.device: record for record in records}.values():
        voltage, current = np.loadtxt(record.path, delimiter=",", skiprows=1, unpack=True)
        assert_holds(record.read(), voltage, current, record.options.rate)
