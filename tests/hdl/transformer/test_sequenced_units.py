"""Each unit that an instruction drives, against the golden operation that it serves."""

import random
from dataclasses import asdict, replace

import numpy as np
import pytest
from amaranth import Module, Value
from amaranth.sim import Simulator
from berts import STREAMABLE, at_the_limits, random_readings, random_transformer

from nilm_fpga.golden.packets import Disaggregation, Flags
from nilm_fpga.golden.plan.transformer.instructions import Unit
from nilm_fpga.golden.plan.transformer.plan import Plan
from nilm_fpga.golden.plan.transformer.program import Program
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.formats import WIDE
from nilm_fpga.golden.transformer.parameters import parameters, tag, weight_image
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.hdl.stream.ports import join
from nilm_fpga.hdl.transformer.emit import Emitter
from nilm_fpga.hdl.transformer.fetch import Fetcher
from nilm_fpga.hdl.transformer.matrix import Multiplier, Scaler
from nilm_fpga.hdl.transformer.operands import Operands
from nilm_fpga.hdl.transformer.residuals import Residuals
from nilm_fpga.hdl.transformer.restack import Restack
from nilm_fpga.hdl.transformer.sequencer import Sequencer
from nilm_fpga.hdl.transformer.weights import Weights

RNG = np.random.default_rng(0)
SHAPE, VECTORS, GRAIN = Shape(window=16, width=8, heads=1, depth=1, hidden=4, decoder=4), 2, 4
NETWORK = random_transformer(RNG, SHAPE)
PROGRAM, LOADED = Program(NETWORK, Plan(VECTORS, 2, streamed=False)), parameters(NETWORK)
TRACE = NETWORK.trace(random_readings(RNG, SHAPE)[0])
STEPS = {step.result: step.instruction for step in PROGRAM.steps}
KEYS, VALUES = (step.instruction for step in PROGRAM.steps if step.instruction.unit == Unit.RESTACK)


def simulate(top, bench):
    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def beats(values, instruction):
    """(token, channel) in the order of results: by tile, group and channel, with a value for each vector."""
    values = np.reshape(values, (-1, VECTORS, instruction.tiles, instruction.bands * GRAIN))
    return values.transpose(2, 0, 3, 1).reshape(-1, VECTORS).tolist()


def instruct(ctx, instruction, *units):
    for unit in units:
        ctx.set(unit.instruction, {name: int(value) for name, value in asdict(instruction).items()})


async def pass_through(ctx, *, sink=None, sent=(), start=None, source=None, cycles):
    """Pulses `start`, offers a beat a cycle, and gives what `source` offered."""
    seen = []
    for cycle in range(cycles):
        if start is not None:
            ctx.set(start, cycle == 0)
        if sink is not None:
            ctx.set(sink.valid, cycle < len(sent))
            ctx.set(sink.payload, sent[min(cycle, len(sent) - 1)])
        if source is not None and ctx.get(source.valid):
            seen.append(list(ctx.get(source.payload)))
        await ctx.tick()
    return seen


def test_the_sequencer_gives_each_instruction_and_then_the_first_again():
    sequencer = Sequencer(PROGRAM)

    async def bench(ctx):
        for step in [*PROGRAM.steps[1:], PROGRAM.steps[0]]:
            await pass_through(ctx, start=sequencer.done, cycles=2)
            assert ctx.get(sequencer.start)
            given = ctx.get(sequencer.instruction)
            assert {name: given[name] for name in asdict(step.instruction)} == asdict(step.instruction)

    simulate(sequencer, bench)


