import numpy as np
import pytest
from berts import TINY, random_transformer
from streams import high
from transformer_units import Script

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.packets import Disaggregation
from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import ANSWER, WIDE
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.hdl.transformer.emit import Emitter

LIMITS = np.array([1, 2000, ANSWER.max])


def outputs_at_every_limit(rng, appliances):
    """By reading: each appliance's watts, and then its margin."""
    limits, ends = LIMITS[-appliances:], [WIDE.min, WIDE.max, -1, 0, 1]
    watts = [limits - 1, limits, limits + 1, *(np.full(appliances, each) for each in ends)]
    margins = [*ends, *(limit + near for limit in (ANSWER.min, ANSWER.max) for near in (-1, 0, 1))]
    outputs = rng.integers(-3000, 3000, (TINY.window, 2 * appliances))
    outputs[: len(watts), ::2], outputs[: len(margins), -1] = watts, margins
    return outputs


@pytest.mark.parametrize(("vectors", "appliances"), [(3, 3), (2, 2), (1, 1)])
@pytest.mark.parametrize("stalls", [False, True], ids=["built in, ready", "loaded, stalls"])
def test_packets_are_clamped_numbered_and_blank_without_weights(vectors, appliances, stalls):
    rng, script, limits = np.random.default_rng(0), Script(), LIMITS[-appliances:]
    program = Program(random_transformer(rng, appliances=appliances), TransformerPlan(vectors, 2, False))
    content = limits.astype("<i2").tobytes()
    unit, outputs = (
        Emitter(program, bytes(len(content)) if stalls else content),
        outputs_at_every_limit(rng, appliances),
    )
    if stalls:
        script.load(unit.load, content)
    # Token t holds readings 2t − 1 and 2t.
    tokens = np.pad(outputs, ((1, 2 * vectors - 1), (0, program.output_stride - 2 * appliances)))
    stored = tokens.reshape(program.groups + 1, vectors, -1).swapaxes(1, 2).reshape(-1, vectors).tolist()
    script.memory(
        unit.reader.address.payload,
        unit.reader.values,
        lambda at: stored[at % len(stored)],
        latency.RESIDUAL_READ,
    )

    answers, count = operations.answer(outputs, limits), TINY.window * appliances
    interval, words, due = 80 + 4 * count if stalls else 20 + 2 * count, [], []
    for number, flags in enumerate([Flags.SHORT_FRAME, Flags.NO_WEIGHTS, Flags(0)]):
        start, blank = number * interval, flags == Flags.NO_WEIGHTS
        script.pulse([start], unit.start)
        script.set(start, unit.flags, int(flags))
        script.set(start, unit.no_weights, blank)
        body = np.full_like(answers, [0, ANSWER.min]) if blank else answers
        *others, last = Disaggregation(number, flags, body).words().tolist()
        words += [*({"data": word, "last": 0} for word in others), {"data": last, "last": 1}]
        reads = [0, 1, *(3 + 2 * np.arange(count) + latency.ANSWER)]
        due += [start + latency.BEGIN + read + latency.SEND for read in reads]
    # A sink that stalls sleeps long enough for the FIFO to fill, and then takes words at random.
    cycles = np.arange(3 * interval)
    ready = (cycles % interval > 40) & (rng.random(len(cycles)) < 0.5) if stalls else cycles >= 0
    script.pulse(high(ready), unit.o.ready)
    seen, reads = script.run(unit, unit.o, unit.reader.address, cycles=len(cycles), reset_after=19)
    assert list(seen.values()) == words
    assert stalls or list(seen) == due
    assert len(reads) == 3 * 2 * count


def test_the_header_of_a_long_packet_uses_all_16_bits_of_its_length():
    network = random_transformer(np.random.default_rng(0), Shape(1024, 2, 1, 1, 2, 2), appliances=15)
    unit, script = Emitter(Program(network, TransformerPlan(1, 2, False)), bytes(2 * 15)), Script()
    script.pulse([0], unit.start)
    script.set(0, unit.o.ready, 1)
    (seen,) = script.run(unit, unit.o, cycles=8, reset_after=1)
    assert seen[latency.BEGIN + latency.SEND]["data"] >> 16 == 4 * 1024 * 15
