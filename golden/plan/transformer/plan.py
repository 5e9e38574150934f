"""How a transformer is laid onto hardware. Results never depend on the plan; time and area do."""

from dataclasses import dataclass, fields
from math import ceil
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...transformer.network import Transformer
from ...transformer.shape import Shape, grain
from ..files import DEFAULT_PROFILE, DESCRIPTION_KEYS, PROFILE_NAMES, members, read_plan

BUS_BYTES = 8  # of a beat from the processing system's memory
_RESIDENT_BYTES = 160 * 2**10  # of matrices, beyond which a 7020's block RAM has no room for them
_MAX_VECTORS = 8
BUS_LOAD = 0.75  # the largest share of cycles in which the port that writes weights may be needed


@dataclass(frozen=True)
class TransformerPlan:
    """The matrix engine takes `vectors` tokens, `lanes` rows of weights and a `grain` of terms each cycle."""

    vectors: int
    lanes: int
    streamed: bool  # whether the matrices come from memory through an AXI master, or lie in block RAM

    def products(self, shape: Shape) -> int:
        """In a cycle."""
        return self.vectors * self.lanes * grain(shape)

    def least_groups(self, shape: Shape) -> int:
        """That each fetch of a weight must serve, for the memory to keep up."""
        return ceil(self.lanes * grain(shape) / (BUS_BYTES * BUS_LOAD)) if self.streamed else 1


def resolve_plan(
    network: Transformer, profile: str | Path | TransformerPlan = DEFAULT_PROFILE
) -> TransformerPlan:
    """From a profile's name or a plan file."""
    if isinstance(profile, str) and profile.lower() in PROFILE_NAMES:
        profile = _profile(network, profile.lower())
    plan = profile if isinstance(profile, TransformerPlan) else read_plan(Path(profile), _plan)
    check_plan(network.shape, plan)
    return plan


def check_plan(shape: Shape, plan: TransformerPlan) -> None:
    side = grain(shape)
    if side < 2:
        raise InputError(
            "hardware needs even numbers of tokens, of values in a head, and of hidden and decoder values"
        )
    if [type(getattr(plan, each.name)) for each in fields(plan)] != [int, int, bool]:
        raise InputError("vectors and lanes must be whole numbers, and streamed true or false")
    if not 1 <= plan.vectors <= _MAX_VECTORS or shape.tokens % plan.vectors:
        raise InputError(f"vectors must divide the {shape.tokens} tokens, and be at most {_MAX_VECTORS}")
    if plan.lanes < 2 or side % plan.lanes:
        raise InputError(f"lanes must be a power of two from 2 to {side}")
    if plan.streamed and side < BUS_BYTES:
        raise InputError(
            f"streamed weights need tokens, and values in a head and in each layer, by the {BUS_BYTES}"
        )
    if plan.least_groups(shape) * plan.vectors > shape.tokens:
        raise InputError("memory cannot keep up with this plan; give it fewer lanes or vectors")


def _profile(network: Transformer, name: str) -> TransformerPlan:
    """`balanced` leaves a 7020 room for the classifier, unless the model is too large to share it anyway."""
    shape = network.shape
    matrices = sum(network.parts(node)["weight"].size for node in network.graph if node.operation == "dense")
    streamed = matrices > _RESIDENT_BYTES and grain(shape) >= BUS_BYTES
    vectors, lanes = {"small": (1, 2), "balanced": (3, 8 if streamed else 4), "fast": (3, 8)}[name]
    plans = [
        TransformerPlan(count, min(rows, grain(shape)), streamed)
        for count in range(vectors, 0, -1)
        for rows in (8, 4, 2)
        if rows <= lanes and shape.tokens % count == 0
    ]
    fed = [plan for plan in plans if plan.least_groups(shape) * plan.vectors <= shape.tokens]
    return max(fed or plans, key=lambda plan: plan.products(shape))


def _plan(content: Any) -> TransformerPlan:
    given = members(content, TransformerPlan, ignored=DESCRIPTION_KEYS)
    if len(given) < len(fields(TransformerPlan)):
        raise InputError("a disaggregator's plan needs `vectors`, `lanes` and `streamed`")
    return TransformerPlan(**given)
