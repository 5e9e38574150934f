import numpy as np
import pytest
from streams import high, paces, run
from transformer_units import RESIDENT, STREAMED, Script, plain, programs

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.hdl.transformer.weights import WeightRam, WeightWriter


def as_the_mac_takes(word):
    """Each odd lane is less 1 wherever the lane before is negative."""
    word = word.copy()
    word[1::2] -= word[::2] < 0
    return word.tolist()


def random_write(rng, program, address):
    data, masks = rng.integers(-127, 128, program.tile_size), (program.plan.lanes, program.tile_size)
    lanes, terms, as_column = (int(rng.integers(2**size)) for size in (*masks, 1))
    write = {"address": address, "lanes": lanes, "terms": terms, "as_column": as_column}
    chosen = np.outer(
        *(mask >> np.arange(size) & 1 for mask, size in zip((lanes, terms), masks, strict=True))
    )
    return write | {"data": (data % 256).tolist()}, chosen, data[: masks[0], None] if as_column else data


@programs
def test_the_ram_starts_with_its_matrices_and_takes_rows_and_columns_from_either_port(program):
    rng, script, words = np.random.default_rng(0), Script(), program.weight_words
    memory = np.zeros((words, program.plan.lanes, program.tile_size), int)
    memory[:8] = rng.integers(-127, 128, memory[:8].shape)
    memory[0, :2, :4] = [[-127, -1, 0, 127], [-127, 0, -127, 127]]
    unit, expected, transposed = WeightRam(program, memory[:8].astype("i1").tobytes()), {}, []
    for cycle in range(8):
        script.set(cycle, unit.address, cycle)
        expected[cycle + latency.REGISTERED_READ] = as_the_mac_takes(memory[cycle])
    for number, cycle in enumerate(range(8, 128, 4)):
        write, chosen, data = random_write(rng, program, address := [0, 5, words - 1, 8][number % 4])
        memory[address] = np.where(chosen, data, memory[address])
        script.send([cycle], unit.transposed if number % 3 else unit.filled, [write])
        transposed += [cycle] * (number % 3 > 0)
        if number % 3 == 2:  # a write that must wait
            script.send([cycle], unit.filled, [random_write(rng, program, address)[0]])
        script.set(read := cycle + latency.MERGE + 1, unit.address, address)
        expected[read + latency.REGISTERED_READ] = as_the_mac_takes(memory[address])
    seen, ready = script.run(unit, unit.word, unit.filled.ready, cycles=max(expected) + 1, reset_after=4)
    assert {cycle: seen[cycle] for cycle in expected} == expected
    assert high(np.logical_not(ready)) == transposed


@paces
@pytest.mark.parametrize(("program", "width"), [(RESIDENT, 2), (STREAMED, 8)], ids=["resident", "ring"])
def test_the_writer_goes_along_lanes_and_words_and_wraps_round(program, width, pace):
    unit, count = WeightWriter(program, width=width), program.matrix_words * program.word_bytes // width
    content = np.random.default_rng(0).integers(0, 256, (count + 5, width))
    beats = [int.from_bytes(bytes(each), "little") for each in content.tolist()]
    seen = run(unit, beats, len(beats), pace, before_reset=beats[:7], also=unit.last, linger=5)
    for number, (_, (write, last)) in enumerate(seen):
        place = (program.matrix_words, program.plan.lanes, program.tile_size)
        address, lane, term = np.unravel_index(number % count * width, place)
        data = content[number].tolist() * (program.tile_size // width)
        masks = {"lanes": 1 << lane, "terms": 2**width - 1 << term, "as_column": 0}
        assert (plain(write), last) == ({"data": data, "address": address, **masks}, number == count - 1)
    assert pace != (1, 1) or [cycle for cycle, _ in seen] == list(range(len(beats)))
