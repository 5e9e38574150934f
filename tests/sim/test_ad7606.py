import pytest
from streams import trace

from nilm_fpga.sim.ad7606 import Ad7606Chip, Ad7606Violation

CYCLE_NS = 10
CODES = [0x8001, 0, 0, 0, 0x7FFE, 0, 0, 0]


def sample(*, reset=50, wake=30, pulse=30, wait=4200, low=40, high=40, clocks=17, rest=30):
    """Steps of (nanoseconds, the pins that are not at rest)."""
    clock = [(low, {"cs_n": 0, "sclk": 0}), (high, {"cs_n": 0})]
    start = [(20, {}), (reset, {"reset": 1}), (wake, {}), (pulse, {"convst": 1}), (wait, {})]
    return [*start, (40, {"cs_n": 0}), *clock * clocks, (rest, {}), (10, {"cs_n": 0}), (30, {})]


def play(steps, *watched):
    rest = {"cs_n": 1, "sclk": 1, "convst": 0, "reset": 0}
    levels = [rest | pins for nanoseconds, pins in steps for _ in range(nanoseconds // CYCLE_NS)]
    driven = {f"pins.{name}": [each[name] for each in levels] for name in rest}
    chip = Ad7606Chip(clock_hz=10**9 // CYCLE_NS)
    return trace(chip, driven | {"i.payload": lambda _: CODES}, list(watched), len(levels))


@pytest.mark.parametrize(
    ("steps", "broken"),
    [
        (sample(), 0),
        (sample(reset=40), Ad7606Violation.RESET_PULSE),
        (sample(wake=20), Ad7606Violation.RESET_SETUP),
        (sample(pulse=20), Ad7606Violation.CONVERT_PULSE),
        ([*sample()[:4], (100, {}), (30, {"convst": 1})], Ad7606Violation.THROUGHPUT),
        (sample(rest=20), Ad7606Violation.SELECT_PULSE),
        (sample(low=30, high=30), Ad7606Violation.FAST_CLOCK),
        (sample(low=20, high=60), Ad7606Violation.DUTY),
        (sample(low=60, high=20), Ad7606Violation.DUTY),
        (sample(wait=4000), Ad7606Violation.READ_AT_UPDATE),
    ],
)
def test_each_limit_objects_alone(steps, broken):
    assert play(steps, "violations")[0][-1] == broken


def test_a_bit_is_wrong_until_its_access_time_is_over():
    lines = play(sample(), "pins.cs_n", "pins.douta", "pins.doutb", "pins.frstdata", "pins.busy")
    douta, doutb, first = (each[lines[0].index(0) :] for each in lines[1:4])
    assert douta[:16] == [0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0]  # 23 ns from CS, and 26 from SCLK
    assert doutb[:16] == [1 - each for each in douta[:16]]
    assert first[:130] == [0] * 2 + [1] * 124 + [0] * 4
    assert sum(lines[4]) == 416


def test_codes_are_wrong_until_the_first_reset():
    cs_n, douta = play(sample(reset=0), "pins.cs_n", "pins.douta")
    assert douta[cs_n.index(0) + 3] == 0
