"""The engines that can run a network: the integer model, the float networks, or the RTL."""

from dataclasses import replace

from ..golden.branch import IMAGE, METER
from ..golden.classifier.classifier import Analysis
from ..golden.extras import require
from ..golden.model import Model

RTL_ENGINES = ("amaranth", "cxxrtl")
ENGINES = ("golden", "torch", *RTL_ENGINES)


def in_float(model: Model, analysis: Analysis) -> Analysis:
    """The same analysis, with its verdict from the float networks instead of the integer ones."""
    require()
    from ..train.sequential import float_logits

    inputs = {IMAGE: analysis.image[None], METER: analysis.metered.features[None]}
    logits = {name: float_logits(branch, inputs[name]) for name, branch in model.branches.items()}
    return replace(analysis, verdict=model.decision(**logits))
