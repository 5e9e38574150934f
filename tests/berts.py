"""Small transformers with random integer tensors, scaled so that values spread out and some saturate."""

from dataclasses import replace

import numpy as np

from nilm_fpga.golden.arith.requantise import SHIFTS
from nilm_fpga.golden.transformer import operations
from nilm_fpga.golden.transformer.appliances import Appliance
from nilm_fpga.golden.transformer.formats import READING
from nilm_fpga.golden.transformer.graph import READINGS, ROOT, graph
from nilm_fpga.golden.transformer.model import Disaggregator
from nilm_fpga.golden.transformer.network import Transformer
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.train.scaling import scaling

TINY = Shape(window=12, width=4, heads=2, depth=1, hidden=6, decoder=2)
STREAMABLE = Shape(window=32, width=8, heads=1, depth=1, hidden=16, decoder=8)

_SPREADS = {"embed": 30_000, "dense": 5000, "score": 60}


def random_readings(rng, shape, count=1):
    return np.cumsum(rng.integers(-400, 400, (count, shape.window)), axis=1) + rng.integers(
        0, 3000, (count, 1)
    )


def extreme_readings(shape):
    """Zero, constant, full scale each way, and both in turn."""
    levels = [0, 1234, READING.max, READING.min]
    return np.array(
        [*(np.full(shape.window, level) for level in levels), np.resize(levels[2:], shape.window)]
    )


def random_transformer(rng, shape=TINY, encoding=ROOT, appliances=2):
    results, tensors = {READINGS: random_readings(rng, shape)[0]}, {}
    for node in graph(shape, encoding, appliances):
        bounds = {"weight": 127, "bias": 3000, "gain": 5000 * shape.width**0.5, "offset": 2000, "table": 127}
        parts = {
            part: rng.integers(-bounds[part], bounds[part] + 1, each.shape)
            for part, each in node.tensors.items()
            if part in bounds
        }
        inputs, settings = [results[name] for name in node.inputs], {}
        if node.operation == "score":
            settings = {"heads": shape.heads}
        if node.operation in _SPREADS:
            terms = shape.head_width if settings else parts["weight"].shape[1]
            usual = 73 * terms**0.5 * (np.sqrt(np.mean(inputs[0] ** 2)) + 1)
            gain = _SPREADS[node.operation] / usual * rng.uniform(0.3, 2, node.tensors["shift"].shape)
            parts["multiplier"], parts["shift"] = scaling(node.name, np.minimum(gain, 255))
        elif node.operation == "place":
            parts["multiplier"] = rng.integers(0, 2**16, shape.width)
        elif node.operation == "answer":
            parts["limit"] = rng.integers(300, 6000, appliances)
        results[node.name] = getattr(operations, node.operation)(*inputs, **parts, **settings)
        tensors |= {f"{node.name}.{part}": values for part, values in parts.items()}
    return Transformer(shape, encoding, appliances, tensors)


def at_the_limits(rng, network):
    """With most weights, and many other values, at one end of what can be loaded."""
    tensors = dict(network.tensors)
    for node in network.graph:
        for part, (shape, number_format) in node.tensors.items():
            ends = {"weight": [-127, 127], "shift": SHIFTS, "limit": [1, number_format.max]}
            extreme = rng.choice(ends.get(part, [number_format.min, number_format.max]), shape)
            chosen = rng.random(shape) < (0.9 if part == "weight" else 0.4)
            tensors[f"{node.name}.{part}"] = np.where(chosen, extreme, tensors[f"{node.name}.{part}"])
    return replace(network, tensors=tensors)


def as_model(network, *, paper=False):
    limits = network.tensors["answers.limit"].tolist()
    appliances = tuple(Appliance(f"load{n}", limit, 10) for n, limit in enumerate(limits))
    return Disaggregator(network, appliances, {}, paper)
