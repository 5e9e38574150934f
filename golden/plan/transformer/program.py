"""Compiles a transformer's graph into the sequencer's instructions, and lays out the memories."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import ceil
from typing import Any, NamedTuple

from ...arith.requantise import CENTRED_BIAS_BITS, SCALING_BYTES, biased
from ...errors import InputError
from ...packets import MAX_BODY_BYTES, WORD_BYTES
from ...transformer.formats import OPERAND
from ...transformer.graph import ANSWERS, Node, narrowed
from ...transformer.network import Transformer
from ...transformer.parameters import burst_bytes, padded
from ...transformer.shape import grain
from ..memories import power_of_two
from . import latency
from .instructions import TO_RESIDUALS, Finish, Instruction, Scaling, Unit
from .plan import BUS_BYTES, BUS_LOAD, TransformerPlan, check_plan

_MIN_RING_BYTES = 2048  # enough to cover the memory's latency
_BLOCK_WORDS = 512  # a shallower block RAM costs no less
_MOST_SCORES = 2  # that a vector finishes in a cycle; each needs a DSP


@dataclass(frozen=True)
class ProgramStep:
    """An instruction, and which part of the graph it works out."""

    instruction: Instruction
    groups: range
    result: str  # the node of its wide results
    finished: str = ""  # the node that is made of those
    first_channel: int = 0

    def depends_on(self, norm: "ProgramStep") -> bool:
        """Whether it touches values that `norm` writes."""
        touches = self.uses_residuals or not self.instruction.from_scratch
        return touches and self.groups.start < norm.groups.stop and norm.groups.start < self.groups.stop

    @property
    def uses_residuals(self) -> bool:
        """If so, it needs the ports that a LayerNorm needs too."""
        return self.instruction.finish in TO_RESIDUALS


class Fetch(NamedTuple):
    """Of the weight image."""

    first: int  # burst
    bursts: int


class Program:
    """Token t lies in group t // vectors, at vector t % vectors. Each vector has memories of its own.

    The groups are cut into `parts`, so that one part can be normalised while another is multiplied.
    `span` is the number of scores that a vector finishes in a cycle.
    """

    def __init__(self, network: Transformer, plan: TransformerPlan) -> None:
        check_plan(shape := network.shape, plan)
        if WORD_BYTES * shape.window * network.appliances > MAX_BODY_BYTES:
            raise InputError("a window's answers do not fit a packet; give the model fewer appliances")
        self.network, self.plan, self.grain = network, plan, grain(shape)
        self.groups, self.word_bytes = shape.tokens // plan.vectors, plan.lanes * self.grain
        self.span = min(range(1, _MOST_SCORES + 1), key=self._score_period)
        self.steps: list[ProgramStep] = []
        self.fetches = [Fetch(0, 1)]  # the tag

        self._nodes = {node.name: node for node in network.graph}
        scaled = {node.name: padded(network, node) for node in self._of("dense", "score")}
        self._sizes = {name: parts["weight"].shape for name, parts in scaled.items() if "weight" in parts}
        self._records = _starts({name: len(parts["multiplier"]) for name, parts in scaled.items()})
        self._matrices = _starts({name: rows * terms for name, (rows, terms) in self._sizes.items()})
        self.longest_sum = max(shape.tokens, *(terms for _, terms in self._sizes.values()))
        # A scaling record has room for a wider bias than this model's sums need.
        self.record_bits = 8 * SCALING_BYTES - CENTRED_BIAS_BITS + biased(OPERAND, self.longest_sum).bits
        self.output_stride = self._sizes["outputs"][0]
        self._lay_out_values()
        self._lay_out_weights()

        self._due: list[
            ProgramStep
        ] = []  # LayerNorms whose rows are complete, and which have not been started
        self._running: ProgramStep | None = None  # the LayerNorm that may still be under way
        self._compile()

    def _lay_out_values(self) -> None:
        shape, groups = self.network.shape, self.groups
        self.normalised_words = groups * shape.width // self.grain
        # One more token than the window has carries its last reading through the transposed convolution.
        self.residual_words = max(groups * shape.width, (groups + 1) * 2 * self.output_stride)

        # Attention, the feed-forward layers and the decoder use the scratch memory in turn.
        attention = groups * (shape.width + shape.tokens) // self.grain
        decoder = (groups + 1) * 2 * shape.decoder // self.grain

        def scratch_words(parts: int) -> int:
            return max(attention, decoder, ceil(groups / parts) * shape.hidden // self.grain)

        # Each part fetches streamed weights anew, so there are as few as cost no further block RAM.
        most = groups // self.plan.least_groups(shape)
        count = min(range(min(2, most), most + 1), key=lambda each: ceil(scratch_words(each) / _BLOCK_WORDS))
        self.parts = [range(*ends) for ends in pairwise(groups * at // count for at in range(count + 1))]
        self.scratch_words = scratch_words(count)

    def _lay_out_weights(self) -> None:
        """The matrices, or a ring of two of their largest tiles, and then one head's keys or values."""
        shape = self.network.shape
        ring = max(power_of_two(2 * self.grain * self.longest_sum), _MIN_RING_BYTES)
        matrix_bytes = ring if self.plan.streamed else self._matrices[""]
        self.matrix_words, self.head_square = matrix_bytes // self.word_bytes, matrix_bytes // self.grain**2
        self.weight_words = self.matrix_words + shape.tokens * shape.head_width // self.word_bytes

    def _compile(self) -> None:
        shape, everything = self.network.shape, range(self.groups)
        bands = shape.width // self.grain
        embed = Instruction(Unit.EMBED, groups=self.groups, bands=bands, target_stride=shape.width)
        self._issue(ProgramStep(embed, everything, "placed"))
        for part in self.parts:
            self._norm("embedded", part)
        for number in range(1, shape.depth + 1):
            for head in range(shape.heads):
                self._head(f"block{number}", head)
            self._feed_forward(f"block{number}")
        self._decoder()
        self._issue(ProgramStep(Instruction(Unit.EMIT, groups=self.groups), everything, ANSWERS))

    def _head(self, block: str, head: int) -> None:
        """A head's queries wait in the place that its context will fill.

        The first head's projections and the last head's context go part by part, beside a LayerNorm.
        """
        shape, everything = self.network.shape, range(self.groups)
        wide, narrow, long = (size // self.grain for size in (shape.width, shape.head_width, shape.tokens))
        rows, terms = range(head * shape.head_width, (head + 1) * shape.head_width), self.groups * wide

        def place(part: range) -> dict[str, Any]:
            return {"target": part.start * wide + head * narrow, "target_stride": wide}

        for part in self.parts if head == 0 else [everything]:
            self._as_weights(f"{block}_keys", part, rows, Finish.AS_KEYS)
            queries = f"{block}_queries"
            self._dense(queries, narrowed(queries), part, rows=rows, finish=Finish.NARROW, **place(part))
        self._multiply(
            f"{block}_scores",
            f"{block}_terms",
            everything,
            first_channel=head * shape.tokens,
            finish=Finish.EXPONENTIATE,
            bands=long,
            beats=narrow,
            period=self._score_period(self.span),
            from_scratch=True,
            source=head * narrow,
            source_stride=wide,
            weights=self.head_square,
            weight_stride=long,
            scaling=Scaling.HEAD,
            parameters=self._records[f"{block}_scores"] + head,
            target=terms,
            target_stride=long,
        )
        self._as_weights(f"{block}_values", everything, rows, Finish.AS_VALUES)
        last = head == shape.heads - 1
        for part in self.parts if last else [everything]:
            self._multiply(
                f"{block}_context",
                narrowed(f"{block}_context"),
                part,
                first_channel=rows.start,
                finish=Finish.NARROW,
                tiles=narrow,
                beats=long,
                period=max(long, self.plan.lanes),
                from_scratch=True,
                source=terms + part.start * long,
                source_stride=long,
                weights=self.head_square,
                scaling=Scaling.SHARE,
                parameters=part.start,
                **place(part),
            )
            if last:
                self._add_to_residuals(f"{block}_merged", f"{block}_sum1", part, source=part.start * wide)
                self._norm(f"{block}_norm1", part)

    def _feed_forward(self, block: str) -> None:
        for part in self.parts:
            self._look_up(f"{block}_expanded", f"{block}_gelu", part, first_row=0)
            self._add_to_residuals(f"{block}_reduced", f"{block}_sum2", part, source=0)
            self._norm(f"{block}_norm2", part)

    def _decoder(self) -> None:
        wide, beats = self.network.shape.width // self.grain, self.network.shape.decoder // self.grain
        for part in self.parts:
            closes = part.stop == self.groups
            self._look_up(
                "decoded",
                "tanh",
                range(part.start, part.stop + closes),
                first_row=part.start,
                source=part.start * wide,
                source_stride=wide,
                paired=True,
                opens=part.start == 0,
                closes=closes,
            )
        for half in range(2):
            self._dense(
                "outputs",
                "",
                range(self.groups + 1),
                first_channel=half * self.output_stride,
                from_scratch=True,
                source=half * beats,
                source_stride=2 * beats,
                target=half * self.output_stride,
                target_stride=2 * self.output_stride,
            )

    def _norm(self, name: str, part: range) -> None:
        width = self.network.shape.width
        instruction = Instruction(
            Unit.NORM,
            waits=True,
            finish=Finish.NARROW,
            groups=len(part),
            bands=width // self.grain,
            source=part.start * width,
            parameters=self._of("norm").index(self._nodes[name]) * width,
            target=part.start * width // self.grain,
            target_stride=width // self.grain,
        )
        self._due.append(ProgramStep(instruction, part, name, narrowed(name)))

    def _as_weights(self, name: str, part: range, rows: range, finish: Finish) -> None:
        """Each sum takes a write of the weights' memory for each vector, and a fetch must share that port."""
        period = vectors = self.plan.vectors
        if self.plan.streamed:
            fetched = self.plan.lanes * self.network.shape.width / BUS_BYTES / len(part)
            period = ceil((vectors + fetched) / BUS_LOAD)
        target: dict[str, Any] = {"target": part.start * vectors, "target_stride": vectors}
        self._dense(name, narrowed(name), part, rows=rows, finish=finish, period=period, **target)

    def _add_to_residuals(self, name: str, finished: str, part: range, *, source: int) -> None:
        width = self.network.shape.width
        target: dict[str, Any] = {"target": part.start * width, "target_stride": width}
        self._dense(name, finished, part, finish=Finish.ADD, from_scratch=True, source=source, **target)

    def _look_up(self, name: str, finished: str, part: range, *, first_row: int, **fields: Any) -> None:
        table, stride = self._of("look_up").index(self._nodes[finished]), self._sizes[name][0] // self.grain
        target: dict[str, Any] = {"target": first_row * stride, "target_stride": stride}
        self._dense(name, finished, part, finish=Finish.LOOK_UP, table=table, **target, **fields)

    def _dense(
        self,
        name: str,
        finished: str,
        part: range,
        *,
        rows: range | None = None,
        period: int = 1,
        **fields: Any,
    ) -> None:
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
            part,
            tiles=len(rows) // self.grain,
            beats=beats,
            period=max(period, beats, self.plan.lanes),  # a vector's sums leave one at a time
            weights=start // self.grain**2,
            streamed=self.plan.streamed,
            parameters=self._records[name] + rows.start,
            **{"first_channel": rows.start, "source": part.start * beats, "source_stride": beats} | fields,
        )

    def _multiply(
        self, result: str, finished: str, part: range, *, first_channel: int, **fields: Any
    ) -> None:
        instruction = Instruction(Unit.MULTIPLY, groups=len(part), **fields)
        self._issue(ProgramStep(instruction, part, result, finished, first_channel))

    def _issue(self, step: ProgramStep) -> None:
        """Starts the LayerNorms that `step` needs, then one to run beside it if one can, and then `step`."""
        while any(step.depends_on(norm) for norm in self._due):
            self._start_norm()
        # A LayerNorm waits for the one before, which costs nothing if `step` had to wait for that too.
        if self._due and not step.uses_residuals and (not self._running or step.depends_on(self._running)):
            self._start_norm()
        if self._running and (step.uses_residuals or step.depends_on(self._running)):
            step, self._running = replace(step, instruction=replace(step.instruction, waits=True)), None
        self.steps.append(step)

    def _start_norm(self) -> None:
        self._running = self._due.pop(0)
        self.steps.append(self._running)

    def _score_period(self, span: int) -> int:
        """Cycles from one sum of scores to the next. A short row must leave time for its division."""
        shape, lanes = self.network.shape, self.plan.lanes
        paced = ceil(latency.SHARE_SPACING / (shape.tokens // lanes))
        return max(shape.head_width // self.grain, lanes // span, paced, latency.LEAST_PERIOD)

    def _of(self, *operations: str) -> list[Node]:
        return [node for node in self.network.graph if node.operation in operations]


def _starts(sizes: dict[str, int]) -> dict[str, int]:
    """Laid end to end. The end is under the empty name."""
    return dict(zip([*sizes, ""], accumulate(sizes.values(), initial=0), strict=True))
