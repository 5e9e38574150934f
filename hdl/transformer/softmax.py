"""Attention's softmax, in two halves: the numerators, called terms, and the reciprocal of each row's sum."""

from itertools import accumulate, pairwise

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.utils import ceil_log2

from ...golden.arith.requantise import WEIGHT_LIMIT
from ...golden.plan.transformer import latency
from ...golden.transformer.formats import FINE_TERM_BITS, RECIPROCAL_FRACTION, TERM_COUNT, TERM_FRACTION
from ...golden.transformer.tables import TERMS
from ..arith.divide import Divide
from ..arith.rows import RowExtreme, RowSum, WithStatistic, is_less
from ..stream.compose import Chain, Map, Parallel
from ..stream.counter import Counter
from ..stream.pipeline import Pipeline
from ..stream.ports import Pipe, join
from ..stream.values import View, array, bits
from .rom import read_rom
from .values import OPERAND, RECIPROCAL, WIDE

_TERM_BITS = WEIGHT_LIMIT.bit_length()


class Exponentiate(Pipe):
    """Softmax's numerators, as 7-bit terms: 127 × e^(score − the row's largest score).

    Each term is rounded down, and its rounding error is carried into the next, so that many tiny terms still
    add up. A row has `row` scores, and waits in a FIFO until its maximum is known. A beat has
    `scores_per_beat` neighbouring scores, one or two, from each of `vectors` rows.

    Latency: `latency.EXPONENTIATE`, from a row's last score to its first term. Throughput: one beat a cycle.
    """

    latency = latency.EXPONENTIATE

    def __init__(self, row: int, *, scores_per_beat: int, vectors: int) -> None:
        def largest(pipeline: Pipeline, beat: View) -> Value:
            pairs = zip(beat[0], beat[scores_per_beat - 1], strict=True)
            return Cat(pipeline.register(Mux(is_less(*pair), pair[1], pair[0]), "larger") for pair in pairs)

        self._beats, scores = row // scores_per_beat, array(WIDE, scores_per_beat, vectors)
        peaks = Chain(
            of_beat=Map(scores, array(WIDE, vectors), largest, cycles=1),
            of_row=Parallel([RowExtreme(WIDE, row=self._beats, largest=True) for _ in range(vectors)]),
        )
        self._scores = WithStatistic(peaks, row=self._beats)
        super().__init__(scores, array(OPERAND, scores_per_beat, vectors))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scores = scores = self._scores
        join(m, self.i, scores.i)
        pipeline, beat = Pipeline(m), scores.o.payload
        looked_up = pipeline.valid(scores.o.valid, cycles=latency.FINE_TERMS)
        first = Counter(m, self._beats, looked_up, name="column").first
        terms = []
        for vector, peak in enumerate(beat.statistic):
            fine = [
                _fine_term(m, peak - column[vector], f"terms{vector}_{at}")
                for at, column in enumerate(beat.value)
            ]
            sums = [pipeline.register(each, "fine") for each in accumulate(fine)]
            # The FIFO replays a row without gaps, so the running sum needs no enable.
            running = [Signal.like(each, name="running", reset_less=True) for each in sums]
            fraction = Mux(first, 0, running[-1][:TERM_FRACTION])
            m.d.sync += [total.eq(each + fraction) for total, each in zip(running, sums, strict=True)]
            whole = [Const(0), *(total[TERM_FRACTION:] for total in running)]
            terms.append(
                [pipeline.register(now - before, "term", shape=_TERM_BITS) for before, now in pairwise(whole)]
            )
        m.d.comb += [
            self.o.valid.eq(pipeline.valid(looked_up, cycles=latency.TERMS - latency.FINE_TERMS)),
            bits(self.o.payload).eq(
                Cat(Cat(term, 0) for column in zip(*terms, strict=True) for term in column)
            ),
        ]
        return m


def _fine_term(m: Module, below_peak: Value, name: str) -> Value:
    """The term of a score that is `below_peak`, from a ROM, with `TERM_FRACTION` fraction bits."""
    pipeline, index_bits = Pipeline(m), ceil_log2(TERM_COUNT)
    distance = pipeline.register(below_peak, "distance", shape=WIDE.width)
    index = Mux(distance[index_bits:].any(), TERM_COUNT - 1, distance[:index_bits])
    return read_rom(m, TERMS.tolist(), pipeline.register(index, "index"), width=FINE_TERM_BITS, name=name)


def reciprocal_of_sum(row: int, *, scores_per_beat: int, vectors: int) -> Pipe:
    """Softmax's denominator, inverted: ⌊2²² / Σ terms⌋ for each row of `row` terms.

    A beat has `scores_per_beat` terms from each of `vectors` rows.

    Latency: `latency.SOFTMAX_RECIPROCAL` from the last term.
    Throughput: one beat a cycle, with rows at least `latency.SOFTMAX_ROW_SPACING` cycles apart.
    """
    beat_bits, row_bits = ((count * WEIGHT_LIMIT).bit_length() for count in (scores_per_beat, row))
    dividend = Const(1 << RECIPROCAL_FRACTION, row_bits + RECIPROCAL.width)

    def add_up(pipeline: Pipeline, beat: View) -> Value:
        sums = (sum(column[vector][:_TERM_BITS] for column in beat) for vector in range(vectors))
        return Cat(pipeline.register(each, "terms", shape=beat_bits) for each in sums)

    def reciprocal() -> Pipe:
        divide = Divide(divisor_bits=row_bits, quotient_bits=RECIPROCAL.width)
        return Chain(
            sum=RowSum(beat_bits, row_bits, row=row // scores_per_beat),
            operands=Map(row_bits, divide.i.payload.shape(), lambda _, total: Cat(dividend, total), cycles=0),
            divide=divide,
        )

    return Chain(
        of_beat=Map(array(OPERAND, scores_per_beat, vectors), array(beat_bits, vectors), add_up, cycles=1),
        of_row=Parallel([reciprocal() for _ in range(vectors)]),
    )
