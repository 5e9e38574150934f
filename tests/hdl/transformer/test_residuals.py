import numpy as np
from streams import high
from transformer_units import (
    RESIDENT,
    Script,
    arrivals,
    instructions_for,
    result_order,
    timed,
    with_gaps,
)

from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.hdl.transformer.residuals import ResidualAdder, ResidualRam

VECTORS, WORDS = RESIDENT.plan.vectors, RESIDENT.residual_words


@with_gaps
def test_any_reader_gets_what_any_writer_stored_in_the_chosen_banks(gaps):
    rng, script, unit = np.random.default_rng(0), Script(), ResidualRam(RESIDENT, readers=3, writers=2)
    addresses, memory, expected = [0, 1, WORDS // 2, WORDS - 1], {}, {}
    for number, cycle in enumerate(arrivals(24, gaps, spacing=3)):
        address, banks = addresses[number % 4], 0b111 if number < 4 else number % 7
        values = rng.integers(WIDE.min, WIDE.max + 1, VECTORS)
        write = {"values": values.tolist(), "address": address, "banks": banks}
        script.send([cycle], unit.writers[rng.integers(2)], [write])
        memory[address] = np.where(banks >> np.arange(VECTORS) & 1, values, memory.get(address, 0))
        for reader, delay in ((number % 3, 1), ((number + 1) % 3, 2)):
            wanted = address if delay == 1 else 0
            script.send([cycle + delay], unit.readers[reader].address, [wanted])
            expected[reader, cycle + delay + latency.RESIDUAL_READ] = memory[wanted].tolist()
    seen = script.run(unit, *(each.values for each in unit.readers), cycles=cycle + 8, reset_after=5)
    assert {(reader, cycle): seen[reader][cycle] for reader, cycle in expected} == expected


@with_gaps
def test_the_adder_stores_the_embedding_adds_with_saturation_and_stores_the_outputs(gaps):
    rng, script, unit = np.random.default_rng(0), Script(), ResidualAdder(RESIDENT)
    memory = rng.integers(WIDE.min, WIDE.max + 1, (2 ** len(unit.reader.address.payload), VECTORS))
    script.memory(
        unit.reader.address.payload, unit.reader.values, memory.tolist().__getitem__, latency.RESIDUAL_READ
    )
    start, reads, writes, ends = 0, {}, {}, []
    for node in ("placed", "block1_merged", "outputs"):
        script.start(start, unit.instruction, instruction := instructions_for(RESIDENT, node)[-1])
        groups, channels = result_order(RESIDENT, instruction)
        banks = np.full(len(groups), 0b111)
        if node == "placed":
            tokens, channels = np.divmod(np.arange(len(groups) * VECTORS), RESIDENT.network.shape.width)
            groups, banks = tokens // VECTORS, 1 << tokens % VECTORS
        addresses = instruction.target + groups * instruction.target_stride + channels
        results = changes = rng.integers(WIDE.min, WIDE.max + 1, (len(addresses), VECTORS))
        if node == "block1_merged":
            # Just within, on and just beyond whichever limit is nearer.
            near = memory[addresses[:8]]
            changes[:8] = np.where(near < 0, WIDE.min, WIDE.max) - near + [-1, 0, 1]
            results = operations.add(memory[addresses], changes)
        script.send(cycles := arrivals(len(addresses), gaps, first=start + 1), unit.i, changes)
        reads |= timed(cycles + 1, addresses)
        for cycle, values, address, chosen in zip(cycles, results.tolist(), addresses, banks, strict=True):
            writes[cycle + latency.ADD_RESIDUAL] = {"values": values, "address": address, "banks": chosen}
        ends.append(max(writes))
        start = ends[-1] + 1
    *seen, done = script.run(unit, unit.reader.address, unit.o, unit.done, cycles=start + 8, reset_after=27)
    assert seen == [reads, writes]
    assert high(done) == ends
