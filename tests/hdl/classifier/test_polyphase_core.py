"""The whole polyphase core, compiled once. The supply is only a matter of its registers."""

from dataclasses import replace

import networks
import numpy as np
import pytest
from waves import polyphase_codes

from nilm_fpga.golden.classifier.classifier import analysed
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.house.supply import Installation, Sensor, Supply
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.sim.classifier import ClassifierRuns, Samples
from nilm_fpga.sim.listening import listen
from nilm_fpga.sim.verify import Simulation

MODEL = networks.model(networks.tiny(), seed=1, further=1)
PLAN = resolve_plan(MODEL.network)
SETTINGS = Settings(periods=1)
RUNS = ClassifierRuns(MODEL, PLAN, watching=True, lanes=5)
THREE = Supply.named("three-phase", own_voltages=True, solar=(2, 1, 3))
STEPS = [[1, 2, 0, 0]] * 4 + [[1, 9, 3, 2]] * 4


@pytest.fixture(scope="module")
def simulation():
    return Simulation(RUNS, "cxxrtl")


def registers_of(supply, rate=4000, hertz=50):
    sensors = Installation.alike(supply, SETTINGS).sensors | {"current1": Sensor(-0.003, -2e-4)}
    return Installation(supply, sensors, hertz).registers(SETTINGS, rate)


@pytest.mark.parametrize(
    ("supply", "rate", "hertz"),
    [(THREE, 4000, 50), (Supply.named("split-phase"), 32_000, 45)],
    ids=["three phases and panels", "the longest period"],
)
def test_every_stage_of_every_lane_through_an_event(simulation, supply, rate, hertz):
    samples = Samples(*polyphase_codes(STEPS, rate, hertz), registers_of(supply, rate, hertz))
    result = simulation.verify([samples])
    assert result.first is None
    events = [each for each in simulation.results([samples]) if each.house.onset]
    assert [each.lane for each in events] == list(range(supply.lanes))
    assert (result.latency_cycles == RUNS.latency) == (supply is THREE)


def test_no_mains_clipping_and_a_short_recording_under_stalls(simulation):
    voltage, current = polyphase_codes([[1, 1, 200, 0]] * 8)
    voltage[240:] = 0
    registers = registers_of(THREE)
    recordings = [Samples(voltage, current, registers), Samples(voltage[:9], current[:9], registers)]
    assert simulation.verify(recordings).first is None
    assert simulation.verify(recordings, stalls=np.random.default_rng(0)).first is None
    flags = [each.flags & ~Flags.UNSURE for each in simulation.results(recordings) if each.lane == 1]
    assert {*flags} == {Flags.CLIPPED, Flags.NO_MAINS, Flags.SHORT_FRAME}


def test_a_wrong_route_is_found(simulation, monkeypatch):
    samples = Samples(*polyphase_codes(STEPS[:3]), registers_of(THREE))
    (run,) = RUNS.runs([samples])
    spoilt = replace(run, registers=run.registers ^ 1 << run.registers.bit_length() - 110)
    monkeypatch.setattr(RUNS, "runs", lambda _: [spoilt])
    assert simulation.verify([samples]).mismatches


@pytest.mark.full_size
def test_samples_that_come_as_fast_as_the_core_takes_them():
    voltage, current = polyphase_codes(STEPS)
    registers = registers_of(THREE)
    golden = [result for result, _ in analysed(MODEL, windows(voltage, current, registers), registers)]
    assert list(listen(RUNS, "cxxrtl", [(voltage, current)], registers)) == golden