def test_the_matrix_engine_multiplies_by_weights_keys_values_and_pairs():
    m = Module()
    m.submodules += (units := [Operands(PROGRAM), Restack(PROGRAM), Multiplier(PROGRAM)])
    m.submodules.weights = weights = Weights(PROGRAM, LOADED.matrices)
    (operands, restack, multiplier), tokens = units, RNG.integers(-127, 128, (SHAPE.tokens, SHAPE.width))
    join(m, restack.o, weights.restacked)
    m.d.comb += [
        operands.request.eq(multiplier.request),
        restack.operands.eq(operands.words),
        multiplier.operands.eq(operands.words),
        weights.address.eq(multiplier.address),
        multiplier.weights.eq(weights.word),
        multiplier.o.ready.eq(1),
    ]
    with m.If(restack.instruction.unit == Unit.RESTACK):
        m.d.comb += operands.request.eq(restack.request)

    async def bench(ctx):
        async def check(name, expected, restacking=None):
            if restacking:
                instruct(ctx, replace(restacking, source=0), *units)
                await pass_through(ctx, start=restack.start, cycles=45)
            instruct(ctx, replace(STEPS[name], source=0), *units)
            sums = await pass_through(ctx, start=multiplier.start, source=multiplier.o, cycles=110)
            wanted = beats(
                np.pad(expected, ((0, -len(expected) % VECTORS), (0, 0)), constant_values=2**40), STEPS[name]
            )
            assert np.where(np.equal(wanted, 2**40), wanted, sums).tolist() == wanted

        instruct(ctx, STEPS["embedded"], *units)
        await pass_through(ctx, sink=operands.i, sent=beats(tokens, STEPS["embedded"]), cycles=40)
        await check("block1_keys", tokens @ NETWORK.tensors["block1_keys.weight"].T)
        await check("block1_scores", tokens @ tokens.T, KEYS)
        await check("block1_context", tokens @ tokens, VALUES)
        await check("decoded", operations.pair(tokens) @ NETWORK.tensors["decoded.weight"].T)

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
        await pass_through(
            ctx, sink=scaler.shares, sent=(2**22 // terms.sum(1)).reshape(-1, VECTORS).tolist(), cycles=5
        )
        for name, each in sums.items():
            instruct(ctx, STEPS[name], scaler)
            scaled = await pass_through(
                ctx, sink=scaler.i, sent=beats(each, STEPS[name]), source=scaler.o, cycles=45
            )
            assert scaled == beats(trace[name], STEPS[name])

    simulate(scaler, bench)


def test_residuals_are_kept_added_with_saturation_and_read_by_the_row():
    residuals = Residuals(PROGRAM)
    kept, change = RNG.integers(WIDE.min, WIDE.max, (2, SHAPE.tokens, SHAPE.width))
    assert not WIDE.holds(kept + change)

    async def bench(ctx):
        for name, values in {"embedded": kept, "block1_merged": change}.items():
            instruct(ctx, STEPS[name], residuals)
            ctx.set(residuals.read, 1)
            await pass_through(ctx, sink=residuals.i, sent=beats(values, STEPS[name]), cycles=40)
        instruct(ctx, STEPS["block1_norm1"], residuals)
        rows = await pass_through(ctx, start=residuals.start, source=residuals.rows, cycles=140)
        assert rows == beats(operations.add(kept, change), STEPS["block1_norm1"])

    simulate(residuals, bench)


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
        words = []
        ctx.set(emitter.void, void)
        ctx.set(emitter.flags, 2)
        for cycle in range(250):
            ctx.set(emitter.start, cycle == 0)
            ctx.set(emitter.o.ready, ready := rng.random() < 0.4)
            _, _, read, address, valid, word = await ctx.tick().sample(
                emitter.read, emitter.address, emitter.o.valid, emitter.o.payload
            )
            if read:
                ctx.set(emitter.values, stored[address].tolist())
            words += [(word.data, word.last)] * (valid and ready)
        assert words == [(word, at == len(expected) - 1) for at, word in enumerate(expected.tolist())]

    simulate(emitter, bench)


@pytest.mark.parametrize("fault", [None, "bus error", "foreign tag"])
def test_the_fetcher_never_overruns_its_ring_nor_grants_a_tile_early(fault):
    network = random_transformer(RNG, replace(STREAMABLE, hidden=16, width=16, depth=2))
    program, rng = Program(network, Plan(2, 2, streamed=True)), random.Random(0)
    fetcher = Fetcher(program, b"else" if fault == "foreign tag" else tag(parameters(network).matrices))
    image, ring = (
        np.frombuffer(weight_image(network), "<u8").tolist(),
        program.matrix_words * program.word_bytes // 8,
    )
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
                fetcher.claim.ready,
            )
        ]
        await ctx.tick()
        for cycle in range(2500):
            ctx.set(fetcher.start, cycle == 0)
            ctx.set(fetcher.requests.ready, asking := rng.random() < 0.5)
            ctx.set(fetcher.o.ready, rng.random() < 0.9)
            ctx.set(fetcher.i.valid, giving := bool(owed) and rng.random() < 0.8)
            ctx.set(
                fetcher.i.payload,
                {"data": owed[0] if owed else 0, "error": fault == "bus error" and len(passed) == 99},
            )
            ctx.set(fetcher.claim.valid, claiming := bool(tiles) and cycle > 500 and rng.random() < 0.3)
            ctx.set(fetcher.claim.payload, tiles[0] if tiles else 0)
            _, _, asks, offset, takes, passes, grants = await ctx.tick().sample(*watched)
            if claiming and grants:
                freed, claimed = claimed, claimed + 8 * tiles.pop(0)
                assert claimed <= len(passed)
            if giving and takes:
                passed += [owed.pop(0)][:passes]
            owed += image[offset // 8 : offset // 8 + 8] * (asks and asking)
            fullest = max(fullest, len(passed) - freed)
            if not tiles:
                break
        assert (passed, tiles, fullest, ctx.get(fetcher.failed)) == (wanted, [], ring, bool(fault))

    simulate(fetcher, bench)
