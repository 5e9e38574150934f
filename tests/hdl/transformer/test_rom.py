import pytest
from amaranth import Module, Signal
from transformer_units import Script

from nilm_fpga.golden.plan.latency import RAM
from nilm_fpga.hdl.transformer.rom import read_rom


@pytest.mark.parametrize(
    ("words", "stored_bits"), [([0b1000101, 0b1010100, 0b1100101, 0b1110100, 0b1000100], 3), ([0, 127], 7)]
)
def test_every_word_is_read_though_only_the_bits_that_vary_are_stored(words, stored_bits):
    m, script, address = Module(), Script(), Signal(range(len(words)))
    word = read_rom(m, words, address, width=8, name="rom")
    for cycle in range(len(words)):
        script.set(cycle, address, cycle)
    (seen,) = script.run(m, word, cycles=len(words) + RAM, reset_after=1)
    assert seen[RAM:] == words
    assert (len(word), len(m.submodules.rom.read.data)) == (8, stored_bits)
