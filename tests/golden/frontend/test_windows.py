from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from waves import codes

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend import framing
from nilm_fpga.golden.frontend.image import draw
from nilm_fpga.golden.frontend.settings import LEVEL_BITS, POINTS, SAMPLE_BITS, TIME_BITS, Settings
from nilm_fpga.golden.frontend.windows import windows

SETTINGS = Settings(periods=5)
rates, hertz, phases = st.integers(4_000, 50_000), st.floats(45, 65), st.floats(0, 6.28)


def watts(window):
    return np.mean(window.voltage * window.current) / 2 ** (2 * LEVEL_BITS) / 64 / 256


def first(voltage, current, rate=10_000, delay=0.0):
    return next(windows(voltage, current, replace(SETTINGS, current_lead_s=delay).registers(rate)))


@given(rates, hertz, phases, st.sampled_from([85, 280]), st.sampled_from([0, 0.04]))
def test_framing_survives_noise_and_harmonics(rate, hertz, phase, volts, dirt):
    voltage, _ = codes(rate, hertz, 12, phase, volts, dirt=dirt)
    lengths = np.diff(list(framing.periods(voltage << SAMPLE_BITS, SETTINGS.registers(rate)))) / 2**TIME_BITS
    assert len(lengths) >= 10
    assert lengths == pytest.approx(rate / hertz, rel=0.02 if dirt else 0.001)


@given(rates, hertz, phases)
def test_two_periods_hold_a_whole_one(rate, hertz, phase):
    assert (
        len(list(framing.periods(codes(rate, hertz, 2, phase)[0] << SAMPLE_BITS, SETTINGS.registers(rate))))
        == 1
    )


@given(rates, hertz, phases)
def test_the_mean_period_has_the_amplitude_and_power_of_the_input(rate, hertz, phase):
    window = first(*codes(rate, hertz, phase=phase), rate)
    assert window.flags == 0
    assert window.voltage.std() / 2**LEVEL_BITS / 64 == pytest.approx(230, rel=0.002)
    assert watts(window) == pytest.approx(230 * 2 * np.cos(0.5), rel=0.003)


@given(st.integers(-5000, 5000), st.integers(-20000, 20000), st.sampled_from([1, -1]), phases)
def test_offsets_and_a_reversed_clamp_change_no_bit(voltage_offset, current_offset, direction, phase):
    voltage, current = codes(hertz=50.3, phase=phase, dirt=0.01)
    plain, shifted = (
        first(voltage, current),
        first(voltage + voltage_offset, direction * current + current_offset),
    )
    assert np.array_equal(plain.voltage, shifted.voltage)
    assert np.array_equal(plain.current, shifted.current)


@given(rates, hertz, phases, st.floats(-1e-3, 1e-3))
def test_a_window_depends_on_no_later_sample(rate, hertz, phase, delay):
    voltage, current = codes(rate, hertz, phase=phase, dirt=0.01)
    whole = first(voltage, current, rate, delay)
    cut = first(voltage[: whole.last_sample + 1], current[: whole.last_sample + 1], rate, delay)
    assert np.array_equal(whole.current, cut.current)
    assert np.array_equal(whole.voltage, cut.voltage)
    early = slice(whole.last_sample)
    assert first(voltage[early], current[early], rate, delay).flags == Flags.SHORT_FRAME


@pytest.mark.parametrize("lag", [0.3, -0.3])
def test_phase_correction_undoes_a_sensors_error(lag):
    window = first(*codes(lag=lag), delay=-lag / (2 * np.pi * 50))
    assert watts(window) == pytest.approx(460, rel=0.002)


def test_flags():
    assert first(*codes(amperes=0.004)).flags == Flags.NO_LOAD
    assert first(*codes(amperes=5 / 230, lag=0)).flags == 0
    assert first(*codes(amperes=150)).flags == Flags.CLIPPED


def test_lost_mains_is_reported_and_framing_recovers():
    voltage, current = codes(periods=40)
    voltage[1500:5500] //= 50
    results = list(windows(voltage, current, SETTINGS.registers(10_000)))
    assert [window.flags for window in results] == [0, Flags.NO_MAINS, Flags.NO_MAINS, 0, 0]
    assert watts(results[-1]) == pytest.approx(watts(results[0]), rel=0.001)


def test_a_resistor_draws_the_rising_diagonal():
    wave = np.rint(1000 * np.sin(np.arange(POINTS) * 2 * np.pi / POINTS)).astype(np.int64)
    rows, columns = np.nonzero(draw(wave, 3 * wave, 50))
    assert set(columns) == set(range(50))
    assert np.abs(rows + columns - 49).max() <= 1


def test_a_quarter_period_of_lag_draws_an_unbroken_circle():
    angle = np.arange(POINTS) * 2 * np.pi / POINTS
    image = draw(*(np.rint(1000 * wave(angle)).astype(np.int64) for wave in (np.sin, np.cos)), 50)
    rows, columns = np.nonzero(image)
    assert np.abs(np.hypot(rows - 24.5, columns - 24.5) - 25).max() < 1
    assert image.max(axis=0).min() >= 204


@pytest.mark.parametrize("wrong", [{"periods": 0}, {"periods": 33}, {"periods": 5.0}, {"volts_per_code": 0}])
def test_impossible_settings_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Settings(**wrong)
