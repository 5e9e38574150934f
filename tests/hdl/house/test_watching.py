from dataclasses import replace

import networks
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from waves import codes

from nilm_fpga.app.design import Design
from nilm_fpga.app.monitoring.engines import watched
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.sim.classifier import ClassifierRuns, Samples
from nilm_fpga.sim.verify import Simulation

MODEL = networks.model(networks.tiny(), seed=1)
PLAN, RATE = resolve_plan(MODEL.network), 4000


@pytest.fixture(scope="module")
def simulation():
    return Simulation(ClassifierRuns(MODEL, PLAN, watching=True), "cxxrtl")


def house(amperes, *, reversed=False, hertz=50):
    """A window is one period, and has its own `amperes`. A reading takes three and a half."""
    voltage, current = codes(RATE, hertz, len(amperes) + 1, amperes=1, dirt=0.02)
    scaled = current * np.take(amperes, np.arange(len(current)) * hertz // RATE, mode="clip")
    registers = replace(Watch(reversed=reversed).registers(Settings(periods=1), RATE), reading_samples=280)
    return Samples(voltage, np.rint(scaled).astype(np.int64).clip(-32768, 32767), registers)


def onsets(simulation, recordings):
    timed = simulation.verify(recordings)
    assert (timed.first, timed.latency_cycles) == (None, timed.predicted_cycles)
    return [
        result.house.onset for result in simulation.results(recordings) if result.house and result.house.onset
    ]


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.04, 1, 1.1, -3, 12, 90]), st.integers(1, 4)), min_size=3, max_size=6
    ),
    st.booleans(),
)
def test_any_steps_through_import_and_export(simulation, levels, reversed):
    assert simulation.verify([house(np.repeat(*zip(*levels, strict=True)), reversed=reversed)]).first is None


def test_a_step_that_settles_one_that_never_does_a_ramp_and_a_blip(simulation):
    amperes = [0] * 3 + [2] * 4 + [9, 12] * 4 + [14, 16, 18, 20, 22, 24] + [24] * 3 + [40] + [24] * 4
    assert onsets(simulation, [house(amperes)])[:2] == [2, 4]
    assert simulation.verify([house(amperes)], stalls=np.random.default_rng(0)).first is None


def test_history_outlasts_an_outage_and_a_recording_that_begins_in_the_other_half(simulation):
    before, after = house([3] * 14), house([5] * 6)
    before.voltage[300:800] = 0
    assert len(onsets(simulation, [before, Samples(-after.voltage, -after.current, after.registers)])) >= 1


def test_full_scale_each_way_does_not_wrap(simulation):
    voltage, _, registers = house([1] * 12)
    square = np.where(voltage > 0, 32767, -32768)
    current = np.where(np.arange(len(square)) < len(square) // 2, square, ~square)
    assert len(onsets(simulation, [Samples(square, current, registers)])) == 1


def test_the_rtl_engine_gives_the_golden_packets_for_a_recording_in_pieces():
    voltage, current, registers = house([0] * 4 + [3] * 5)
    pieces, design = (
        list(zip(np.array_split(voltage, 7), np.array_split(current, 7), strict=True)),
        Design("classifier", MODEL, PLAN),
    )
    golden, rtl = (
        [result for result, _ in watched(pieces, design, registers, engine)]
        for engine in ("golden", "cxxrtl")
    )
    assert rtl == golden and sum(result.house.onset > 0 for result in rtl) == 1
