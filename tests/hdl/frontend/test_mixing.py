import numpy as np
import pytest
from front_end_beats import registers_with
from timeline import Timeline, spaced

from nilm_fpga.golden.frontend.mixing import mix
from nilm_fpga.golden.frontend.routes import Route, Routing
from nilm_fpga.golden.frontend.settings import CODE
from nilm_fpga.hdl.frontend.formats import REGISTERS, packed_registers
from nilm_fpga.hdl.frontend.mixing import MixChannels


def check(recordings, routing):
    """Each recording is (sample, channel) codes. A reset drops an earlier sample. Gives `clipped`."""
    stage = MixChannels()
    timeline, start, expected, beats = Timeline(stage), 20, [], []
    registers = registers_with(least_step=1, send_period=1, routing=routing)
    timeline.set(0, stage.routing.as_value(), packed_registers(registers) >> REGISTERS.size)
    timeline.send(stage.i, [1], [{"data": 1 << 127}])
    timeline.reset(start - 1)
    for codes in recordings:
        for number, row in enumerate(codes, 1):
            beats.append(
                {"data": int.from_bytes(row.astype("<i2").tobytes(), "little"), "last": number == len(codes)}
            )
        aligned = mix(codes[:, :4], codes[:, 4:], routing)
        clamps = np.pad(aligned.clamps.reshape(2 * routing.clamps, -1), ((0, 8 - 2 * routing.clamps), (0, 0)))
        live = zip(aligned.voltage, aligned.current, aligned.clipped, clamps.T.tolist(), strict=True)
        expected += [None] * min(aligned.skipped, len(codes)) + list(live)
    timeline.send(stage.i, cycles := spaced(start, len(beats), pace=stage.latency, gap=2), beats)
    seen = timeline.watch(stage.o)
    timeline.run(stage.latency + 5)

    assert [cycle for cycle, _ in seen] == list(cycles + stage.latency)
    samples = [(each["sample"], each["clamps"]) for _, each in seen]
    assert [sample["last"] for sample, _ in samples] == [beat["last"] for beat in beats]
    assert [
        (sample["voltage"], sample["current"], sample["clipped"], clamps) if sample["live"] else None
        for sample, clamps in samples
    ] == expected
    return [bool(each[2]) for each in expected if each]


@pytest.mark.parametrize("clamps", [1, 4])
def test_random_routes_at_full_scale_over_three_recordings(clamps):
    rng = np.random.default_rng(clamps)
    routes = [
        Route(int(source), int(rng.integers(6)), *rng.integers(-(2**17), 2**17, 2).tolist())
        for source in rng.permutation(8)[: 2 * clamps]
    ]
    check([rng.integers(CODE.min, CODE.max + 1, (count, 8)) for count in (20, 2, 12)], Routing(tuple(routes)))


def test_the_longest_delay_and_the_extreme_weights():
    codes = np.random.default_rng(0).choice([CODE.min, CODE.max, 0, -1], (520, 8))
    assert len(check([codes], Routing((Route(7, 510, -(2**17), -(2**17)), Route(0, 0, 2**17 - 1, 1))))) == 9


def test_only_the_newer_code_of_a_channel_in_use_counts_as_clipped():
    codes = np.zeros((9, 8), np.int64)
    codes[[3, 4, 5, 6, 7], [0, 1, 5, 5, 1]] = CODE.max, CODE.min + 16, CODE.max - 15, 0, CODE.min + 15
    clipped = check([codes], Routing((Route(1, 0, 5, 5), Route(5, 1, 5, 5))))
    assert clipped == [False] * 4 + [True, True, False]
