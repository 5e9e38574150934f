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
from ...transformer.shape import tile_size
from ..memories import power_of_two
from . import latency
from .instructions import TO_RESIDUALS, Finish, Instruction, Scaling, Unit
from .plan import BUS_BYTES, BUS_LOAD, TransformerPlan, check_plan

_MIN_RING_BYTES = 2048  # enough to cover the memory's latency
_BLOCK_WORDS = 512  # a shallower block RAM costs no less
_MAX_SCORES_PER_BEAT = 2  # each needs a DSP in every vector


@dataclass(frozen=True)
class ProgramStep:
    """An instruction, and the nodes and the groups of tokens that it computes."""

    instruction: Instruction
    groups: range
    result: str  # the graph node of its 18-bit results
    finished: str = ""  # the node that `instruction.finish` makes of those
    first_channel: int = 0

    def depends_on(self, norm: "ProgramStep") -> bool:
        """Whether it reads or writes values that the LayerNorm `norm` writes."""
        touches = self.uses_residuals or not self.instruction.from_scratch
        return touches and self.groups.start < norm.groups.stop and norm.groups.start < self.groups.stop

    @property
    def uses_residuals(self) -> bool:
        """If so, it cannot run beside a LayerNorm, which needs the same ports of the residual RAM."""
        return self.instruction.finish in TO_RESIDUALS


class Fetch(NamedTuple):
    """A run of consecutive bursts of the weight image."""

    first: int  # the index of the first burst
    bursts: int


