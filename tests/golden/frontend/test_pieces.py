from dataclasses import astuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import streamed_windows, windows


def described(results):
    return [[np.asarray(part).tolist() for part in astuple(result)] for result in results]


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([0, 3e-4, -7e-4]), st.integers(1, 4000))
def test_a_recording_gives_the_same_windows_however_it_is_cut(seed, periods, lead, length):
    rng, registers = (
        np.random.default_rng(seed),
        Settings(periods=periods, current_lead_s=lead).registers(4000),
    )
    voltage = 20_000 * np.sin(np.arange(length) * rng.uniform(0.07, 0.1))
    for start in rng.integers(length, size=rng.integers(3)):  # the mains fails, or sticks
        voltage[start : start + rng.integers(900)] = rng.choice([0, 9000])
    voltage, current = (np.rint(rng.normal(wave, 30)).astype(np.int64) for wave in (voltage, voltage / 9))
    cuts = np.sort(rng.integers(length, size=rng.integers(1, 60)))
    pieces = zip(np.split(voltage, cuts), np.split(current, cuts), strict=True)
    assert described(streamed_windows(pieces, registers)) == described(windows(voltage, current, registers))
