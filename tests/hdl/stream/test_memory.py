# amaranth: UnusedElaboratable=no
import random

import pytest
from streams import memories, simulate

from nilm_fpga.golden.plan.memories import block_pieces, blocks
from nilm_fpga.hdl.stream.memory import Ram


@pytest.mark.parametrize(
    ("width", "depth", "pieces", "bram36"),
    [
        (18, 20_736, [16_384, 4096, 256], 11.5),
        (18, 20_000, [16_384, 4096], 11),
        (8, 1500, [2048], 0.5),
        (36, 512, [512], 0.5),
    ],
)
def test_a_memory_is_split_only_where_that_saves_blocks(width, depth, pieces, bram36):
    assert (block_pieces(width, depth), blocks(width, depth)) == (pieces, bram36)


@pytest.mark.parametrize(
    ("depth", "options"),
    [
        (2600, {"block": True}),
        (3584, {"block": True, "latency": 3}),
        (1100, {"block": True, "by_byte": True}),
        (40, {"latency": 1}),
        (1, {}),
    ],
)
def test_every_piece_reads_back_what_it_started_with_or_was_written(depth, options):
    rng = random.Random(0)
    words = [rng.getrandbits(32) for _ in range(depth)]
    ram = Ram(width=32, depth=depth, init=words, **options)
    places = sorted(
        {at % depth for edge in (0, 512, 1024, 2048, 2560, 3072, depth) for at in (edge - 1, edge)}
    )

    async def bench(ctx):
        expected = []
        for _ in range(300):
            written, read, word = rng.choice(places), rng.choice(places), rng.getrandbits(32)
            enables = rng.getrandbits(len(ram.write.en))
            for port, value in ((ram.write.addr, written), (ram.write.data, word), (ram.write.en, enables)):
                ctx.set(port, value)
            ctx.set(ram.read.addr, read)
            expected.append(None if enables and read == written else words[read])
            mask = sum(0xFF << 8 * n for n in range(4) if enables >> n % len(ram.write.en) & 1)
            words[written] = word & mask | words[written] & ~mask
            await ctx.tick()
            if len(expected) >= ram.latency:
                assert expected[-ram.latency] in (None, ctx.get(ram.read.data))

    simulate(ram, bench)


@pytest.mark.parametrize(
    ("options", "styles"),
    [
        ({"depth": 2600, "block": True}, {2048: "block", 1024: "block"}),
        ({"depth": 2, "block": True, "init": [1]}, {2: "block"}),
        ({"depth": 2}, {2: "distributed"}),
        ({"depth": 2, "init": [1]}, {2: None}),
        ({"depth": 1}, {1: None}),
    ],
)
def test_each_piece_tells_synthesis_where_it_belongs(options, styles):
    pieces = memories(Ram(width=32, **options))
    assert {piece.depth: piece.attrs.get("ram_style") for piece in pieces} == styles
    assert all(piece.attrs["no_rw_check"] and piece.attrs["nomem2reg"] for piece in pieces)


def test_a_block_ram_with_no_output_register_is_refused():
    with pytest.raises(ValueError, match="output register"):
        Ram(width=8, depth=512, block=True, latency=1)
