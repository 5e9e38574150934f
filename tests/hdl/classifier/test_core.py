"""The whole core, compiled once. Each stage has its own tests, and the benchmark runs the shipped cores."""

from dataclasses import replace
from types import SimpleNamespace

import networks
import numpy as np
import pytest
from front_end_beats import code_beats, registers_with
from timeline import Timeline
from waves import codes, stepped_codes

from nilm_fpga.golden.arith.softmax import PROBABILITY
from nilm_fpga.golden.classifier.classifier import blank_result, classifier_bytes
from nilm_fpga.golden.decision import Decision
from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.frontend.settings import CODE, Settings
from nilm_fpga.golden.frontend.windows import Blank
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.packets import PacketType
from nilm_fpga.golden.plan.classifier import latency
from nilm_fpga.golden.plan.classifier.timing import classifier_schedule
from nilm_fpga.golden.plan.cnn.profiles import resolve_plan
from nilm_fpga.hdl.classifier import core as rtl
from nilm_fpga.hdl.classifier.core import Classifier
from nilm_fpga.hdl.frontend.formats import REGISTERS, packed_registers
from nilm_fpga.sim.classifier import ClassifierRuns, Samples
from nilm_fpga.sim.verify import Simulation

MODEL = networks.model(networks.tiny(), seed=1, further=1)
PLAN = resolve_plan(MODEL.network)
HOUSE = replace(Watch().registers(Settings(periods=1), 4000), reading_samples=280)


@pytest.fixture(scope="module")
def expected():
    """What the simulation is compared with. A test may patch it, and so needs no build of its own."""
    runs = ClassifierRuns(MODEL, PLAN)
    return SimpleNamespace(runs=runs.runs, latency=runs.latency)


@pytest.fixture(scope="module")
def simulation(expected):
    return Simulation(expected, "cxxrtl", core=Classifier(MODEL, PLAN))


def matches(simulation, recordings):
    timed = simulation.verify(recordings)
    assert timed.first is None
    assert simulation.verify(recordings, stalls=np.random.default_rng(0)).first is None
    return timed


@pytest.mark.parametrize(
    ("rate", "hertz", "periods", "lead", "amperes"),
    [(4_000, 69, 1, -0.003, 60), (11_025, 50.2, 3, 2e-4, -3), (50_000, 43, 2, 0.003, 0.05)],
)
def test_any_registers_on_one_build(simulation, rate, hertz, periods, lead, amperes):
    settings = Settings(periods, volts_per_code=0.017, amperes_per_code=0.004, current_lead_s=lead)
    voltage, current = codes(rate, hertz, 2 * periods + 2, amperes=amperes, dirt=0.02)
    timed = matches(simulation, [Samples(voltage + 3000, current - 3000, settings.registers(rate))])
    assert timed.latency_cycles == timed.predicted_cycles


@pytest.mark.full_size
def test_a_model_with_no_meter_network_at_two_pixels_a_beat():
    model = networks.model(networks.build(6, [("pool", 2, 2)], 2))
    runs = ClassifierRuns(model, replace(resolve_plan(model.network), pixels=2))
    samples = Samples(*codes(4000, periods=2), Settings(periods=1).registers(4000))
    result = Simulation(runs, "amaranth").verify([samples])
    assert (result.first, result.latency_cycles) == (None, result.predicted_cycles)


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
    square = np.where(codes(50_000, 42.1, periods=34)[0] > 0, CODE.max, CODE.min)
    recordings = [Samples(square, ~square, Settings(periods=32).registers(50_000))]
    assert simulation.verify(recordings).first is None


@pytest.mark.parametrize("rate", [4_000, 50_000])
def test_a_jump_in_phase_or_a_burst_holds_up_no_sample(simulation, rate):
    registers, recordings = Settings(periods=32).registers(rate), []
    for start in np.arange(2, 3, 0.25):
        voltage, current = codes(rate, periods=6)
        burst = codes(rate, hertz=220, periods=5, volts=350)[0]
        voltage[round(start * rate / 50) :][: len(burst)] = burst
        recordings.append(Samples(voltage, current, registers))
    assert simulation.verify(recordings).first is None


def test_noise_on_both_channels(simulation):
    rng, registers = np.random.default_rng(0), Settings(periods=1, current_lead_s=1e-3).registers(4000)
    matches(
        simulation, [Samples(*rng.integers(CODE.min, CODE.max, (2, size)), registers) for size in (3, 600, 5)]
    )


