import random
import struct

import numpy as np
import pytest
import streams
from amaranth import Const

from nilm_fpga.golden.flags import Flags
from nilm_fpga.golden.packets import HEADER, PacketType
from nilm_fpga.golden.plan.latency import SELECT_WORD
from nilm_fpga.hdl.stream.frames import FixLength, Packetise, _SelectWord
from nilm_fpga.hdl.stream.pipeline import Pipeline

SHORT, LONG = Flags.SHORT_FRAME, Flags.LONG_FRAME


def frame(values):
    return [{"data": value, "last": n == len(values)} for n, value in enumerate(values, 1)]


def packet(kind, flags, sequence, body):
    content = HEADER.pack(kind, flags, len(body), sequence) + body
    return frame(np.frombuffer(content + bytes(-len(content) % 4), "<u4").tolist())


@streams.paces
@pytest.mark.parametrize("cut", [frame([9]), frame([9] * 5)[:2], frame([9] * 9)[:6]], ids=len)
def test_short_and_long_frames_are_mended_and_flagged_and_the_next_is_right(pace, cut):
    cases = [(1, SHORT), (4, 0), (3, SHORT), (5, LONG), (4, 0), (11, LONG), (2, SHORT), (5, LONG), (3, SHORT)]
    frames = [list(range(n, n + length)) for n, (length, _) in enumerate(cases, 1)]
    beats, flags = [beat for each in frames for beat in frame(each)], ("flags.valid", "flags.payload")
    got = streams.payloads(
        FixLength(8, beats=4), beats, 4 * len(cases), pace, before_reset=cut, also=flags, stays=0, linger=30
    )
    assert [value for value, _, _ in got] == [value for each in frames for value in [*each, 0, 0, 0][:4]]
    assert [valid for _, valid, _ in got] == [0, 0, 0, 1] * len(cases)
    assert [flag for _, _, flag in got[3::4]] == [flag for _, flag in cases]


@pytest.mark.parametrize(("length", "busy_until"), [(1, 3), (3, 3), (5, 5)])
def test_it_adds_no_latency_and_is_busy_until_the_frame_has_ended_on_both_sides(length, busy_until):
    driven = {"i.valid": [0] + [1] * length, "i.payload.last": streams.at(length), "o.ready": 1}
    valid, busy, flagged = streams.trace(FixLength(8, beats=3), driven, ["o.valid", "busy", "flags.valid"], 9)
    assert (streams.high(valid), streams.high(flagged)) == ([1, 2, 3], [3])
    assert streams.high(busy) == list(range(2, busy_until + 1))


def test_a_long_frames_tail_is_dropped_while_the_sink_stalls():
    driven = {"i.valid": [1] * 5, "i.payload.last": streams.at(3), "o.ready": [1, 1]}
    assert streams.trace(FixLength(8, beats=2), driven, "i.ready", 5) == [1, 1, 1, 1, 0]


@streams.paces
@pytest.mark.parametrize(("sizes", "depth"), [([2], 32), ([6, 8, 18], 2), ([10, 16], 5)], ids=str)
def test_packets_of_each_format_with_their_flags_and_sequence_numbers(pace, sizes, depth):
    rng, formats = random.Random(0), list(zip(PacketType, sizes, strict=False))
    stage, words = Packetise(formats, depth=depth), []
    cases = [(n % len(sizes), rng.randrange(256), n % 5 == 3, rng.randbytes(sizes[-1])) for n in range(10)]
    top, reset = streams.with_reset(stage)

    async def tick(ctx):
        ctx.set(stage.o.ready, accepting := rng.random() < pace[1])
        *_, taken, valid, word = await ctx.tick().sample(stage.i.ready, stage.o.valid, stage.o.payload)
        words.extend([word] * (valid and accepting))
        return taken

    async def bench(ctx):
        ctx.set(stage.i.valid, 1)
        for cycle in range(11):  # the reset cuts a packet short
            ctx.set(reset, cycle == 10)
            await tick(ctx)
        ctx.set(reset, 0)
        words.clear()
        for index, flags, blank, body in cases:
            inputs = {"format": index, "flags": flags, "blank": blank, "i.valid": 0}
            streams.drive(ctx, stage, inputs | {"i.payload": int.from_bytes(body, "little")}, 0)
            while rng.random() > pace[0]:
                assert not await tick(ctx)
            ctx.set(stage.i.valid, 1)
            for _ in range(100):
                if await tick(ctx):
                    break
        ctx.set(stage.i.valid, 0)
        for _ in range(150):
            await tick(ctx)

    streams.simulate(top, bench)
    assert words == [
        word
        for n, (index, flags, blank, body) in enumerate(cases)
        for word in packet(
            formats[index][0], flags, n, bytes(sizes[index]) if blank else body[: sizes[index]]
        )
    ]


@pytest.mark.parametrize("select_cycles", [1, 3])
def test_a_packet_of_n_words_takes_one_cycle_more(select_cycles):
    stage = Packetise([(PacketType.HOUSE, 4)], select_cycles=select_cycles)
    cycles = [cycle - stage.latency for cycle, _ in streams.run(stage, [1, 2], 6, linger=10)]
    assert cycles == [0, 1, 2, 4, 5, 6]


@streams.paces
@pytest.mark.parametrize("tail_words", [2, 5])
def test_the_longest_packet_ends_with_words_from_a_ram(pace, tail_words):
    formats = [(PacketType.MEASUREMENT, 6), (PacketType.HOUSE, 8 + 4 * tail_words)]
    stage, rng, order, words = (
        Packetise(formats, depth=4, tail_words=tail_words),
        random.Random(0),
        [1, 0, 1, 1],
        [],
    )
    (top, reset), stored = streams.with_reset(stage), rng.randbytes(8 + 4 * tail_words)
    ram = [Const(word, 32) for (word,) in struct.iter_unpack("<I", stored[8:])]
    top.d.comb += stage.tail.eq(Pipeline(top).select(ram, stage.tail_address, "ram", cycles=SELECT_WORD))

    async def bench(ctx):
        streams.drive(
            ctx,
            stage,
            {"i.payload": int.from_bytes(stored[:8], "little"), "format": 1, "i.valid": 1, "o.ready": 1},
            0,
        )
        await ctx.tick().until(stage.tail_address == 1)
        ctx.set(reset, 1)
        await ctx.tick()
        ctx.set(reset, 0)
        waiting = list(order)
        for _ in range(250):
            ctx.set(stage.o.ready, accepting := rng.random() < pace[1])
            streams.drive(ctx, stage, {"format": waiting[:1], "i.valid": bool(waiting)}, 0)
            *_, taken, valid, word = await ctx.tick().sample(stage.i.ready, stage.o.valid, stage.o.payload)
            words.extend([word] * (valid and accepting))
            del waiting[:taken]

    streams.simulate(top, bench)
    sent = [formats[index] for index in order]
    assert words == [
        word for n, (kind, size) in enumerate(sent) for word in packet(kind, 0, n, stored[:size])
    ]


def test_a_word_is_selected_whole_halved_or_zeroed():
    beats = [
        {"index": 2},
        {"index": 1, "half": 1, "last": 1},
        {"index": 0, "zero": 1, "half": 1},
        {"index": 0},
    ]
    held = [("packet", [0x11112222, 0x3333C444, 0x55556666])]
    got = streams.run(_SelectWord(3, cycles=2), beats, 4, held=held, before_reset=beats, linger=5)
    assert [(cycle, word.data, word.last) for cycle, word in got] == [
        (2, 0x55556666, 0),
        (3, 0xC444, 1),
        (4, 0, 0),
        (5, 0x11112222, 0),
    ]
