"""Random networks and plans, for tests at every level."""

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from nilm_fpga.golden.arith.requantise import BIAS, MULTIPLIER, SHIFTS
from nilm_fpga.golden.arith.softmax import LOGIT
from nilm_fpga.golden.branch import FEATURE_LAYOUT, Branch, FloatLayer
from nilm_fpga.golden.cnn.layers import AvgPool, Conv, Dense, MaxPool, Relu, Softmax, image_layout
from nilm_fpga.golden.cnn.network import Network
from nilm_fpga.golden.decision import Decision
from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.frontend.settings import Settings
from nilm_fpga.golden.model import Model
from nilm_fpga.golden.plan.cnn.geometry import Unroll, divisors
from nilm_fpga.golden.plan.cnn.plan import Plan, serial_stage, unrolled

POOLS = {"pool": MaxPool, "mean": AvgPool}


def linear(rng, kind, name, probe, outputs, kernel, bits, stride=1, extreme=False):
    """Scaled so that `probe` spreads each output over its range. `extreme` weights are all ±127."""
    shape = (outputs, kernel, kernel, probe.shape[-1])
    weight = rng.integers(-127, 128, shape)
    if extreme:  # each output's are all negative, mixed, or all positive
        weight = np.where(rng.random(shape) < rng.choice([0, 0.5, 1], (outputs, 1, 1, 1)), 127, -127)
    windows = sliding_window_view(probe, (kernel, kernel), axis=(1, 2))
    sums = np.einsum("nyxcij,oijc->onyx", windows, weight).reshape(outputs, -1)
    gain = np.minimum(min(2 ** (bits - 2), 1000) / (sums.std(axis=1) + 1), 200)
    shift = np.array([max(shift for shift in SHIFTS if each * 2**shift < MULTIPLIER.max) for each in gain])
    bias = BIAS.saturate(-sums.mean(axis=1).astype(np.int64))
    return kind(name, weight, bias, (gain * 2.0**shift).astype(np.int64), shift, bits, stride)


def build(size, recipe, classes, seed=0, extreme=False):
    """A network from the steps of `recipe`, with a dense layer and a softmax added.

    A step is ("conv", outputs, kernel, stride, relu), ("dense", outputs, relu), or (one of `POOLS`, kernel,
    stride).
    """
    rng = np.random.default_rng(seed)
    layers, probe = [], rng.integers(0, 256, (16, size, size, 1))

    def add(layer):
        nonlocal probe
        layers.append(layer)
        probe = layer(probe)

    for n, (kind, *given) in enumerate(recipe, 1):
        side = probe.shape[1]
        if kind in POOLS:
            add(POOLS[kind](f"{kind}{n}", *(min(number, side) for number in given)))
            continue
        outputs, *window, relu = given
        kernel, stride = (min(number, side) for number in window or (side, 1))
        add(
            linear(
                rng,
                Conv if window else Dense,
                f"{kind}{n}",
                probe,
                outputs,
                kernel,
                8 + relu,
                stride,
                extreme,
            )
        )
        if relu:
            add(Relu(f"relu{n}"))
    add(linear(rng, Dense, "logits", probe, classes, probe.shape[1], LOGIT.bits, extreme=extreme))
    return Network(image_layout(size), (*layers, Softmax("softmax")))


def tiny(seed=0):
    return build(10, [("conv", 2, 3, 1, True), ("pool", 2, 2), ("conv", 4, 2, 1, True)], 3, seed)


class MinPool(MaxPool):
    """A layer type that no table declares."""

    def __call__(self, values):
        return -super().__call__(-values)


def with_min_pool():
    network = build(4, [("pool", 2, 2)], 2)
    return Network(network.source, (MinPool("low", 2, 2), *network.layers[1:]))


# For `tiny`: every kind of hardware that a plan can ask for.
VARIED_PLAN = Plan(
    2,
    {
        "conv1": Unroll(pixels=2, lanes=2, terms=9, lut_terms=2),
        "conv3": Unroll(lanes=4, terms=2, scan=True),
        "logits": Unroll(lanes=3, terms=2, serial_scaling=True),
    },
    folded_exponential=True,
)


def images(network, count, seed=0):
    """Noise, then the extremes."""
    rng = np.random.default_rng(seed)
    shape = (network.source.size, network.source.size)
    kinds = [
        rng.integers(0, 256, shape),
        np.full(shape, 255),
        rng.integers(0, 2, shape) * 255,
        np.zeros(shape, int),
    ]
    return np.array(kinds[:count] + [rng.integers(0, 256, shape) for _ in range(count - len(kinds))])


@st.composite
def planned_networks(draw):
    small = st.integers(1, 3)
    maps = st.tuples(st.just("conv"), st.integers(1, 6), small, st.sampled_from([1, 1, 2, 3]), st.booleans())
    maps |= st.tuples(st.sampled_from(list(POOLS)), small, small)
    vectors = st.tuples(st.just("dense"), st.integers(1, 6), st.booleans())
    recipe = draw(st.lists(maps, min_size=1, max_size=3)) + draw(st.lists(vectors, max_size=1))
    network = build(
        draw(st.integers(4, 12)),
        recipe,
        draw(st.integers(2, 6)),
        draw(st.integers(0, 999)),
        draw(st.booleans()),
    )

    def divisor(number, most):
        return draw(st.sampled_from([choice for choice in divisors(number) if choice <= most]))

    first = pixels = divisor(network.source.size, 6)
    layers = {}
    for step in network.steps[:-1]:
        stage = serial_stage(step, pixels)
        unroll = stage.unroll
        if folding := stage.folding:
            is_conv = type(step.layer) is Conv
            pixels = divisor(pixels, pixels if is_conv else 1)
            scan = is_conv and pixels == 1 and draw(st.booleans())
            terms = divisor(step.source.channels if scan else folding.length, 12)
            unroll = layers[step.layer.name] = Unroll(
                pixels,
                divisor(step.result.channels, 6),
                terms,
                products_per_dsp=draw(st.sampled_from([2, 2, 1])),
                lut_terms=draw(st.sampled_from([0, 0, terms // 2, terms])),
                scan=scan,
                serial_scaling=folding.length >= 16 * terms and draw(st.booleans()),
            )
        try:
            pixels = unrolled(stage, unroll).leaving
        except InputError as error:
            assert "stride skips" in str(error)
            reject()
    return network, Plan(first, layers, draw(st.booleans()))


def model(network, seed=None, further=0):
    """With `seed`, it also has a threshold and a meter's network, which knows `further` more classes."""
    outputs = network.classes + further
    branches, decision = {"image": network}, Decision()
    if seed is not None:
        rng = np.random.default_rng(seed)
        probe = rng.integers(-128, 128, (16, 1, 1, FEATURE_LAYOUT.channels))
        hidden = linear(rng, Dense, "meter_dense1", probe, 5, 1, 9)
        last = linear(rng, Dense, "meter_dense2", np.maximum(hidden(probe), 0), outputs, 1, LOGIT.bits)
        branches["meter"] = Network(FEATURE_LAYOUT, (hidden, Relu("meter_relu1"), last, Softmax("softmax")))
        decision = Decision(*rng.integers(1, 256, 2).tolist(), threshold=20_000)

    def floats(network):
        layers = [layer for layer in network.layers if layer.TENSORS]
        return {each.name: FloatLayer(np.float32(each.weight), np.float32(each.bias), 1.0) for each in layers}

    classes = tuple(f"class {n}" for n in range(outputs))
    branches = {name: Branch(each, floats(each)) for name, each in branches.items()}
    return Model(branches, classes, Settings(image_size=network.source.size), decision)
