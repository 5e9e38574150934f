from dataclasses import replace

import networks
import numpy as np
import pytest
import streams
from hypothesis import given, settings
from hypothesis import strategies as st
from waves import codes

from nilm_fpga.golden.classifier.classifier import analyse, classifier_bytes
from nilm_fpga.golden.cnn.network import INPUT
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.frontend.windows import windows
from nilm_fpga.golden.packets import Flags
from nilm_fpga.golden.plan.classifier.timing import classifier_schedule
from nilm_fpga.golden.plan.cnn.plan import serial_plan
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.classifier.core import Classifier
from nilm_fpga.hdl.frontend.formats import REGISTERS, packed_registers
from nilm_fpga.sim.classifier import ClassifierRuns, Samples
from nilm_fpga.sim.verify import Simulation

MODEL = networks.model(networks.tiny(), seed=1)
PLAN = resolve_plan(MODEL.network)


@pytest.fixture(scope="module")
def simulation():
    return Simulation(ClassifierRuns(MODEL, PLAN), "cxxrtl")


def matches(simulation, recordings):
    timed = simulation.verify(recordings)
    assert timed.first is None
    assert simulation.verify(recordings, stalls=np.random.default_rng(0)).first is None
    return timed


@settings(max_examples=12)
@given(
    st.integers(4_000, 50_000),
    st.floats(43, 69),
    st.integers(1, 6),
    st.floats(-0.003, 0.003),
    st.sampled_from([0.01, 0.05, 3, -3, 60]),
    st.integers(-3000, 3000),
)
def test_any_registers_on_one_build(simulation, rate, hertz, periods, lead, amperes, offset):
    registers = Settings(
        periods, volts_per_code=0.017, amperes_per_code=0.004, current_lead_s=lead
    ).registers(rate)
    voltage, current = codes(rate, hertz, 2 * periods + 2, phase=offset, amperes=amperes, dirt=0.02)
    timed = matches(simulation, [Samples(voltage + offset, current - offset, registers)] * 2)
    assert timed.latency_cycles == timed.predicted_cycles


def test_flags_and_recovery(simulation):
    registers = Settings(periods=2).registers(5000)
    lost = codes(5000, periods=12.5)
    lost[0][300:900] //= 50
    cases = {
        (Flags.SHORT_FRAME,): codes(5000, periods=0.01),
        (Flags.NO_LOAD,): codes(5000, periods=3.5, amperes=0.002),
        (Flags.CLIPPED,): codes(5000, periods=3.5, amperes=200),
        (0, Flags.NO_MAINS, 0): lost,
        (Flags.NO_MAINS,): codes(5000, hertz=90, periods=14),
        (0,): codes(5000, periods=3.5),
    }
    recordings = [Samples(*waves, registers) for waves in cases.values()]
    matches(simulation, recordings)
    results = simulation.results(recordings)
    assert [result.flags & ~Flags.UNSURE for result in results] == [flags for case in cases for flags in case]
    assert [result.sequence for result in results] == list(range(len(results)))


def test_the_largest_window_of_the_largest_values_does_not_wrap(simulation):
    voltage, _ = codes(50_000, 42.1, periods=34)
    square = np.where(voltage > 0, 32767, -32768)
    spike = np.where(np.arange(len(square)) % 1188 < 30, 32767, -32768)
    registers = Settings(periods=32).registers(50_000)
    matches(
        simulation, [Samples(square, current, registers) for current in (square, ~square, spike, square * 0)]
    )
    assert simulation.results([Samples(square, square, registers)])[0].readings[:3] == pytest.approx(
        [512, 128, 65536], rel=1e-3
    )


