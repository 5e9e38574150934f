import pytest
import streams

from nilm_fpga.hdl.bus.gate import InputGate


@streams.paces
@pytest.mark.parametrize("whole_frames", [False, True])
def test_a_gate_that_keeps_closing_loses_no_beat(pace, whole_frames):
    gate, beats = (
        InputGate(width=8, whole_frames=whole_frames),
        [{"data": n, "last": n % 4 == 3} for n in range(40)],
    )
    driven = {"allow": lambda cycle: cycle % 7 < 2}
    assert streams.payloads(gate, beats, 40, pace, driven=driven, before_reset=beats[:2], linger=20) == beats


@pytest.mark.parametrize(
    ("whole_frames", "valid", "ready", "last", "resets", "opened"),
    [
        (False, "00000000", "11111111", "00000000", [], "01100000"),
        (False, "11111111", "11111111", "00000000", [], "01100000"),
        (False, "00111111", "00001111", "00000000", [], "01111000"),
        (True, "00000000", "11111111", "00000000", [], "01100000"),
        (True, "01001011", "11111111", "00110010", [], "01111110"),
        (True, "01111111", "11100111", "00011100", [], "01111100"),
        (True, "01000000", "11111111", "00000000", [3], "01110000"),
    ],
    ids=["idle", "streaming", "stalled beat", "between frames", "gaps", "stalled last beat", "reset"],
)
def test_it_closes_at_the_first_safe_cycle(whole_frames, valid, ready, last, resets, opened):
    valid, ready, last, opened = ([int(bit) for bit in each] for each in (valid, ready, last, opened))
    driven = {"allow": [1, 1], "i.valid": valid, "o.ready": ready, "i.payload.last": last}
    gate = InputGate(width=8, whole_frames=whole_frames)
    assert streams.trace(gate, driven, ["open", "o.valid", "i.ready"], 8, resets=resets) == [
        opened,
        [a & b for a, b in zip(valid, opened, strict=True)],
        [a & b for a, b in zip(ready, opened, strict=True)],
    ]
