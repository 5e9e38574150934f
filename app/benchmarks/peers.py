"""Times both networks in ONNX Runtime and torch on one CPU core, to compare them with the FPGA cores."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from ...board.driver.clock import DEFAULT_MHZ
from ...datasets.waveforms.labelled import read_labelled_set
from ...golden.branch import IMAGE
from ...golden.errors import ToolError
from ...golden.identity import CNN, DISAGGREGATOR
from ...golden.transformer.shape import Shape
from ..cores.protocol import SourceOptions
from ..design import Design
from .figures import AIM_MHZ, Figure
from .untrained import example_windows, untrained

if TYPE_CHECKING:
    from ...train.runtimes import Variant

# The inputs that calibrate an int8 variant, and on which every variant is compared with torch.
_IMAGES, _WINDOWS = 64, 8
# The most that a variant's outputs may differ from torch's: rms error over the outputs' deviation.
_TOLERANCE = {"float": 0.001, "int8": 0.2}
_ROUNDS, _ROUND_SECONDS, _LEAST_CALLS = 5, 0.1, 5


def figures(data: Path) -> Iterator[Figure]:
    from ...train.runtimes import classifier_variants, transformer_variants

    cnn, recordings = Design.of(CNN, profile="fast"), read_labelled_set(data)
    chosen = recordings[:: -(-len(recordings) // _IMAGES)]
    images = np.concatenate(
        [cnn.backend.read_inputs([each.path], SourceOptions(each.options)) for each in chosen]
    )
    yield from compared("cnn, fast", cnn, classifier_variants(cnn.model.branches[IMAGE], images))
    for subject, model in (("shipped", None), ("paper's size", untrained(Shape()))):
        design = Design.of(DISAGGREGATOR, model=model)
        windows = example_windows(design.model.network.shape, _WINDOWS)
        yield from compared(f"disaggregator, {subject}", design, transformer_variants(design.model, windows))


def compared(subject: str, design: Design, variants: Sequence["Variant"]) -> Iterator[Figure]:
    """Each variant's time, and the ratio of the fastest accurate variant's time to the FPGA core's.

    There is a ratio for each precision. A variant counts as accurate if its outputs agree with torch's.
    """
    cycles, times = design.runs().latency, _microseconds(variants)
    yield Figure(f"{subject}: cycles of the core", cycles, "predicted")
    for variant, taken in zip(variants, times, strict=True):
        verdict = "" if variant.error <= _TOLERANCE[variant.precision] else ", so it does not count"
        note = f"{variant.error:.1%} from torch{verdict}"
        yield Figure(f"{subject}, {variant.name}: µs", taken, "timed", note=note)
    for precision, tolerance in _TOLERANCE.items():
        agreeing = [
            (taken, variant.name)
            for variant, taken in zip(variants, times, strict=True)
            if variant.precision == precision and variant.error <= tolerance and variant.name != "torch"
        ]
        if not agreeing:
            raise ToolError(f"no {precision} variant of {subject} in ONNX Runtime agrees with torch")
        best, name = min(agreeing)
        yield Figure(f"{subject}, best {precision}: µs", best, "timed", note=name)
        for mhz in (DEFAULT_MHZ, AIM_MHZ):
            yield Figure(
                f"{subject}, best {precision} over the core at {mhz} MHz", best * mhz / cycles, "timed"
            )


def _microseconds(variants: Sequence["Variant"]) -> list[float]:
    """Each variant's median time for a call, in its best round.

    The variants take turns, so that other load on the host slows them all alike.
    """

    def one_round(variant: "Variant") -> float:
        ends = [time.perf_counter()]
        while ends[-1] - ends[0] < _ROUND_SECONDS or len(ends) <= _LEAST_CALLS:
            variant.run()
            ends.append(time.perf_counter())
        return 1e6 * median(np.diff(ends).tolist())

    with threadpool_limits(1):
        return np.min([[one_round(variant) for variant in variants] for _ in range(_ROUNDS)], axis=0).tolist()
