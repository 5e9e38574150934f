import numpy as np
import pytest
from pytest import approx
from scenes import ANGLE, MOTOR, SINE, signature

from nilm_fpga.app.devices.signature import Signature
from nilm_fpga.golden.errors import InputError


def test_a_lagging_current_has_its_watts_and_positive_vars():
    found = Signature.of(230 * SINE, 2 * np.sqrt(2) * np.sin(ANGLE - 0.5))
    assert found.volts == approx(230)
    assert found.powers == approx([460 * np.cos(0.5), 460 * np.sin(0.5), *[0] * 8], abs=1e-9)


def test_a_resistor_has_only_watts_on_a_distorted_mains():
    voltage = 230 * SINE + 12 * np.sin(3 * ANGLE + 1) + 9 * np.cos(5 * ANGLE)
    found = Signature.of(voltage, voltage / 50)
    assert found.powers == approx(Signature.of_resistor(found.volts, found.volts**2 / 50).powers, abs=1e-9)


@pytest.mark.parametrize("shift", [0, 17, 64])
@pytest.mark.parametrize(("plug", "clamp"), [(1, 1), (-1, 1), (1, -1)])
def test_phase_offsets_and_the_way_round_of_plug_and_clamp_do_not_count(shift, plug, clamp):
    voltage, current = 230 * SINE, MOTOR + 0.3 * np.cos(2 * ANGLE)
    other = Signature.of(np.roll(plug * voltage, shift) + 3, np.roll(plug * clamp * current, shift) + 0.2)
    assert other.features() == approx(Signature.of(voltage, current).features(), abs=1e-9)


def test_the_powers_of_loads_add_up_and_a_step_down_is_negative():
    both = Signature.of(230 * SINE, (100 * MOTOR - 500 * SINE) / 230, negative=True)
    assert both.powers == approx(signature(100, MOTOR).powers - signature(500).powers, abs=1e-9)


@pytest.mark.parametrize("voltage", [0 * SINE, SINE * np.nan])
def test_a_period_without_mains_is_refused(voltage):
    with pytest.raises(InputError, match="one period of mains"):
        Signature.of(voltage, SINE)
