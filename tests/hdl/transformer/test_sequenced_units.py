"""Each unit that an instruction drives, against the golden operation that it serves and its named latency."""

import random
from dataclasses import asdict, replace

import numpy as np
import pytest
from amaranth import Module, Value
from amaranth.lib import wiring
from berts import STREAMABLE, at_the_limits, random_readings, random_transformer
from streams import simulate

from nilm_fpga.golden.packets import Disaggregation, Flags
from nilm_fpga.golden.plan.transformer import latency
from nilm_fpga.golden.plan.transformer.instructions import Unit
from nilm_fpga.golden.plan.transformer.plan import TransformerPlan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.golden.transformer.parameters import parameters, tag, weight_image
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.hdl.stream.ports import join
from nilm_fpga.hdl.transformer.emit import Emitter
from nilm_fpga.hdl.transformer.fetch import Fetcher
from nilm_fpga.hdl.transformer.matrix import Multiplier
from nilm_fpga.hdl.transformer.operands import Operands
from nilm_fpga.hdl.transformer.residuals import ResidualAdder, Residuals
from nilm_fpga.hdl.transformer.scale import Scaler
from nilm_fpga.hdl.transformer.sequencer import Sequencer
from nilm_fpga.hdl.transformer.transpose import Transposer
from nilm_fpga.hdl.transformer.weights import Weights

RNG = np.random.default_rng(0)
SHAPE, VECTORS, GRAIN = Shape(window=16, width=8, heads=1, depth=1, hidden=4, decoder=4), 2, 4
NETWORK = random_transformer(RNG, SHAPE)
PROGRAM, LOADED = Program(NETWORK, TransformerPlan(VECTORS, 2, streamed=False)), parameters(NETWORK)
TRACE = NETWORK.trace(random_readings(RNG, SHAPE)[0])
PADDING = 2**40


def steps(name):
    """One for each part of the tokens."""
    return [step for step in PROGRAM.steps if step.result == name]


def beats(values, step):
    """The step's share of (token, channel), by tile, group and channel, with a value for each vector."""
    values = np.pad(
        values.reshape(len(values), -1), ((0, -len(values) % VECTORS), (0, 0)), constant_values=PADDING
    )
    values = values.reshape(-1, VECTORS, step.instruction.tiles, step.instruction.bands * GRAIN)[step.groups]
    return values.transpose(2, 0, 3, 1).reshape(-1, VECTORS)


def fields(instruction):
    return {name: int(value) for name, value in asdict(instruction).items()}


async def carry_out(ctx, unit, instruction, *, sink=None, sent=(), source=None, cycles):
    """Starts the instruction, sends a beat a cycle, and gives what `source` offered, by cycle."""
    ctx.set(unit.instruction.payload, fields(instruction))
    ctx.set(unit.instruction.valid, 1)
    await ctx.tick()
    ctx.set(unit.instruction.valid, 0)
    seen = {}
    for cycle in range(cycles):
        if sink is not None:
            ctx.set(sink.valid, cycle < len(sent))
            ctx.set(sink.payload, sent[min(cycle, len(sent) - 1)].tolist())
        if source is not None and ctx.get(source.valid):
            seen[cycle] = ctx.get(source.payload)
        await ctx.tick()
    return seen


def first_channels(seen):
    return [list(payload[0]) for payload in seen.values()]


@pytest.mark.parametrize("norm_cycles", [2, 30])
def test_the_sequencer_runs_on_beside_a_layer_norm_until_an_instruction_waits(norm_cycles):
    sequencer, others = Sequencer(PROGRAM), 4

    async def bench(ctx):
        cycle, due, ends, norm_ends = 0, 1, -1, -latency.RESUME
        for instruction in (step.instruction for step in [*PROGRAM.steps, PROGRAM.steps[0]]):
            start = max(due, norm_ends + latency.RESUME) if instruction.waits else due
            for now in range(cycle, cycle := start + 1):
                ctx.set(sequencer.done, now == ends)
                ctx.set(sequencer.norm_done, now == norm_ends)
                watched = sequencer.instruction.valid, sequencer.instruction.payload, sequencer.norm.payload
                _, _, starts, given, norm = await ctx.tick().sample(*watched)
                assert starts == (now == start)
            assert {name: given[name] for name in fields(instruction)} == fields(instruction)
            if instruction.unit == Unit.NORM:
                assert norm == given
                due, norm_ends = start + latency.HANDOVER, start + norm_cycles
            else:
                due, ends = start + others + latency.HANDOVER, start + others

    simulate(sequencer, bench)


