import random
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from berts import random_transformer
from streams import simulate, with_reset
from transformer_units import Script

from nilm_fpga.golden.plan.transformer.plan import BUS_BYTES, TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer.parameters import TAG_BYTES, burst_bytes, weight_image
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.hdl.transformer.fetch import WeightFetcher

TAG = bytes([1, 2, 3, 4])
# A tile is one burst in the first, and two in the second. Both overrun the ring.
SHAPES = {8: Shape(16, 16, 1, 1, 16, 8), 16: Shape(32, 16, 1, 1, 16, 16)}
PROGRAMS = {
    size: Program(random_transformer(np.random.default_rng(0), shape), TransformerPlan(1, 4, streamed=True))
    for size, shape in SHAPES.items()
}


async def play_window(ctx, fetcher, program, *, pace, first_claim, cycles=4000):
    """Plays the memory and the matrix engine, until the engine has claimed its last panel."""
    rng, image = random.Random(0), np.frombuffer(weight_image(program.network), "<u8").tolist()
    burst, tile = burst_bytes(program.network) // BUS_BYTES, program.tile_size**2 // BUS_BYTES
    streamed = [step.instruction for step in program.steps if step.instruction.streamed]
    panels = [each.beats for each in streamed for _ in range(each.panels)]
    seen = SimpleNamespace(requests={}, beats={}, waits=[], most_ahead=0)
    owed, claimed, freed, due = [], 0, 0, first_claim
    watched = fetcher.requests.valid, fetcher.requests.payload, fetcher.i.ready, fetcher.o.valid
    watched += fetcher.o.payload, fetcher.claim.ready
    giving = False
    for cycle in range(cycles):
        ctx.set(fetcher.start, cycle == 0)
        ctx.set(fetcher.requests.ready, asking := rng.random() < pace[0])
        ctx.set(fetcher.i.valid, giving := giving or (bool(owed) and rng.random() < pace[0]))
        ctx.set(fetcher.i.payload, {"data": owed[0], "error": 0} if giving else {"data": 0, "error": 1})
        ctx.set(fetcher.o.ready, taking := rng.random() < pace[1])
        ctx.set(fetcher.claim.payload, panels[0])
        ctx.set(fetcher.claim.valid, cycle >= due)
        _, _, asks, offset, takes, passes, word, grants = await ctx.tick().sample(*watched)
        if giving and takes:
            giving, owed = False, owed[1:]
        if passes and taking:
            seen.beats[cycle] = word
        if asks and asking:
            seen.requests[cycle] = offset
            owed += image[offset // BUS_BYTES :][:burst]
        seen.most_ahead = max(seen.most_ahead, (len(seen.requests) - 1) * burst - freed)
        if cycle >= due and grants:
            freed, claimed = claimed, claimed + tile * panels.pop(0)
            assert claimed <= len(seen.beats), "a panel was granted before it had all come"
            seen.waits.append((cycle - due, cycle - list(seen.beats)[claimed - 1]))
            due = cycle + 4
            if not panels:
                break
    for port in (fetcher.claim, fetcher.i):
        ctx.set(port.valid, 0)
    return seen


@pytest.mark.parametrize(
    ("tile_size", "pace"), [(8, (1, 1)), (8, (0.6, 1)), (16, (1, 0.7)), (16, (0.8, 0.8))], ids=str
)
def test_the_ring_is_kept_full_never_overrun_and_each_panel_is_granted_once_it_has_come(tile_size, pace):
    program = PROGRAMS[tile_size]
    image, burst = weight_image(program.network), burst_bytes(program.network)
    top, reset = with_reset(fetcher := WeightFetcher(program, image[:TAG_BYTES]))
    offsets = [burst * each for first, count in program.fetches for each in range(first, first + count)]
    content = np.frombuffer(b"".join(image[offset : offset + burst] for offset in offsets[1:]), "<u8")
    ring = program.matrix_words * program.word_bytes // BUS_BYTES
    assert len(content) > ring

    async def bench(ctx):
        await play_window(ctx, fetcher, program, pace=pace, first_claim=2, cycles=70)
        ctx.set(reset, 1)
        await ctx.tick()
        ctx.set(reset, 0)
        # In the first window the engine begins late, so that the ring fills.
        for first_claim in (2 * ring, 2):
            seen = await play_window(ctx, fetcher, program, pace=pace, first_claim=first_claim)
            assert list(seen.requests.values()) == offsets
            assert list(seen.beats.values()) == content.tolist()
            assert seen.most_ahead == ring if first_claim > 2 else seen.most_ahead <= ring
            # A claim waits only for its panel's last beat, and then for the counts to follow.
            assert all(since_beat == 4 or not waited for waited, since_beat in seen.waits)
            assert not ctx.get(fetcher.failed)
            if pace == (1, 1):
                assert min(later - earlier for earlier, later in pairwise(seen.requests)) == 4
                assert np.ptp(list(seen.beats)[:ring]) == ring - 1
            await ctx.tick().repeat(2)

    simulate(top, bench)


@pytest.mark.parametrize("loaded", [False, True], ids=["built in", "loaded"])
def test_a_wrong_byte_of_the_tag_or_a_bus_error_fails_one_window(loaded):
    program, script, tag = PROGRAMS[8], Script(), int.from_bytes(TAG, "little")
    fetcher, count = WeightFetcher(program, bytes(TAG_BYTES) if loaded else TAG), 10
    if loaded:
        script.load(fetcher.load, TAG)
    # For each window: the first word of its image, the beat with a bus error, and whether that is a failure.
    windows = [(tag ^ 1 << bit, None, 1) for bit in (0, 15, 16, 31)]
    windows += [(tag, None, 0), (tag, 0, 1), (tag | 1 << 32, None, 0), (tag, count - 1, 1), (tag, None, 0)]
    for number, (first, error, _) in enumerate(windows):
        script.pulse([20 * number], fetcher.start)
        beats = [{"data": 99 if at else first, "error": at == error} for at in range(count)]
        script.send(20 * number + 2 + np.arange(count), fetcher.i, beats)
        # The tag's burst needs no room in the ring.
        script.pulse(20 * number + np.arange(11, 15), fetcher.o.ready)
    failed, passed = script.run(fetcher, fetcher.failed, fetcher.o, cycles=20 * len(windows), reset_after=7)
    assert failed[19::20] == [fails for _, _, fails in windows]
    assert not any(failed[1::20])
    assert list(passed.values()) == [99, 99] * len(windows)