@pytest.mark.parametrize("rate", [4_000, 50_000])
def test_a_jump_in_phase_or_a_burst_holds_up_no_sample(simulation, rate):
    registers, recordings = Settings(periods=32).registers(rate), []
    for start in np.arange(2, 3, 0.125):
        voltage, current = codes(rate, periods=6)
        burst = codes(rate, hertz=220, periods=5, volts=350)[0]
        voltage[round(start * rate / 50) :][: len(burst)] = burst
        recordings.append(Samples(voltage, current, registers))
    assert simulation.verify(recordings).first is None


def test_a_reset_in_mid_classification_leaves_nothing_behind():
    registers = Settings(periods=1).registers(4000)
    (earlier, _), (beats, (voltage, current)) = (
        (
            [{"data": int(v & 0xFFFF | (i & 0xFFFF) << 16), "last": 0} for v, i in zip(*waves, strict=True)],
            waves,
        )
        for waves in (codes(4000, periods=3, lag=-1), codes(4000, periods=2))
    )
    core = Classifier(MODEL, PLAN)
    held = [(core.registers.as_value(), packed_registers(registers))]
    expected = analyse(MODEL, next(windows(voltage, current, registers)), registers).result()
    timing = classifier_schedule(MODEL, PLAN)
    first_end = next(windows(*codes(4000, periods=3, lag=-1), registers)).last_sample
    words = streams.payloads(
        core,
        beats,
        len(expected.words()),
        before_reset=(earlier * 50)[: first_end + int(np.median(timing.cycles[INPUT]))],
        held=held,
        patience=timing.latency,
        linger=99,
    )
    assert [word.data for word in words] == expected.words().tolist()


@pytest.mark.parametrize("seed", range(2))
def test_noise_on_both_channels(simulation, seed):
    rng = np.random.default_rng(seed)
    registers = Settings(periods=1, current_lead_s=1e-3).registers(4000)
    matches(
        simulation,
        [Samples(*rng.integers(-32768, 32768, (2, size)), registers) for size in (3, 600, 5, 30, 200)],
    )


def test_another_model_can_be_loaded():
    wanted = networks.model(networks.tiny(seed=5), seed=6)
    simulation = Simulation(ClassifierRuns(wanted, PLAN), "cxxrtl", core=Classifier(MODEL, PLAN))
    recordings = [Samples(*codes(periods=3), Settings(periods=1).registers(10_000))]
    assert simulation.verify(recordings).first.stage == "conv1"
    assert simulation.verify(recordings, load=classifier_bytes(wanted)).first is None


def test_a_wrong_register_is_named_at_its_stage(simulation):
    class Miscalibrated(ClassifierRuns):
        def runs(self, inputs):
            for run in super().runs(inputs):
                yield replace(run, registers=run.registers ^ 1 << REGISTERS["log_volts"].offset + 10)

    recordings = [Samples(*codes(periods=3), Settings(periods=1).registers(10_000))]
    assert Simulation(Miscalibrated(MODEL, PLAN), "cxxrtl").verify(recordings).first.stage in (
        "features",
        "readings",
    )


def test_the_next_image_waits_for_a_network_that_works_on_after_its_logits():
    """The pool drops three rows of eight. The stalled run sends its windows as fast as they are taken."""
    conv = ("conv", 12, 3, 1, True)
    model = networks.model(networks.build(12, [conv, conv, ("pool", 5, 5)], 2))
    plan = serial_plan(model.network)
    assert classifier_schedule(model, plan).rest > 0
    recordings = [Samples(*codes(4000, periods=7, dirt=0.05), Settings(periods=1).registers(4000))]
    matches(Simulation(ClassifierRuns(model, plan), "cxxrtl"), recordings)


def test_the_image_alone_at_two_pixels_a_beat_in_python():
    model = networks.model(networks.build(6, [("pool", 2, 2)], 2))
    runs = ClassifierRuns(model, replace(resolve_plan(model.network), pixels=2))
    result = Simulation(runs, "amaranth").verify(
        [Samples(*codes(4000, periods=2), Settings(periods=1).registers(4000))]
    )
    assert (result.first, result.latency_cycles) == (None, result.predicted_cycles)
