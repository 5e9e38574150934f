"""Voltage and current waves, as ADC codes."""

import numpy as np

from nilm_fpga.datasets.waveforms.adc import digitise
from nilm_fpga.datasets.waveforms.labelled import read_labelled_set
from nilm_fpga.golden.frontend.settings import Settings


def codes(rate=10_000, hertz=50.0, periods=8.0, phase=0.0, volts=230, amperes=2.0, lag=0.5, dirt=0.0):
    angle = phase + np.arange(round(periods * rate / hertz)) * 2 * np.pi * hertz / rate
    noise = np.random.default_rng(0).standard_normal(len(angle))
    voltage = volts * 2**0.5 * (np.sin(angle) + dirt * (np.sin(5 * angle + 1) + np.sin(13 * angle) + noise))
    current = amperes * 2**0.5 * (np.sin(angle - lag) + 0.2 * np.sin(3 * angle))
    return tuple(np.rint(wave).clip(-32768, 32767).astype(np.int64) for wave in (voltage * 64, current * 256))


def stepped_codes(amperes, rate=4000):
    """A load that draws each of `amperes` for one period of 50 Hz."""
    voltage, current = codes(rate, periods=len(amperes) + 1, amperes=1, dirt=0.02)
    scaled = current * np.take(amperes, np.arange(len(current)) * 50 // rate, mode="clip")
    return voltage, np.rint(scaled).astype(np.int64).clip(-32768, 32767)


def measured_codes(shared_data, samples):
    """The first `samples` of a measured air conditioner, and their rate."""
    codes = digitise(read_labelled_set(shared_data / "waveforms")[0].read(), Settings())
    return (codes.voltage[:samples], codes.current[:samples]), codes.rate


def polyphase_codes(amperes, rate=4000, hertz=50.0, lags=(0, 120, 240, 0)):
    """Each row of `amperes` has the four clamps' currents for one period. Gives (sample, 4) codes of each."""
    angle = np.arange(round((len(amperes) + 1) * rate / hertz))[:, None] * 2 * np.pi * hertz / rate
    drawn = np.take(amperes, (angle[:, 0] / (2 * np.pi)).astype(int), axis=0, mode="clip")
    angle, noise = angle - np.radians(lags), np.random.default_rng(0).standard_normal((2, len(angle), 4))
    voltage = [230, 226, 235, 0] * np.sin(angle) + 3 * np.sin(5 * angle) + noise[0]
    current = drawn * (np.sin(angle - [0.1, 0.5, -0.3, 0]) + 0.2 * np.sin(3 * angle)) + 0.01 * noise[1]
    waves = voltage * 64 * 2**0.5, current * 256 * 2**0.5
    return tuple(np.rint(wave).clip(-32768, 32767).astype(np.int64) for wave in waves)
