"""BERT4NILM as a list of named nodes, each with its operation, its inputs and its trained tensors."""

from collections.abc import Iterator
from typing import NamedTuple

from ..arith.requantise import BIAS, MULTIPLIER, WEIGHT
from ..integers import Format
from .formats import ANSWER, INDEX, OPERAND, WIDE
from .shape import TAPS, Shape

READINGS, ANSWERS = "readings", "answers"
ENCODINGS = CLIP, ROOT = "clip", "root"
SHIFT = Format(8, signed=False)


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    format: Format


class Node(NamedTuple):
    """`operation` names a function in `operations`. It takes the `inputs`, and then the `tensors`."""

    name: str
    operation: str
    inputs: tuple[str, ...]
    tensors: dict[str, Tensor]


def graph(shape: Shape, encoding: str, appliances: int) -> list[Node]:
    width = shape.width
    positions = {"weight": Tensor((shape.tokens, width), WEIGHT), "multiplier": Tensor((width,), MULTIPLIER)}
    nodes = [
        _node("levels", encoding, READINGS),
        _linear("features", "levels", TAPS, width, "embed"),
        _node("pooled", "pool", "features"),
        _node("placed", "place", "pooled", **positions),
        *_norm("embedded", "placed", width),
    ]
    for number in range(1, shape.depth + 1):
        nodes += _block(f"block{number}", nodes[-2].name, shape)
    return [
        *nodes,
        _node("pairs", "pair", nodes[-1].name),
        _linear("decoded", "pairs", 2 * width, 2 * shape.decoder),
        _look_up("tanh", "decoded"),
        _node("unpaired", "unpair", "tanh"),
        _linear("outputs", "unpaired", shape.decoder, 2 * appliances),
        _node(ANSWERS, "answer", "outputs", limit=Tensor((appliances,), ANSWER)),
    ]


def narrowed(name: str) -> str:
    return f"{name}_narrow"


def _block(block: str, source: str, shape: Shape) -> Iterator[Node]:
    width, heads = shape.width, (shape.heads,)
    (
        queries,
        keys,
        values,
        scores,
        terms,
        context,
        merged,
        sum1,
        norm1,
        expanded,
        gelu,
        reduced,
        sum2,
        norm2,
    ) = (
        f"{block}_{part}"
        for part in "queries keys values scores terms context merged sum1 norm1 "  # noqa: SIM905
        "expanded gelu reduced sum2 norm2".split()
    )
    for name in (queries, keys, values):
        yield from (_linear(name, narrowed(source), width, width), _narrow(name))
    scaling = {"multiplier": Tensor(heads, MULTIPLIER), "shift": Tensor(heads, SHIFT)}
    yield _node(scores, "score", narrowed(queries), narrowed(keys), **scaling)
    yield _node(terms, "exponentiate", scores)
    yield from (_node(context, "attend", terms, narrowed(values)), _narrow(context))
    yield _linear(merged, narrowed(context), width, width)
    yield from (_node(sum1, "add", source, merged), *_norm(norm1, sum1, width))
    yield from (_linear(expanded, narrowed(norm1), width, shape.hidden), _look_up(gelu, expanded))
    yield _linear(reduced, gelu, shape.hidden, width)
    yield from (_node(sum2, "add", norm1, reduced), *_norm(norm2, sum2, width))


def _node(name: str, operation: str, *inputs: str, **tensors: Tensor) -> Node:
    return Node(name, operation, inputs, tensors)


def _linear(name: str, source: str, terms: int, outputs: int, operation: str = "dense") -> Node:
    formats = {"bias": BIAS, "multiplier": MULTIPLIER, "shift": SHIFT}
    scaling = {part: Tensor((outputs,), each) for part, each in formats.items()}
    return _node(name, operation, source, weight=Tensor((outputs, terms), WEIGHT), **scaling)


def _narrow(source: str) -> Node:
    return _node(narrowed(source), "narrow", source)


def _norm(name: str, source: str, width: int) -> list[Node]:
    return [
        _node(name, "norm", source, gain=Tensor((width,), WIDE), offset=Tensor((width,), WIDE)),
        _narrow(name),
    ]


def _look_up(name: str, source: str) -> Node:
    return _node(name, "look_up", source, table=Tensor((2**INDEX.bits,), OPERAND))
