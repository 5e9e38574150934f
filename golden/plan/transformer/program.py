"""Compiles a transformer's graph into the sequencer's instructions, and lays out the memories."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

from ...errors import InputError
from ...packets import MAX_BODY_BYTES, WORD_BYTES
from ...transformer.formats import INVERSE, SHARE
from ...transformer.graph import ANSWERS, Node, narrowed
from ...transformer.network import Transformer
from ...transformer.parameters import burst_bytes, padded
from .instructions import Finish, Instruction, Scaling, Unit
from .plan import Plan, check_plan, grain

_DIVISION_OVERHEAD = 2  # cycles beside one for each bit of the quotient
_MIN_RING_BYTES = 2048  # enough to cover the memory's latency


@dataclass(frozen=True)
class Step:
    """An instruction, and which part of the graph it works out."""

    instruction: Instruction
    result: str = ""  # the node of its wide results
    finished: str = ""  # the node that is made of those
    first_group: int = 0
    first_channel: int = 0


class Fetch(NamedTuple):
    """Of the weight image."""

    first: int  # burst
    bursts: int


class Program:
    """Token t lies in group t // vectors, at vector t % vectors. Each vector has memories of its own."""

    def __init__(self, network: Transformer, plan: Plan) -> None:
        check_plan(shape := network.shape, plan)
        if WORD_BYTES * shape.window * network.appliances > MAX_BODY_BYTES:
            raise InputError("a window's answers do not fit a packet; give the model fewer appliances")
        self.network, self.plan, self.grain = network, plan, grain(shape)
        self.groups, self.word_bytes = shape.tokens // plan.vectors, plan.lanes * self.grain
        self.steps: list[Step] = []
        self.fetches = [Fetch(0, 1)]  # the tag

        self._nodes = {node.name: node for node in network.graph}
        scaled = {node.name: padded(network, node) for node in self._of("dense", "score")}
        self._sizes = {name: parts["weight"].shape for name, parts in scaled.items() if "weight" in parts}
        self._records = _starts({name: len(parts["multiplier"]) for name, parts in scaled.items()})
        self._matrices = _starts({name: rows * terms for name, (rows, terms) in self._sizes.items()})
        self.longest_sum = max(shape.tokens, *(terms for _, terms in self._sizes.values()))
        self.output_stride = self._sizes["outputs"][0]
        self.residual_stride = max(shape.width, 2 * self.output_stride)
        # One more token than the window has carries its last reading through the transposed convolution.
        self.residual_words = (self.groups + 1) * self.residual_stride

        # Operands: the narrowed residuals, and then room that attention, feed-forward and head use in turn.
        self._room = self.groups * shape.width // self.grain
        attention = self.groups * (shape.width + shape.tokens) // self.grain
        head = (self.groups + 1) * 2 * shape.decoder // self.grain
        most_parts = self.groups // plan.least_groups(shape)
        feed_forward = -(-self.groups // most_parts) * shape.hidden // self.grain
        self.operand_words = _power_of_two(self._room + max(attention, head, feed_forward))

        # Weights: the matrices, or a ring of two of their largest tiles, and then one head's keys or values.
        ring = max(_power_of_two(2 * self.grain * self.longest_sum), _MIN_RING_BYTES)
        self.matrix_words = (ring if plan.streamed else self._matrices[""]) // self.word_bytes
        self.weight_words = self.matrix_words + shape.tokens * shape.head_width // self.word_bytes

        self._add(Unit.EMBED, "placed", bands=shape.width // self.grain)
        self._norm("embedded")
        for number in range(1, shape.depth + 1):
            self._attention(f"block{number}")
            self._feed_forward(f"block{number}")
        self._head()

    def _attention(self, block: str) -> None:
        """A head's keys, queries and values pass in turn through the place that its context will fill."""
        shape, wide = self.network.shape, self.network.shape.width // self.grain
        narrow, long = shape.head_width // self.grain, shape.tokens // self.grain
        terms, stack = self._room + self.groups * wide, self.matrix_words
        for head in range(shape.heads):
            place = self._room + head * narrow
            into: dict[str, Any] = {"target": place, "target_stride": wide}
            out_of: dict[str, Any] = {"source": place, "source_stride": wide}
            rows = range(head * shape.head_width, (head + 1) * shape.head_width)

            self._project(f"{block}_keys", rows, into)
            self._add(Unit.RESTACK, **out_of)
            self._project(f"{block}_queries", rows, into)
            self._multiply(
                f"{block}_scores",
                f"{block}_terms",
                first_channel=head * shape.tokens,
                finish=Finish.EXPONENTIATE,
                bands=long,
                beats=narrow,
                period=_paced(SHARE.bits, shape.tokens // self.plan.lanes),
                weights=stack,
                scaling=Scaling.HEAD,
                parameters=self._records[f"{block}_scores"] + head,
                target=terms,
                target_stride=long,
                **out_of,
            )
            self._project(f"{block}_values", rows, into)
            self._add(Unit.RESTACK, transposed=True, **out_of)
            self._multiply(
                f"{block}_context",
                narrowed(f"{block}_context"),
                first_channel=rows.start,
                finish=Finish.NARROW,
                tiles=narrow,
                beats=long,
                source=terms,
                source_stride=long,
                weights=stack,
                scaling=Scaling.SHARE,
                **into,
            )
        self._dense(f"{block}_merged", f"{block}_sum1", finish=Finish.ADD, source=self._room)
        self._norm(f"{block}_norm1")

    def _feed_forward(self, block: str) -> None:
        """In as few parts as the hidden values have room for. Streamed weights are fetched for each."""
        wide, hidden = self.network.shape.width // self.grain, self.network.shape.hidden // self.grain
        parts = -(-self.groups // ((self.operand_words - self._room) // hidden))
        for part in range(parts):
            first, stop = (self.groups * at // parts for at in (part, part + 1))
            some: dict[str, Any] = {"first_group": first, "groups": stop - first}
            self._look_up(f"{block}_expanded", f"{block}_gelu", source=first * wide, **some)
            residual = first * self.residual_stride
            self._dense(
                f"{block}_reduced",
                f"{block}_sum2",
                finish=Finish.ADD,
                source=self._room,
                residual=residual,
                **some,
            )
        self._norm(f"{block}_norm2")

    def _head(self) -> None:
        shape, groups = self.network.shape, self.groups + 1
        self._look_up("decoded", "tanh", groups=groups, paired=True, source_stride=shape.width // self.grain)
        for half in range(2):
            self._dense(
                "outputs",
                first_channel=half * self.output_stride,
                groups=groups,
                source=self._room + half * shape.decoder // self.grain,
                source_stride=2 * shape.decoder // self.grain,
                residual=half * self.output_stride,
            )
        self._add(Unit.EMIT, ANSWERS)

    def _norm(self, name: str) -> None:
        width = self.network.shape.width
        self._add(
            Unit.NORM,
            name,
            narrowed(name),
            finish=Finish.BOTH,
            bands=width // self.grain,
            period=_paced(INVERSE.bits, width),
            parameters=self._of("norm").index(self._nodes[name]) * width,
            target_stride=width // self.grain,
        )

    def _project(self, name: str, rows: range, target: dict[str, Any]) -> None:
        self._dense(name, narrowed(name), rows=rows, first_channel=rows.start, finish=Finish.NARROW, **target)

    def _look_up(self, name: str, finished: str, **fields: Any) -> None:
        table, stride = self._of("look_up").index(self._nodes[finished]), self._sizes[name][0] // self.grain
        self._dense(
            name,
            finished,
            finish=Finish.LOOK_UP,
            table=table,
            target=self._room,
            target_stride=stride,
            **fields,
        )

    def _dense(self, name: str, finished: str = "", *, rows: range | None = None, **fields: Any) -> None:
        outputs, terms = self._sizes[name]
        rows, beats = rows or range(outputs), terms // self.grain
        start = self._matrices[name] + rows.start * terms
        if self.plan.streamed:
            burst = burst_bytes(self.network)
            earlier = sum(fetch.bursts for fetch in self.fetches[1:]) * burst
            self.fetches.append(Fetch(1 + start // burst, len(rows) * terms // burst))
            start = earlier % (self.matrix_words * self.word_bytes)
        self._multiply(
            name,
            finished,
            tiles=len(rows) // self.grain,
            beats=beats,
            weights=start // self.word_bytes,
            streamed=self.plan.streamed,
            parameters=self._records[name] + rows.start,
            **{"source_stride": beats} | fields,
        )

    def _multiply(self, result: str, finished: str, *, beats: int, period: int = 1, **fields: Any) -> None:
        # Each vector's sums leave one at a time.
        self._add(
            Unit.MULTIPLY, result, finished, beats=beats, period=max(period, beats, self.plan.lanes), **fields
        )

    def _add(
        self,
        unit: Unit,
        result: str = "",
        finished: str = "",
        *,
        first_group: int = 0,
        first_channel: int = 0,
        **fields: Any,
    ) -> None:
        instruction = replace(Instruction(unit, groups=self.groups), **fields)
        self.steps.append(Step(instruction, result, finished, first_group, first_channel))

    def _of(self, *operations: str) -> list[Node]:
        return [node for node in self.network.graph if node.operation in operations]


def _starts(sizes: dict[str, int]) -> dict[str, int]:
    """Laid end to end. The end is under the empty name."""
    return dict(zip([*sizes, ""], accumulate(sizes.values(), initial=0), strict=True))


def _paced(quotient_bits: int, count: int) -> int:
    """Cycles for each of a row's `count` parts, so that a short row still leaves time for its division."""
    return -(-(quotient_bits + _DIVISION_OVERHEAD) // count)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