def test_the_matrix_engine_multiplies_by_weights_keys_values_and_pairs():
    m = Module()
    m.submodules += (units := [Operands(PROGRAM), Transposer(PROGRAM), Multiplier(PROGRAM)])
    m.submodules.weights = weights = Weights(PROGRAM, LOADED.matrices)
    (operands, transposer, multiplier), tokens = units, RNG.integers(-127, 128, (SHAPE.tokens, SHAPE.width))
    join(m, transposer.o, weights.transposed)
    m.d.comb += [
        operands.request.eq(multiplier.request),
        multiplier.operands.eq(operands.words),
        weights.address.eq(multiplier.address),
        multiplier.weights.eq(weights.word),
    ]

    async def bench(ctx):
        async def store(writer, name):
            for step in steps(name):
                sent = beats(tokens, step)[:, None]
                await carry_out(ctx, writer, step.instruction, sink=writer.values, sent=sent, cycles=20)

        async def transpose(name):
            for step in steps(name):
                options = {"sink": transposer.i, "sent": beats(tokens, step), "source": transposer.o}
                writes = await carry_out(ctx, transposer, step.instruction, **options, cycles=40)
                assert min(writes) == PROGRAM.plan.lanes - 1 + latency.TRANSPOSE

        async def check(name, expected, offset=0):
            for step in steps(name):
                instruction = replace(step.instruction, source=step.instruction.source - offset)
                wanted = beats(expected, step)
                cycles = len(wanted) * instruction.period // PROGRAM.plan.lanes + 20
                sums = first_channels(
                    await carry_out(ctx, multiplier, instruction, source=multiplier.o, cycles=cycles)
                )
                assert np.where(wanted == PADDING, wanted, sums).tolist() == wanted.tolist()

        await store(operands.normalised, "embedded")
        await check("block1_keys", tokens @ NETWORK.tensors["block1_keys.weight"].T)
        await check("decoded", operations.pair(tokens) @ NETWORK.tensors["decoded.weight"].T)
        await store(operands.scratch, "block1_queries")
        await transpose("block1_keys")
        await check("block1_scores", tokens @ tokens.T)
        await transpose("block1_values")
        await check("block1_context", tokens @ tokens, offset=steps("block1_scores")[0].instruction.target)

    simulate(m, bench)


