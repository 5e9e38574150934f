import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nilm_fpga.app.scoring.metering import meter_errors
from nilm_fpga.datasets.features import Row
from nilm_fpga.datasets.waveforms.labelled import read_labelled_set
from nilm_fpga.golden.arith.logarithm import exp2, log2
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.meter.meter import meter

RATIOS = np.array([0.3, 0.1, 0.05])


def metered(volts, amperes, lag, hertz=50.2, rate=20_000, offset=0, settings=Settings()):  # noqa: B008
    """Of a current with harmonics in RATIOS, and that current."""
    angle = np.arange(round(23 * rate / hertz)) * 2 * np.pi * hertz / rate
    shape = np.sin(angle - lag) + RATIOS @ np.sin(np.outer([3, 5, 7], angle) + 1)
    waves = volts * np.sin(angle) / settings.volts_per_code, amperes * shape / settings.amperes_per_code
    dither = np.random.default_rng(0).random((2, len(angle)))
    codes = np.floor(2**0.5 * np.array(waves) + dither + offset).astype(np.int64)
    return meter(
        next(windows(*codes, settings.registers(rate))), settings.registers(rate)
    ), 2**0.5 * amperes * shape


@given(
    st.floats(85, 280), st.floats(0.5, 50), st.floats(-1.2, 1.2), st.floats(45, 65), st.integers(-999, 999)
)
def test_every_reading_of_a_known_wave(volts, amperes, lag, hertz, offset):
    result, current = metered(volts, amperes, lag, hertz, offset=offset)
    readings, thd = result.named, np.linalg.norm(RATIOS)
    assert readings.pop("hertz") == pytest.approx(hertz, abs=0.01)
    assert readings.pop("vars") == pytest.approx(volts * amperes * np.sin(lag), abs=0.002 * volts * amperes)
    assert readings == pytest.approx(
        {
            "volts": volts,
            "amperes": amperes * np.hypot(1, thd),
            "watts": volts * amperes * np.cos(lag),
            "volt_amperes": volts * amperes * np.hypot(1, thd),
            "peak_amperes": np.abs(current).max(),
            **{f"h{n}_amperes": amperes * ratio for n, ratio in zip((1, 3, 5, 7), [1, *RATIOS], strict=True)},
            "thd": thd,
        },
        rel=0.01,
    )


@pytest.mark.parametrize(("volts", "watts"), [(230, 5), (120, 5), (230, 10_000), (120, 10_000)])
def test_loads_from_5_watts_to_10_kilowatts(volts, watts):
    settings = Settings(amperes_per_code=0.005)  # this wave's peak is higher than a sine's
    assert metered(volts, watts / volts, 0, settings=settings)[0].named["watts"] == pytest.approx(
        watts, rel=0.005
    )


def test_features_are_those_of_plaids_table_on_any_mains_and_calibration():
    coarse = Settings(volts_per_code=0.05, amperes_per_code=0.02)
    us, current = metered(120, 5, 0.4, hertz=60)
    rms = current.std()
    row = Row(120 * rms, 0.4, np.abs(current).max() / rms, tuple(RATIOS), np.linalg.norm(RATIOS), rms)
    for result in (us, metered(230, 600 / 230, 0.4, rate=8000, settings=coarse)[0]):
        assert np.abs(result.features - row.encoded())[:-1].max() <= 1
        assert result.features[-1] < -70  # under 1 % remains


def test_an_even_harmonic_is_the_remainder():
    angle, registers = np.arange(5000) * 2 * np.pi / 199, Settings().registers(10_000)
    waves = np.rint(
        [20_000 * np.sin(angle), 999 * (np.sin(angle) + 0.3 * np.sin(3 * angle) + 0.24 * np.sin(2 * angle))]
    )
    features = meter(next(windows(*waves.astype(np.int64), registers)), registers).features
    assert abs(features[-1] - 2 * 28) <= 1  # two doublings of 0.06


def test_measured_recordings_over_20_watts_are_within_half_a_per_cent(shared_data):
    watts, errors = meter_errors((item.read() for item in read_labelled_set(shared_data / "waveforms")), 16)
    assert len(watts) == 547
    assert errors[watts > 20].max() <= 0.005


@given(st.integers(1, 2**66), st.integers(-(2**22), 2**22))
def test_logarithms_and_powers(value, logarithm):
    assert log2([value, -value]) / 2**16 == pytest.approx(np.log2(float(value)), abs=2**-14)
    mantissa, exponent = exp2(np.array(logarithm))
    assert mantissa * 2.0 ** (exponent - 16) == pytest.approx(2 ** (logarithm / 2**16), rel=2**-15, abs=0)
