import pytest
import streams

from nilm_fpga.hdl.bus.loader import ModelLoader

SHAPE, CYCLES = 0x1234, 24
OUTPUTS = ["allow", "draining", "rewind", "loading", "whole", "refused"]


def waves(starts, *, idle_from=0, full=(), resets=()):
    """`starts` maps cycles to the ids written in them. Returns each output, a character a cycle."""
    driven = {
        "start": lambda cycle: {"word": starts.get(cycle, SHAPE), "word_valid": cycle in starts},
        "idle": lambda cycle: cycle >= idle_from,
        "load.full": streams.at(*full),
        "data": lambda cycle: {"byte": cycle, "byte_valid": cycle % 2},
    }
    watched = ["load.valid", "load.data", *OUTPUTS]
    valid, data, *outputs = streams.trace(ModelLoader(shape=SHAPE), driven, watched, CYCLES, resets=resets)
    named = dict(zip(OUTPUTS, outputs, strict=True))
    assert [data[cycle] for cycle in streams.high(valid)] == [
        n for n in streams.high(named["loading"]) if n % 2
    ]
    return {name: "".join("_#"[bit] for bit in bits) for name, bits in named.items()}


def test_a_load_drains_the_core_resets_it_and_fills_it():
    """The core is still full of the last model until its reset has taken effect."""
    assert waves({1: SHAPE}, idle_from=6, full=[*range(9), *range(15, CYCLES)]) == {
        "allow": "###_____________########",
        "draining": "___######_______________",
        "rewind": "_______#________________",
        "loading": "_________#######________",
        "whole": "#######_________########",
        "refused": "________________________",
    }


def test_a_wrong_id_is_refused_until_the_right_one_comes():
    got = waves({1: SHAPE ^ 1 << 31, 8: SHAPE}, idle_from=CYCLES)
    assert got["refused"] == "___#######______________"
    assert got["allow"] == "##########______________"


@pytest.mark.parametrize("cycle", [1, 2, 3, 6])
def test_a_wrong_id_ends_a_load_and_leaves_the_core_without_a_model(cycle):
    got = waves({0: SHAPE, cycle: 0}, full=range(12, CYCLES))
    assert [name for name in OUTPUTS if "#" in got[name][cycle + 2 :]] == ["refused"]


def test_a_wrong_id_while_draining_keeps_the_old_model():
    got = waves({0: SHAPE, 4: 0}, idle_from=9)
    assert (got["allow"], got["whole"]) == ("##____" + "#" * 18, "#" * CYCLES)


def test_a_reset_ends_a_load_and_only_another_load_makes_the_model_whole():
    got = waves({0: SHAPE, 10: SHAPE}, full=[7, 8, 18], resets=[7, 21])
    assert got["loading"] == "_____###_______####_____"
    assert got["whole"] == "###________________#####"
