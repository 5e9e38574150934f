import streams
from waves import codes

from nilm_fpga.golden.frontend.settings import POINTS, Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.meter.meter import meter
from nilm_fpga.golden.plan.classifier.timing import meter_cycles
from nilm_fpga.hdl.frontend.formats import packed_registers
from nilm_fpga.hdl.meter.core import Meter


def test_the_features_and_their_cycle_after_a_reset_in_mid_period():
    registers = Settings(periods=1).registers(4000)
    window, stage = next(windows(*codes(4000, periods=3, dirt=0.02), registers)), Meter()
    points = [
        {"voltage": int(v), "current": int(i)} for v, i in zip(window.voltage, window.current, strict=True)
    ]
    held = [
        (stage.registers.as_value(), packed_registers(registers)),
        (stage.totals, list(window.totals)),
        (stage.duration, window.duration),
    ]
    due = int(meter_cycles(POINTS - 1)["features"][0])
    got = streams.run(
        stage, points, 1, before_reset=points[::-1] + points[:9], held=held, patience=due, linger=9
    )
    assert got == [(due, meter(window, registers).features.tolist())]
