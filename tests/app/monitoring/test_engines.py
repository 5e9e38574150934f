import networks
import numpy as np
from waves import stepped_codes

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.engines import watched
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan

MODEL = networks.model(networks.tiny(), seed=1)
PLAN, RATE = resolve_plan(MODEL.network), 4000


def test_the_rtl_engine_gives_the_golden_packets_for_a_recording_in_pieces():
    (voltage, current), registers = (
        stepped_codes([0] * 4 + [3] * 5),
        Watch().registers(Settings(periods=1), RATE),
    )
    pieces, design = (
        list(zip(np.array_split(voltage, 7), np.array_split(current, 7), strict=True)),
        Design("classifier", MODEL, PLAN),
    )
    golden, rtl = (list(watched(pieces, design, registers, engine)) for engine in ("golden", "cxxrtl"))
    assert rtl == golden and sum(result.house.onset > 0 for result in rtl) == 1
