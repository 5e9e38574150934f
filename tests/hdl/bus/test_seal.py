import random

import pytest
from amaranth.sim import Simulator
from houses import frames, line_bytes

from nilm_fpga.hdl.bus.seal import Seal


@pytest.mark.parametrize("watching", [False, True])
@pytest.mark.parametrize("readiness", [1, 0.3])
def test_each_packet_is_followed_by_its_seal(watching, readiness):
    sent, rng, line = frames([100, -200, 300], board=2**64 - 3), random.Random(0), bytearray()
    if not watching:
        sent = [each._replace(speaker=each.speaker._replace(polarity=0), tally=None) for each in sent]
    seal = Seal(sent[0].speaker)

    async def bench(context):
        for frame in sent:
            words, end = frame.result.words().tolist(), len(line) + len(frame.packed())
            context.set(seal.tally, sum(each << 64 * place for place, each in enumerate(frame.tally or ())))
            context.set(seal.ended, 1)
            await context.tick()
            context.set(seal.tally, 0)
            context.set(seal.ended, 0)
            for _ in range(10 * len(frame.packed())):
                context.set(seal.i.valid, bool(words) and rng.random() < readiness)
                context.set(seal.i.payload, {"data": words[0] if words else 0, "last": len(words) == 1})
                context.set(seal.o.ready, rng.random() < readiness)
                *_, took, gave, byte = await context.tick().sample(
                    seal.i.valid & seal.i.ready, seal.o.valid & seal.o.ready, seal.o.payload
                )
                del words[:took]
                line.extend([byte] * gave)
                if len(line) == end:
                    break

    simulator = Simulator(seal)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert line == line_bytes(sent)
