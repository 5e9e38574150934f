"""The guide, on a simulated house whose sensors are wrong in known ways."""

import networks
import numpy as np
import pytest

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.engines import board_frames
from nilm_fpga.app.service.guide import Guide
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.supply import Installation, Sensor, Supply

RATE, KETTLE_OHMS, SUN_AMPERES = 4000, 26.0, 4.0
MODEL = networks.model(networks.tiny(), seed=1)
DESIGN = Design.of(model=MODEL, profile=None, periods=4)
THREE, OWN = Supply.named("three-phase"), Supply.named("three-phase", own_voltages=True)
TRUE = {
    "voltage1": Sensor(0.0168),
    "voltage2": Sensor(-0.0171),
    "voltage3": Sensor(0.015),
    "current1": Sensor(0.0046, 150e-6),
    "current2": Sensor(-0.0044, 230e-6),
    "current3": Sensor(0.0153, -90e-6),
    "solar": Sensor(-0.002),
}


class Owner:
    """Answers the guide, and moves the kettle. `sockets` are the phases that it is plugged into, in turn."""

    def __init__(self, supply, lags, sockets, *, hertz=50, clamps=(1, 2, 3), kettle_lag=0):
        self.supply, self.lags, self.hertz, self.clamps = supply, lags, hertz, clamps
        self.sockets, self.kettle_lag, self.phase, self.on, self.sunny = (
            list(sockets),
            kettle_lag,
            None,
            False,
            False,
        )
        self.said, self.typos = [], ["2,013", "lots"]

    def calibrate(self):
        return Guide(self.listen, self.ask, self.said.append).calibrate(
            Installation.alike(self.supply, Settings())
        )

    def volts(self, phase):
        return (231, 226, 236)[phase - 1] - 3 * (self.on and phase == self.phase)

    def ask(self, question):
        if question.startswith("Plug"):
            if not self.sockets and "skip" not in question:
                raise EOFError
            self.on, self.phase = False, self.sockets.pop(0) if self.sockets else None
            return "" if self.phase else "skip"
        if "inverter" in question:
            self.on, self.sunny = False, True
            return f"{len(self.supply.solar) * SUN_AMPERES * self.volts(1) / 1000:.3f} kW"
        self.on = True
        if "in volts" in question:
            return f"{self.volts(self.phase):.1f} V".replace(".", ",")
        if "in watts" in question:
            return self.typos.pop() if self.typos else f"{self.volts(self.phase) ** 2 / KETTLE_OHMS:.0f}"
        return ""

    def listen(self, installation):
        seconds, codes = np.arange(3 * RATE // 4) / RATE, np.zeros((3 * RATE // 4, 8))
        for name, channel in self.supply.channels.items():
            phase = 1 if name == "solar" else int(name[-1])
            phase = self.clamps[phase - 1] if name.startswith("current") else phase
            kettle = self.volts(phase) / KETTLE_OHMS * (self.on and phase == self.phase)
            rms = {
                "v": self.volts(phase),
                "c": 1.2 - 0.5j + kettle * np.exp(-1j * np.radians(self.kettle_lag)),
                "s": SUN_AMPERES * self.sunny,
            }[name[0]]
            turns = self.hertz * (seconds + TRUE[name].lead_s) - self.lags[phase - 1] / 360
            codes[:, channel] = (2**0.5 * rms * np.exp(2j * np.pi * turns)).real / TRUE[name].per_code
        codes = np.rint(codes).astype(np.int64)
        design = Design(DESIGN.core, DESIGN.model, DESIGN.plan, None, installation)
        return board_frames([(codes[:, :4], codes[:, 4:])], design, RATE, only_events=True)


@pytest.mark.parametrize(
    ("supply", "lags", "hertz", "sockets"),
    [
        (Supply(solar=(1,)), (0,), 60, [1]),
        (Supply.named("split-phase", own_voltages=True, solar=(1, 2)), (0, 180), 60, [2, 1]),
        (OWN, (0, 240, 120), 50, [3, 3, 1, 2]),
        (OWN, (0, 120, 240), 60, [1, 2, 3]),
    ],
)
def test_every_gain_sign_lead_and_the_order_of_the_phases_are_found(supply, lags, hertz, sockets):
    owner = Owner(supply, lags, sockets, hertz=hertz)
    found = owner.calibrate()
    assert (found.supply.lags, found.hertz) == (lags, hertz)
    for name, sensor in found.sensors.items():
        assert sensor.per_code == pytest.approx(TRUE[name].per_code, rel=0.002), name
        assert sensor.lead_s == pytest.approx(TRUE[name].lead_s, abs=3e-6), name
    assert sum("Type a number" in each for each in owner.said) == 2


@pytest.mark.parametrize("sockets", [[2, 3, 1], [1, 2]])
def test_with_one_voltage_the_kettle_shows_the_order_of_the_phases(sockets):
    found = Owner(THREE, (0, 240, 120), sockets).calibrate()
    assert found.supply.lags == (0, 240, 120)
    # The clamp's gain also makes up for its phase's voltage, which no sensor sees.
    assert found.sensors["current2"].per_code == pytest.approx(-0.0044 * 223 / 231, rel=0.002)
    assert found.sensors["current2"].lead_s == pytest.approx(230e-6, abs=3e-6)


@pytest.mark.parametrize(
    ("supply", "lags", "clamps", "cause"),
    [
        (OWN, (0, 120, 240), (1, 3, 2), "clamp of phase 3 is not on the same phase as voltage3"),
        (THREE, (0, 120, 240), (2, 1, 3), "not on the same phase as voltage1"),
        (OWN, (0, 120, 120), (1, 2, 3), "two of the voltage sensors are on one phase"),
    ],
)
def test_wiring_that_no_setting_mends_is_named(supply, lags, clamps, cause):
    with pytest.raises(InputError, match=cause):
        Owner(supply, lags, [1, 2, 3], clamps=clamps).calibrate()


@pytest.mark.parametrize(
    ("more", "cause"), [({"kettle_lag": 35}, "not a plain heater"), ({"clamps": (2, 2, 2)}, "no clamp saw")]
)
def test_a_trial_that_fails_says_why_and_is_asked_for_again(more, cause):
    owner = Owner(Supply(), (0, 120), [1, 1], **more)
    with pytest.raises(EOFError):
        owner.calibrate()
    assert sum(cause in each for each in owner.said) == 2