def test_a_houses_history_outlasts_an_outage_and_a_recording_that_begins_in_the_other_half(
    simulation, expected, monkeypatch
):
    monkeypatch.setattr(expected, "latency", ClassifierRuns(MODEL, PLAN, watching=True).latency)
    before, after = stepped_codes([3] * 10), stepped_codes([-5] * 4)
    before[0][300:800] = 0
    recordings = [Samples(*before, HOUSE), Samples(-after[0], -after[1], HOUSE)]
    timed = matches(simulation, recordings)
    assert timed.latency_cycles == timed.predicted_cycles
    (event,) = (each for each in simulation.results(recordings) if each.house and each.house.onset)
    volts, amperes = event.waveforms()
    assert -np.mean(volts * amperes) == pytest.approx(event.house.watts(event.house.step), rel=0.001)


def test_a_host_that_does_not_ask_for_the_mean_period_gets_the_shorter_packets(simulation):
    recordings = [Samples(*stepped_codes([3] * 3), replace(HOUSE, send_period=0))]
    assert simulation.verify(recordings).first is None
    assert {(each.kind, each.period) for each in simulation.results(recordings)} == {(PacketType.HOUSE, None)}


def test_a_step_that_saturates_and_is_then_negated_does_not_wrap(simulation):
    """A narrow pulse from one limit of the ADC to the other turns upside down."""
    voltage = codes(4000, periods=7)[0]
    pulses = np.where(voltage > 0.9 * voltage.max(), CODE.max, CODE.min)
    recordings = [Samples(voltage, np.where(np.arange(len(pulses)) < 280, pulses, ~pulses), HOUSE)]
    assert simulation.verify(recordings).first is None
    assert any(each.house.step < 0 for each in simulation.results(recordings))


@pytest.mark.parametrize("threshold", [0, PROBABILITY.max], ids=["sure", "unsure"])
def test_another_model_can_be_loaded(simulation, expected, monkeypatch, threshold):
    """The blank result that follows is never unsure."""
    wanted = replace(
        networks.model(networks.tiny(seed=5), seed=6, further=1), decision=Decision(9, 5, threshold)
    )
    monkeypatch.setattr(expected, "runs", ClassifierRuns(wanted, PLAN).runs)
    recordings = [Samples(*codes(periods=each), Settings(periods=1).registers(10_000)) for each in (2, 0.1)]
    assert simulation.verify(recordings).first.stage == "conv1"
    assert simulation.verify(recordings, load=classifier_bytes(wanted)).first is None


def test_a_wrong_register_is_named_at_its_stage(simulation, expected, monkeypatch):
    recordings = [Samples(*codes(periods=2), Settings(periods=1).registers(10_000))]
    (run,) = expected.runs(recordings)
    miscalibrated = replace(run, registers=run.registers ^ 1 << REGISTERS["log_volts"].offset + 10)
    monkeypatch.setattr(expected, "runs", lambda _: [miscalibrated])
    assert simulation.verify(recordings).first.stage in ("features", "readings")


def test_busy_and_the_pause_after_a_packet_following_a_reset_in_mid_packet(monkeypatch):
    """Blank results are quick enough for Amaranth's simulator. The model has the image's network alone."""
    model, drain = networks.model(networks.build(6, [("pool", 2, 2)], 2)), 20
    plan = replace(resolve_plan(model.network), pixels=2)
    timing = replace(classifier_schedule(model, plan), drain=drain)
    monkeypatch.setattr(rtl, "classifier_schedule", lambda *_: timing)
    core, (sample, last) = Classifier(model, plan), code_beats(*np.zeros((2, 2), int))
    timeline, reset = Timeline(core), timing.blank[3]
    timeline.set(0, core.registers.as_value(), packed_registers(registers_with(least_step=9)))
    timeline.set(0, core.o.ready, 1)
    timeline.send(core.i, [0, reset + 2, start := reset + 40, start + 1], [last, sample, last, last])
    timeline.reset(reset)

    # The second result is admitted once the first one's words have been read, and the pause is over.
    first = start + timing.blank
    second = first + latency.BLANK + latency.COLLECT + len(first) + drain + 1 + latency.ADMIT_SAMPLE
    timeline.set(second[-1], core.o.ready, 0)
    second[-1] += 3
    timeline.set(second[-1], core.o.ready, 1)
    for rises, falls in ((reset + 3, reset + 3 + latency.ADMITTED), (start + 1, second[-1] + 1)):
        for cycle in range(rises - 1, falls + 1):
            timeline.expect(cycle, core.busy, rises <= cycle < falls)
    seen = timeline.record(core.o.valid & core.o.ready, core.o.payload.data, since=reset + 1)
    timeline.run(9)
    words = [blank_result(model, Blank(0, Flags.SHORT_FRAME), number).words() for number in (0, 1)]
    assert seen == list(zip([*first, *second], np.concatenate(words), strict=True))