class Program:
    """The `steps` that run `network` under `plan`, the RAMs' sizes, and the `fetches` of weights.

    Token t is in group t // vectors, and in the RAM banks of vector t % vectors. The groups are cut into
    `parts`, so that one part can be normalised while another is multiplied. `scores_per_beat` is the number
    of attention scores that each vector finishes in a cycle.
    """

    def __init__(self, network: Transformer, plan: TransformerPlan) -> None:
        check_plan(shape := network.shape, plan)
        if WORD_BYTES * shape.window * network.appliances > MAX_BODY_BYTES:
            raise InputError("a window's answers do not fit a packet; give the model fewer appliances")
        self.network, self.plan, self.tile_size = network, plan, tile_size(shape)
        self.groups, self.word_bytes = shape.tokens // plan.vectors, plan.lanes * self.tile_size
        self.scores_per_beat = min(range(1, _MAX_SCORES_PER_BEAT + 1), key=self._score_period)
        self.steps: list[ProgramStep] = []
        self.fetches = [Fetch(0, 1)]  # the tag's burst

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

        self._pending_norms: list[ProgramStep] = []  # their input is complete, but they have not started
        self._running_norm: ProgramStep | None = None  # the LayerNorm that may still be under way
        self._compile()

    def _lay_out_values(self) -> None:
        shape, groups = self.network.shape, self.groups
        self.normalised_words = groups * shape.width // self.tile_size
        # One more token than the window has carries its last reading through the transposed convolution.
        self.residual_words = max(groups * shape.width, (groups + 1) * 2 * self.output_stride)

        # Attention, the feed-forward layers and the decoder use the scratch RAM in turn.
        attention = groups * (shape.width + shape.tokens) // self.tile_size
        decoder = (groups + 1) * 2 * shape.decoder // self.tile_size

        def scratch_words(parts: int) -> int:
            return max(attention, decoder, ceil(groups / parts) * shape.hidden // self.tile_size)

        # Each part fetches streamed weights again, so take the fewest parts that need the least block RAM.
        most = groups // self.plan.min_groups(shape)
        count = min(range(min(2, most), most + 1), key=lambda each: ceil(scratch_words(each) / _BLOCK_WORDS))
        self.parts = [range(*ends) for ends in pairwise(groups * at // count for at in range(count + 1))]
        self.scratch_words = scratch_words(count)

    def _lay_out_weights(self) -> None:
        """First the matrices, or a ring of two of their largest panels; then one head's keys or values."""
        shape = self.network.shape
        ring = max(power_of_two(2 * self.tile_size * self.longest_sum), _MIN_RING_BYTES)
        matrix_bytes = ring if self.plan.streamed else self._matrices[""]
        self.matrix_words, self.head_tile = matrix_bytes // self.word_bytes, matrix_bytes // self.tile_size**2
        self.weight_words = self.matrix_words + shape.tokens * shape.head_width // self.word_bytes

    def _compile(self) -> None:
        shape, all_groups = self.network.shape, range(self.groups)
        bands = shape.width // self.tile_size
        embed = Instruction(Unit.EMBED, groups=self.groups, bands=bands, target_stride=shape.width)
        self._issue(ProgramStep(embed, all_groups, "placed"))
        for part in self.parts:
            self._norm("embedded", part)
        for number in range(1, shape.depth + 1):
            for head in range(shape.heads):
                self._head(f"block{number}", head)
            self._feed_forward(f"block{number}")
        self._decoder()
        self._issue(ProgramStep(Instruction(Unit.EMIT, groups=self.groups), all_groups, ANSWERS))

    def _head(self, block: str, head: int) -> None:
        """Keys, queries, scores, values and context of one head. The context overwrites the queries.

        The first head's projections and the last head's context go part by part, to overlap with a LayerNorm.
        """
        shape, all_groups = self.network.shape, range(self.groups)
        width_tiles, head_tiles, token_tiles = (
            size // self.tile_size for size in (shape.width, shape.head_width, shape.tokens)
        )
        rows, terms = range(head * shape.head_width, (head + 1) * shape.head_width), self.groups * width_tiles

        def place(part: range) -> dict[str, Any]:
            return {"target": part.start * width_tiles + head * head_tiles, "target_stride": width_tiles}

        for part in self.parts if head == 0 else [all_groups]:
            self._as_weights(f"{block}_keys", part, rows, Finish.AS_KEYS)
            queries = f"{block}_queries"
            self._dense(queries, narrowed(queries), part, rows=rows, finish=Finish.NARROW, **place(part))
        self._multiply(
            f"{block}_scores",
            f"{block}_terms",
            all_groups,
            first_channel=head * shape.tokens,
            finish=Finish.EXPONENTIATE,
            bands=token_tiles,
            beats=head_tiles,
            period=self._score_period(self.scores_per_beat),
            from_scratch=True,
            source=head * head_tiles,
            source_stride=width_tiles,
            weights=self.head_tile,
            weight_stride=token_tiles,
            scaling=Scaling.HEAD,
            parameters=self._records[f"{block}_scores"] + head,
            target=terms,
            target_stride=token_tiles,
        )
        self._as_weights(f"{block}_values", all_groups, rows, Finish.AS_VALUES)
        last = head == shape.heads - 1
        for part in self.parts if last else [all_groups]:
            self._multiply(
                f"{block}_context",
                narrowed(f"{block}_context"),
                part,
                first_channel=rows.start,
                finish=Finish.NARROW,
                panels=head_tiles,
                beats=token_tiles,
                period=max(token_tiles, self.plan.lanes),
                from_scratch=True,
                source=terms + part.start * token_tiles,
                source_stride=token_tiles,
                weights=self.head_tile,
                scaling=Scaling.RECIPROCAL,
                parameters=part.start,
                **place(part),
            )
            if last:
                self._add_to_residuals(
                    f"{block}_merged", f"{block}_sum1", part, source=part.start * width_tiles
                )
                self._norm(f"{block}_norm1", part)

    def _feed_forward(self, block: str) -> None:
        for part in self.parts:
            self._look_up(f"{block}_expanded", f"{block}_gelu", part, first_row=0)
            self._add_to_residuals(f"{block}_reduced", f"{block}_sum2", part, source=0)
            self._norm(f"{block}_norm2", part)

    def _decoder(self) -> None:
        width_tiles = self.network.shape.width // self.tile_size
        beats = self.network.shape.decoder // self.tile_size
        for part in self.parts:
            pad_last = part.stop == self.groups
            self._look_up(
                "decoded",
                "tanh",
                range(part.start, part.stop + pad_last),
                first_row=part.start,
                source=part.start * width_tiles,
                source_stride=width_tiles,
                paired=True,
                pad_first=part.start == 0,
                pad_last=pad_last,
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
            waits_for_norm=True,
            finish=Finish.NARROW,
            groups=len(part),
            bands=width // self.tile_size,
            source=part.start * width,
            parameters=self._of("norm").index(self._nodes[name]) * width,
            target=part.start * width // self.tile_size,
            target_stride=width // self.tile_size,
        )
        self._pending_norms.append(ProgramStep(instruction, part, name, narrowed(name)))

    def _as_weights(self, name: str, part: range, rows: range, finish: Finish) -> None:
        """Computes keys or values, slowly enough to share the weight RAM's write port with the fetcher."""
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
        table = self._of("look_up").index(self._nodes[finished])
        stride = self._sizes[name][0] // self.tile_size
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
        rows, beats = rows or range(outputs), terms // self.tile_size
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
            panels=len(rows) // self.tile_size,
            beats=beats,
            period=max(period, beats, self.plan.lanes),  # a vector's sums leave one at a time
            weights=start // self.tile_size**2,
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
        """Appends `step`, after the LayerNorms that it needs and, if possible, one that can run beside it."""
        while any(step.depends_on(norm) for norm in self._pending_norms):
            self._start_norm()
        # A LayerNorm waits for the one before, which costs nothing if `step` had to wait for that too.
        if (
            self._pending_norms
            and not step.uses_residuals
            and (not self._running_norm or step.depends_on(self._running_norm))
        ):
            self._start_norm()
        if self._running_norm and (step.uses_residuals or step.depends_on(self._running_norm)):
            step = replace(step, instruction=replace(step.instruction, waits_for_norm=True))
            self._running_norm = None
        self.steps.append(step)

    def _start_norm(self) -> None:
        self._running_norm = self._pending_norms.pop(0)
        self.steps.append(self._running_norm)

    def _score_period(self, scores_per_beat: int) -> int:
        """Cycles from one sum of scores to the next. A short row must wait for softmax's division."""
        shape, lanes = self.network.shape, self.plan.lanes
        paced = ceil(latency.SOFTMAX_ROW_SPACING / (shape.tokens // lanes))
        return max(shape.head_width // self.tile_size, lanes // scores_per_beat, paced, latency.MIN_PERIOD)

    def _of(self, *operations: str) -> list[Node]:
        return [node for node in self.network.graph if node.operation in operations]


def _starts(sizes: dict[str, int]) -> dict[str, int]:
    """Where each item starts if they are laid end to end. The total is under the empty name."""
    return dict(zip([*sizes, ""], accumulate(sizes.values(), initial=0), strict=True))
