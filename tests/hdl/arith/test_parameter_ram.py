import random

import numpy as np
import pytest
import streams
from amaranth import Module

from nilm_fpga.golden.plan.memories import LUT_MEMORY_DEPTH
from nilm_fpga.hdl.arith.parameter_ram import LOAD, ParameterRam, load_in_turn


def expected(content, banks, word_bytes, run=1, kept_bits=None, latency=None):
    """Each address's words."""
    words = [
        int.from_bytes(content[at : at + word_bytes], "little") for at in range(0, len(content), word_bytes)
    ]
    by_address = np.reshape(words, (-1, banks, run)).swapaxes(1, 2).reshape(-1, banks)
    return (by_address % 2 ** (kept_bits or 8 * word_bytes)).tolist()


async def read_all(ctx, ram):
    seen = []
    for cycle in range(ram.depth + ram.latency):
        ctx.set(ram.address, cycle % ram.depth)
        seen.append((await ctx.tick().sample(ram.words))[-1])
    return seen[ram.latency :]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("depth", "options"),
    [
        (1, {"banks": 1, "word_bytes": 1, "latency": 1}),
        (2, {"banks": 1, "word_bytes": 1}),
        (5, {"banks": 3, "word_bytes": 2, "kept_bits": 11}),
        (3, {"banks": 2, "word_bytes": 1, "run": 3}),
        (6, {"banks": 1, "word_bytes": 2, "run": 2}),
        (9, {"banks": 2, "word_bytes": 3, "run": 3, "latency": 3}),
    ],
    ids=str,
)
def test_it_reads_what_it_was_built_with_and_then_what_is_loaded_after_a_reset(depth, options, gaps):
    rng, size = random.Random(0), depth * options["banks"] * options["word_bytes"]
    built, loaded = rng.randbytes(size), rng.randbytes(size)
    top, reset = streams.with_reset(ram := ParameterRam(built, **options))

    async def bench(ctx):
        assert await read_all(ctx, ram) == expected(built, **options)
        ctx.set(ram.load.valid, 1)
        await ctx.tick().repeat(size // 2 + 1)
        ctx.set(reset, 1)
        await ctx.tick()
        ctx.set(reset, 0)
        sent = [each for byte in loaded + b"more" for each in [None] * gaps * rng.randrange(8) + [byte]]
        last, spare, full = [n for n, byte in enumerate(sent) if byte is not None][size - 1], [], []
        for byte in sent + [None] * 6:
            streams.drive(ctx, ram.load, {"valid": byte is not None, "data": byte or 0}, 0)
            *_, valid, data, is_full = await ctx.tick().sample(
                ram.load.spare_valid, ram.load.spare_data, ram.load.full
            )
            spare.append(data if valid else None)
            full.append(is_full)
        assert spare == [None] * (last + 2) + sent[last + 1 :] + [None] * 5
        assert streams.high(full) == list(range(last + 5, len(full)))
        assert await read_all(ctx, ram) == expected(loaded, **options)

    streams.simulate(top, bench)


@pytest.mark.parametrize(("depth", "style"), [(LUT_MEMORY_DEPTH, None), (LUT_MEMORY_DEPTH + 1, "block")])
def test_only_a_bank_that_is_deeper_than_a_lut_is_in_block_ram(depth, style):
    (bank,) = streams.memories(ParameterRam(bytes(depth), banks=1, word_bytes=1))
    assert bank.attrs.get("ram_style") == style


def test_a_load_fills_a_chain_of_rams_in_order_and_passes_the_rest_on():
    m, load = Module(), LOAD.flip().create()
    m.submodules += (rams := [ParameterRam(bytes(size), banks=1, word_bytes=1) for size in (2, 1, 3)])
    load_in_turn(m, load, [ram.load for ram in rams])

    async def bench(ctx):
        for byte in b"abc":
            streams.drive(ctx, load, {"valid": 1, "data": byte}, 0)
            await ctx.tick()
        ctx.set(load.valid, 0)
        await ctx.tick().repeat(10)
        await streams.send_load(ctx, load, b"def")
        for ram, content in zip(rams, [b"ab", b"c", b"def"], strict=True):
            assert await read_all(ctx, ram) == [[byte] for byte in content]
        for cycle in range(5):
            streams.drive(ctx, load, {"valid": [1], "data": [77]}, cycle)
            *_, valid, data = await ctx.tick().sample(load.spare_valid, load.spare_data)
            assert (valid, data) == ((1, 77) if cycle == len(rams) else (0, data))

    streams.simulate(m, bench)
