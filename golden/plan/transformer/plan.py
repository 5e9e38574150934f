"""How a transformer is laid onto hardware. Results never depend on the plan; time and area do."""

from dataclasses import dataclass, fields
from math import ceil
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...transformer.network import Transformer
from ...transformer.shape import Shape, tile_size
from ..files import DEFAULT_PROFILE, DESCRIPTION_KEYS, PROFILE_NAMES, members, read_plan

BUS_BYTES = 8  # in a beat of the AXI master that fetches streamed weights
_RESIDENT_BYTES = 160 * 2**10  # a 7020's block RAM has no room for larger matrices
_MAX_VECTORS = 8
BUS_LOAD = 0.75  # the largest share of cycles in which the weight RAM's write port may be busy


@dataclass(frozen=True)
class TransformerPlan:
    """Each cycle, the matrix engine takes `vectors` tokens, `lanes` weight rows and `tile_size` terms."""

    vectors: int
    lanes: int
    streamed: bool  # whether the matrices come from memory through an AXI master, or lie in block RAM

    def products(self, shape: Shape) -> int:
        """The multiplications that the matrix engine makes in a cycle."""
        return self.vectors * self.lanes * tile_size(shape)

    def min_groups(self, shape: Shape) -> int:
        """The fewest groups of tokens that must use each fetched weight, for the bus to keep up."""
        return ceil(self.lanes * tile_size(shape) / (BUS_BYTES * BUS_LOAD)) if self.streamed else 1


def resolve_plan(
    network: Transformer, profile: str | Path | TransformerPlan = DEFAULT_PROFILE
) -> TransformerPlan:
    """The checked plan that `profile` stands for: a profile's name, a plan file, or a plan."""
    if isinstance(profile, str) and profile.lower() in PROFILE_NAMES:
        profile = _profile(network, profile.lower())
    plan = profile if isinstance(profile, TransformerPlan) else read_plan(Path(profile), _plan)
    check_plan(network.shape, plan)
    return plan


def check_plan(shape: Shape, plan: TransformerPlan) -> None:
    side = tile_size(shape)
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
    if plan.min_groups(shape) * plan.vectors > shape.tokens:
        raise InputError("memory cannot keep up with this plan; give it fewer lanes or vectors")


def _profile(network: Transformer, name: str) -> TransformerPlan:
    """`balanced` leaves a 7020 room for the classifier, unless the model is too large to share it anyway."""
    shape = network.shape
    matrices = sum(network.parts(node)["weight"].size for node in network.graph if node.operation == "dense")
    streamed = matrices > _RESIDENT_BYTES and tile_size(shape) >= BUS_BYTES
    vectors, lanes = {"small": (1, 2), "balanced": (3, 8 if streamed else 4), "fast": (3, 8)}[name]
    plans = [
        TransformerPlan(count, min(rows, tile_size(shape)), streamed)
        for count in range(vectors, 0, -1)
        for rows in (8, 4, 2)
        if rows <= lanes and shape.tokens % count == 0
    ]
    fed = [plan for plan in plans if plan.min_groups(shape) * plan.vectors <= shape.tokens]
    return max(fed or plans, key=lambda plan: plan.products(shape))


def _plan(content: Any) -> TransformerPlan:
    given = members(content, TransformerPlan, ignored=DESCRIPTION_KEYS)
    if len(given) < len(fields(TransformerPlan)):
        raise InputError("a disaggregator's plan needs `vectors`, `lanes` and `streamed`")
    return TransformerPlan(**given)
