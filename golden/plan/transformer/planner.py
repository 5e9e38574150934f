"""Chooses a transformer's plan for a budget. There are so few plans that it costs them all."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import inf

from ...errors import InputError
from ...transformer.network import Transformer
from ...transformer.shape import tile_size
from ..area import Cost
from ..cnn.geometry import divisors
from ..cnn.planner import PRICES, Budget
from .area import cost
from .plan import TransformerPlan, resolve_plan
from .program import Program


def choose_plan(network: Transformer, budget: Budget) -> tuple[TransformerPlan, Cost]:
    """The cheapest plan that meets the budget, or the fastest if the budget sets no latency.

    If no plan meets it, the one that overruns it least. Weights are resident or streamed as in the profiles,
    unless only the other choice meets the budget.
    """
    usual = resolve_plan(network, "small")
    costs = {program.plan: cost(program) for program in _programs(network)}
    costs = costs or {usual: cost(Program(network, usual))}  # which raises the reason that there is none

    def rank(plan: TransformerPlan) -> tuple[float, ...]:
        time, price = costs[plan].latency, PRICES.of(costs[plan].area)
        aims = (price, time) if budget.latency < inf else (time, price)
        return budget.overrun(costs[plan]), plan.streamed != usual.streamed, *aims

    return (best := min(costs, key=rank)), costs[best]


def _programs(network: Transformer) -> Iterator[Program]:
    shape = network.shape
    for choice in product(divisors(shape.tokens), divisors(tile_size(shape)), (False, True)):
        with suppress(InputError):
            yield Program(network, TransformerPlan(*choice))
