# amaranth: UnusedElaboratable=no
import pytest
import streams
from amaranth import signed
from amaranth.lib import data

from nilm_fpga.golden.plan.classifier.latency import FETCH_VALUE, PLAYBACK
from nilm_fpga.golden.plan.latency import RAM
from nilm_fpga.hdl.stream.replay import OperandSequencer, Repeat, play

TAG = data.StructLayout({"code": 4})
NAMES = ["b", "y", "a", "c", "x", "b"]


def sequencer(pace):
    lines = [(name, {"code": code}) for code, name in enumerate(NAMES, 1)]
    return OperandSequencer(signed(8), streamed="abc", held="xy", tag=TAG, lines=lines, pace=pace)


def test_play_counts_beats_from_the_cycle_after_each_start():
    circuit = streams.Circuit(lambda m, start: play(m, start, beats=2), start=1)
    assert streams.trace(circuit, {"start": streams.at(1, 3)}, "out.begins", 8) == [0, 0, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize(("beats", "pace", "latency"), [(3, 1, PLAYBACK), (9, 3, PLAYBACK + 2)])
@pytest.mark.parametrize("cut", [2, 5])
def test_each_block_is_repeated_at_its_pace(beats, pace, latency, cut):
    pipe, blocks = Repeat(8, count=4, beats=beats, pace=pace, latency=latency), [[5, 6, 7, 8], [1, 2, 3, 4]]
    arrivals = dict(
        zip([cut + 1 + at for at in (0, 1, 3, 4, 40, 41, 42, 43)], blocks[0] + blocks[1], strict=True)
    )
    driven = {
        "i.valid": streams.at(*range(cut), *arrivals),
        "i.payload": lambda cycle: arrivals.get(cycle, 99),
    }
    valid, payload = streams.trace(pipe, driven, ["o.valid", "o.payload"], 90, resets=[cut])
    assert [(cycle, payload[cycle]) for cycle in streams.high(valid)] == [
        (cut + 1 + last + latency + n * pace, block[n % 4])
        for last, block in zip((4, 43), blocks, strict=True)
        for n in range(beats)
    ]


@pytest.mark.parametrize("pace", [FETCH_VALUE + 1, 7])
def test_each_line_gives_its_operand_and_its_tag_comes_early(pace):
    pipe, values = sequencer(pace), {"a": -1, "b": 20, "c": -128, "x": 127, "y": -5}
    arrivals = {3: values["a"], 5: values["b"], 6: values["c"]}
    driven = {
        "i.valid": streams.at(0, 1, *arrivals),
        "i.payload": lambda cycle: arrivals.get(cycle, 99),
        "held": lambda cycle: [values["x"], values["y"]],
    }
    valid, payload = streams.trace(pipe, driven, ["o.valid", "o.payload"], 70, resets=[2])
    cycles = [6 + pipe.latency + n * pace for n in range(len(NAMES))]
    assert streams.high(valid) == cycles
    assert [payload[cycle].value for cycle in cycles] == [values[name] for name in NAMES]
    tags = [each.tag.code for each in payload[cycles[0] - FETCH_VALUE :][: pace * len(NAMES)]]
    assert tags == [code for code in range(1, len(NAMES) + 1) for _ in range(pace)]


def test_the_values_are_in_block_ram():
    assert [each.attrs["ram_style"] for each in streams.memories(sequencer(7))] == ["block", "block"]


def test_parameters_that_cannot_work_are_refused():
    with pytest.raises(ValueError, match="power of two, not 6"):
        Repeat(8, count=6, beats=6)
    with pytest.raises(ValueError, match="a tag would be gone"):
        sequencer(FETCH_VALUE)


def test_a_readable_block_shows_any_value_once_its_beats_have_left():
    driven = {"i.valid": [1] * 4, "i.payload": [5, 6, 7, 8], "address": [3] * 10 + [2, 0, 1]}
    valid, payload = streams.trace(
        Repeat(8, count=4, beats=4, readable=True), driven, ["o.valid", "o.payload"], 15
    )
    assert [payload[cycle] for cycle in streams.high(valid)] == [5, 6, 7, 8]
    assert payload[10 + RAM :] == [7, 5, 6]