@pytest.mark.parametrize("network", [NETWORK, at_the_limits(RNG, NETWORK)], ids=["usual", "at the limits"])
def test_the_scaler_by_channel_head_and_share(network):
    scaler, trace = Scaler(PROGRAM, parameters(network).scaling), network.trace(TRACE["readings"])
    queries, keys, values = (trace[f"block1_{part}_narrow"] for part in ("queries", "keys", "values"))
    terms = trace["block1_terms"][:, 0]
    sums = {
        "block1_keys": trace["embedded_narrow"] @ network.tensors["block1_keys.weight"].T,
        "block1_scores": queries @ keys.T,
        "block1_context": terms @ values,
    }

    async def bench(ctx):
        shares = (2**22 // terms.sum(1)).reshape(-1, VECTORS)
        await carry_out(ctx, scaler, PROGRAM.steps[0].instruction, sink=scaler.shares, sent=shares, cycles=5)
        for name, each in sums.items():
            for step in steps(name):
                options = {"sink": scaler.i, "sent": beats(each, step)[:, None], "source": scaler.o}
                scaled = await carry_out(ctx, scaler, step.instruction, **options, cycles=45)
                assert first_channels(scaled) == beats(trace[name], step).tolist()
                assert min(scaled) == latency.SCALE

    simulate(scaler, bench)


def test_residuals_are_kept_a_token_at_a_time_and_added_to_with_saturation():
    m = Module()
    m.submodules.adder = adder = ResidualAdder(PROGRAM)
    m.submodules.residuals = residuals = Residuals(PROGRAM, readers=1, writers=1)
    wiring.connect(m, adder.reader, residuals.readers[0])
    join(m, adder.o, residuals.writers[0])
    kept, change = RNG.integers(WIDE.min, WIDE.max, (2, SHAPE.tokens, SHAPE.width))
    assert not WIDE.holds(kept + change)

    async def bench(ctx):
        tokens = kept.reshape(-1, 1).repeat(VECTORS, axis=1)
        await carry_out(ctx, adder, PROGRAM.steps[0].instruction, sink=adder.i, sent=tokens, cycles=75)
        for step in steps("block1_merged"):
            options = {"sink": adder.i, "sent": beats(change, step), "source": adder.o}
            writes = await carry_out(ctx, adder, step.instruction, **options, cycles=25)
            sums = [list(write["values"]) for write in writes.values()]
            assert sums == beats(operations.add(kept, change), step).tolist()
            assert min(writes) == latency.ADD_RESIDUAL

    simulate(m, bench)


@pytest.mark.parametrize("void", [False, True])
def test_the_emitter_sends_the_answers_to_a_sink_that_stalls(void):
    emitter, rng, stride = Emitter(PROGRAM, LOADED.limits), random.Random(0), PROGRAM.output_stride
    outputs = RNG.integers(-40_000, 40_000, TRACE["outputs"].shape) // RNG.choice([1, 20], (SHAPE.window, 1))
    stored = (
        np.pad(outputs, ((1, 3), (0, 0))).reshape(-1, VECTORS, 2 * stride).swapaxes(1, 2).reshape(-1, VECTORS)
    )
    answers = operations.answer(outputs, NETWORK.tensors["answers.limit"])
    expected = Disaggregation(0, Flags(2), np.full_like(answers, [0, -(2**15)]) if void else answers).words()

    async def bench(ctx):
        words, addresses = [], [0] * latency.RESIDUAL_READ
        ctx.set(emitter.void, void)
        ctx.set(emitter.flags, 2)
        for cycle in range(200):
            ctx.set(emitter.start, cycle == 0)
            ctx.set(emitter.o.ready, ready := cycle > 50 and rng.random() < 0.4)
            ctx.set(emitter.reader.values, stored[addresses[cycle]].tolist())
            watched = emitter.reader.address.payload, emitter.o.valid, emitter.o.payload
            _, _, address, valid, word = await ctx.tick().sample(*watched)
            addresses.append(address)
            words += [(word.data, word.last)] * (valid and ready)
        assert words == [(word, at == len(expected) - 1) for at, word in enumerate(expected.tolist())]

    simulate(emitter, bench)


@pytest.mark.parametrize("fault", [None, "bus error", "foreign tag"])
def test_the_fetcher_never_overruns_its_ring_nor_grants_a_tile_early(fault):
    network = random_transformer(RNG, replace(STREAMABLE, hidden=16, width=16, depth=2))
    program, rng = Program(network, TransformerPlan(2, 2, streamed=True)), random.Random(0)
    fetcher = Fetcher(program, b"else" if fault == "foreign tag" else tag(parameters(network).matrices))
    image = np.frombuffer(weight_image(network), "<u8").tolist()
    ring = program.matrix_words * program.word_bytes // 8
    tiles = [
        s.instruction.beats
        for s in program.steps
        if s.instruction.streamed
        for _ in range(s.instruction.tiles)
    ]
    wanted = [word for first, count in program.fetches[1:] for word in image[8 * first : 8 * (first + count)]]
    assert len(wanted) > ring

    async def bench(ctx):
        owed, passed, claimed, freed, fullest = [], [], 0, 0, 0
        watched = [
            Value.cast(each)
            for each in (
                fetcher.requests.valid,
                fetcher.requests.payload,
                fetcher.i.ready,
                fetcher.o.valid,
                fetcher.o.payload,
                fetcher.claim.ready,
            )
        ]
        due = 600  # by when the ring is full
        await ctx.tick()
        for cycle in range(2500):
            ctx.set(fetcher.start, cycle == 0)
            ctx.set(fetcher.requests.ready, asking := rng.random() < 0.5)
            ctx.set(fetcher.o.ready, taking := rng.random() < 0.9)
            ctx.set(fetcher.i.valid, giving := bool(owed) and rng.random() < 0.8)
            ctx.set(
                fetcher.i.payload,
                {"data": owed[0] if owed else 0, "error": fault == "bus error" and len(passed) == 99},
            )
            ctx.set(fetcher.claim.valid, claiming := bool(tiles) and cycle >= due and rng.random() < 0.5)
            ctx.set(fetcher.claim.payload, tiles[0] if tiles else 0)
            _, _, asks, offset, takes, passes, word, grants = await ctx.tick().sample(*watched)
            if claiming and grants:
                freed, claimed = claimed, claimed + 8 * tiles.pop(0)
                due = cycle + 3
                assert claimed <= len(passed)
            if giving and takes:
                owed.pop(0)
            passed += [word] * (passes and taking)
            owed += image[offset // 8 : offset // 8 + 8] * (asks and asking)
            fullest = max(fullest, len(passed) - freed)
            if not tiles:
                break
        assert (passed, tiles, fullest, ctx.get(fetcher.failed)) == (wanted, [], ring, bool(fault))

    simulate(fetcher, bench)
