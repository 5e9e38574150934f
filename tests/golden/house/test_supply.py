import numpy as np
import pytest
from waves import polyphase_codes

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.mixing import mix
from nilm_fpga.golden.frontend.settings import CODE, Settings
from nilm_fpga.golden.frontend.windows import streamed_windows, windows
from nilm_fpga.golden.house.settings import Watch
from nilm_fpga.golden.house.supply import Installation, Sensor, Supply
from nilm_fpga.golden.house.tally import Tallier, Tally
from nilm_fpga.golden.house.watcher import Watcher
from nilm_fpga.golden.packets import Result, read_packets
from nilm_fpga.golden.seal import Frame, Speaker, read_seal, seal_bytes

SETTINGS = Settings(periods=4)
AMPERES = [[3, 10, 0.5, 4]] * 10


def true_watts(voltage, current):
    return np.mean(voltage[:800] * current[:800], axis=0) / 64 / 256


def lane_watts(voltage, current, registers):
    window = next(windows(voltage, current, registers))
    return [house.watts(house.power) for _, house in Watcher().lanes(window, registers)]


@pytest.mark.parametrize("lags", [(0, 120, 240), (0, 240, 120), (0, 180), (0, 120), (0,)])
@pytest.mark.parametrize("own_voltages", [True, False])
def test_each_lane_has_its_phases_watts_and_lane_0_their_sum(lags, own_voltages):
    voltage, current = polyphase_codes(AMPERES, lags=(*lags, 0, 0, 0)[:4])
    registers = Installation.alike(Supply(lags, own_voltages), SETTINGS).registers(SETTINGS, 4000)
    true = true_watts(voltage, current)[: len(lags)]
    on_the_first_voltage = true * (230 / np.array([230, 226, 235]))[: len(lags)]
    whole, *phases = lane_watts(voltage, current, registers)
    assert phases == pytest.approx(true if own_voltages else on_the_first_voltage, rel=0.005)
    assert whole == pytest.approx(sum(on_the_first_voltage), rel=0.005)


def test_the_panels_clamp_counts_for_every_phase_that_they_feed_and_reversed_leaves_it():
    voltage, current = polyphase_codes(AMPERES, lags=(0, 180, 0, 180))
    installation = Installation.alike(Supply((0, 180), True, solar=(2, 1)), SETTINGS)
    whole, first, second, solar = lane_watts(
        voltage, current, installation.registers(SETTINGS, 4000, Watch(reversed=True))
    )
    assert [-first, -second] == pytest.approx(true_watts(voltage, current)[:2], rel=0.005)
    assert solar == pytest.approx(2 * 226 * 4, rel=0.005)
    assert whole == pytest.approx(first + (second + solar) * 230 / 226, abs=5)


def test_a_sensors_gain_sign_and_lead_are_cancelled():
    voltage, current = polyphase_codes(AMPERES, lags=(0, 120, 240, 0))
    supply = Supply.named("three-phase", own_voltages=True)
    sensors = Installation.alike(supply, SETTINGS).sensors | {"current2": Sensor(-2 / 256, 3 / 4000)}
    true = true_watts(voltage, current)[:3]
    current[:, 1] = -np.roll(current[:, 1], -3) // 2
    registers = Installation(supply, sensors).registers(SETTINGS, 4000)
    assert lane_watts(voltage, current, registers)[1:] == pytest.approx(true, rel=0.005)


@pytest.mark.parametrize("code", [CODE.min, CODE.max])
def test_no_sample_overflows_at_full_scale_with_the_worst_droop(code):
    supply = Supply((0, 0, 0), True, solar=(1, 2, 3))
    sensors = {name: Sensor(0.01, 0.5 / 4000 * (name != "voltage2")) for name in supply.channels}
    codes = np.full((9, 4), code)
    aligned = mix(codes, codes, Installation(supply, sensors, 65).registers(SETTINGS, 4000).routing)
    assert (np.r_[aligned.voltage, aligned.current] / code > 3.9).all()


def test_pieces_give_the_same_windows_and_tallies_as_the_whole():
    voltage, current = polyphase_codes(AMPERES)
    registers = Installation.alike(Supply.named("three-phase"), SETTINGS).registers(SETTINGS, 4000)
    pieces = list(zip(*(np.split(each, [5, 6, 300, 301]) for each in (voltage, current)), strict=True))
    tallier = Tallier(registers)
    cut = list(streamed_windows(tallier.passing(pieces), registers))
    whole = list(windows(voltage, current, registers))
    assert len(whole) == 2
    for ours, theirs in zip(cut, whole, strict=True):
        assert [each.areas.tolist() for each in ours.clamps] == [
            each.areas.tolist() for each in theirs.clamps
        ]
    for lane, (v, i) in enumerate(mix(voltage, current, registers.routing).lanes):
        assert tallier.at_end(lane) == Tally(
            *(int(each) % 2**64 for each in (len(v), v.sum(), i.sum(), v @ i))
        )


def test_a_packet_keeps_its_lane_and_a_seal_its_supply():
    result, supply = Result(7, 0, 1, (2, 3), (0.5,) * 12, lane=4), Supply((0, 240, 120), True, (3, 1))
    data = Frame(result, speaker := Speaker(1, 2, 2, 1, 3, -4, supply), Tally(1, 2, 3, 4)).packed()
    assert list(read_packets(data)) == [result]
    assert read_seal(data[-seal_bytes(watching=True, polyphase=True) :]) == (speaker, Tally(1, 2, 3, 4))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Supply.named("two-phase"), "one of single, split-phase, three-phase"),
        (lambda: Supply((0, 90)), "multiples of 60"),
        (lambda: Supply.named("split-phase", solar=(3,)), "phases 1, 2, each named once"),
        (lambda: Sensor(0), "cannot be 0"),
        (lambda: Sensor(1, float("nan")), "lead"),
        (lambda: Installation(Supply(), {}), "voltage1, current1"),
        (lambda: Installation.alike(Supply(), SETTINGS, 400), "45 to 65 Hz"),
        (lambda: Installation.alike(Supply(), SETTINGS).registers(SETTINGS, 44_100), "4000 to 32000"),
    ],
)
def test_what_cannot_be_is_refused_by_name(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
