import numpy as np
import pandas as pd
import pytest
from scipy import signal

from nilm_fpga.datasets.waveforms.adc import digitise
from nilm_fpga.datasets.waveforms.read import read_recording
from nilm_fpga.datasets.waveforms.recording import Recording
from nilm_fpga.datasets.waveforms.stretch import steady_stretch
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.meter.meter import meter


def resistor(watts_by_period, rate=10_000, hertz=50, volts=230, noise=0.0, seed=0):
    turns = np.arange(int(len(watts_by_period) * rate / hertz)) * hertz / rate
    voltage = volts * 2**0.5 * np.sin(2 * np.pi * turns)
    current = voltage * np.array(watts_by_period, float)[turns.astype(int)] / volts**2
    return Recording(voltage, current + np.random.default_rng(seed).normal(0, noise, len(turns)), rate)


def watts(found):
    return meter(found.window, found.registers).named["watts"]


def stretch(*arguments, **options):
    return steady_stretch(resistor(*arguments, **options), Settings())


@pytest.mark.parametrize("rate", [3_000, 3_840, 4_000, 44_100, 50_000, 50_400, 250_000, 1_250_000])
@pytest.mark.parametrize(("hertz", "volts"), [(50, 230), (60, 120)])
def test_every_rate_and_mains_gives_the_same_reading(rate, hertz, volts):
    found = stretch([500] * 23, rate, hertz, volts)
    assert (found.registers.periods, watts(found)) == (20, pytest.approx(500, rel=0.003))


def test_the_highest_rate():
    assert watts(stretch([500] * 3, 10_000_000)) == pytest.approx(500, rel=0.003)


def test_64_samples_a_period_keep_the_harmonics():
    angle = 2 * np.pi * np.arange(64 * 23) / 64
    current = 2**0.5 * (np.sin(angle) + 0.8 * np.sin(3 * angle + 1) + 0.5 * np.sin(7 * angle))
    found = steady_stretch(Recording(325 * np.sin(angle), current, 3200), Settings())
    named = meter(found.window, found.registers).named
    readings = [named[name] for name in ("hertz", "amperes", "h3_amperes", "h7_amperes")]
    assert readings == pytest.approx([50, current.std(), 0.8, 0.5], rel=0.02)


def test_standby_inrush_and_switching_off_are_passed_over():
    inrush = list(np.linspace(900, 160, 30))
    found = stretch([4] * 60 + inrush + [150] * 24 + [0] * 60, noise=0.01)
    assert watts(found) == pytest.approx(150, rel=0.005)
    assert 90 / 50 <= found.start_s <= 94 / 50


def test_a_brief_run_gives_the_periods_it_has():
    found = stretch([0] * 30 + [800] * 9 + [0] * 30)
    assert 8 <= found.registers.periods <= 10
    assert watts(found) == pytest.approx(800, rel=0.12)


def test_a_spike_does_not_hide_a_small_load():
    assert watts(stretch([10] * 30 + [2000] + [10] * 5)) == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize("rate", [3_000, 4_000, 30_000])
@pytest.mark.parametrize("noise", [0, 0.02, 3])
@pytest.mark.parametrize("periods", [2, 100])
def test_noise_alone_is_no_load(rate, noise, periods):
    for seed in range(10):
        with pytest.raises(InputError, match=r"no load.*--current-scale"):
            stretch([0] * periods, rate, noise=noise, seed=seed)


@pytest.mark.parametrize("periods", [23, 100])
@pytest.mark.parametrize("hertz", [5, 300])
def test_slow_noise_alone_is_no_load(periods, hertz):
    for seed in range(20):
        noisy = resistor([0] * periods, noise=1, seed=seed)
        smooth = signal.lfilter(*signal.butter(2, hertz, fs=noisy.rate), noisy.current)
        with pytest.raises(InputError, match="no load"):
            steady_stretch(Recording(noisy.voltage, 0.3 * smooth / smooth.std(), noisy.rate), Settings())


@pytest.mark.parametrize(("standby", "on"), [(0.6, 10), (4, 60), (60, 1000)])
@pytest.mark.parametrize(("before", "during", "after"), [(40, 30, 40), (0, 70, 40), (40, 4, 0), (40, 4, 40)])
def test_a_steady_standby_is_not_taken_for_the_appliance(standby, on, before, during, after):
    rippling = list(on * (1 + 0.05 * np.cos(np.arange(during))))
    assert watts(stretch([standby] * before + rippling + [standby] * after)) > 0.6 * on


def test_a_wrong_rate_and_unscaled_current_are_named():
    with pytest.raises(InputError, match=r"45–65 Hz.*--rate"):
        stretch([100] * 30, hertz=25)
    with pytest.raises(InputError, match=r"full scale.*--current-scale"):
        stretch([40_000] * 30)


def test_offset_and_a_reversed_clamp_change_no_pixel():
    plain = resistor([60] * 30, noise=0.02)
    moved = Recording(plain.voltage + 700.3, 150.7 - plain.current, plain.rate)
    assert np.array_equal(
        *(steady_stretch(recording, Settings()).window.current for recording in (plain, moved))
    )


def test_an_offset_that_fits_reaches_the_front_end():
    plain = resistor([60] * 30)
    codes = digitise(Recording(plain.voltage + 700, plain.current + 3, plain.rate), Settings())
    assert (round(codes.voltage.mean()), round(codes.current.mean())) == (0, 3 * 256)


def test_measured_runs_are_taken_while_on(shared_data):
    for run in pd.read_csv(shared_data / "events" / "events.csv").itertuples():
        recording = read_recording(shared_data / "events" / run.file)
        found = steady_stretch(recording, Settings())
        assert run.on_s < found.start_s < run.off_s - 0.35
        assert watts(found) == pytest.approx(run.watts, rel=0.15)
        off = slice(int((run.on_s - 0.2) * recording.rate))
        with pytest.raises(InputError, match="no load"):
            steady_stretch(
                Recording(recording.voltage[off], recording.current[off], recording.rate), Settings()
            )
