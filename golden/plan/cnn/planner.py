"""Choosing a plan for a budget from the search's candidates. DSPs over the budget are replaced by LUTs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from math import inf, log
from typing import NamedTuple

from ...cnn.network import Network
from ..area import Area, Cost
from .area import Costs
from .plan import Plan, stages, unrolled
from .search import Partial, PlanSearch, Prices

PRICES = Prices()
# Each of these makes a different resource dear, so that one search suits whichever limit is tightest.
_ALL_PRICES = (PRICES, Prices(1, 1, 1), Prices(80, 10_000), Prices(10_000, 10_000))
# Where DSPs run out, what counts is the LUTs that take their place: about 45 for a DSP with one product.
_QUICK_PRICES = (PRICES, Prices(product_dsp=45))
_LEAST_TRADE = 37  # the fewest LUTs that can replace a DSP
_BREADTH = 16  # of a quick first search; the full one runs only if this finds nothing
_RIVALS = 8  # how many candidates get their exact cost worked out


@dataclass(frozen=True)
class Budget:
    """Upper limits for a whole core. Times are in cycles."""

    latency: float = inf
    interval: float = inf
    dsp: float = inf
    lut: float = inf
    bram36: float = inf

    def overrun(self, cost: Cost) -> float:
        """0 within every limit, and otherwise the sum of the logarithms of the factors beyond them."""
        used = {**vars(cost.area), "latency": cost.latency, "interval": cost.interval}
        return sum(log(used[name] / limit) for name, limit in vars(self).items() if used[name] > limit)


class Choice(NamedTuple):
    plan: Plan
    cost: Cost


def choose_plan(costs: Costs, budget: Budget) -> Choice:
    """The cheapest plan within the budget's latency, or the fastest if it sets none.

    Where none is found within the budget, the result is the nearest. Since LUTs could stand in for any number
    of DSPs, a budget of DSPs alone allows only as many more LUTs than the cheapest plan's as they are worth.
    """
    if budget.latency < inf:
        quick = (
            PlanSearch(costs, prices, budget.latency, budget.interval, _BREADTH) for prices in _QUICK_PRICES
        )
        found = filter(None, (_Judge(costs, budget).cheapest(search.partials()) for search in quick))
        if cheapest := min(found, key=lambda choice: PRICES.of(choice.cost.area), default=None):
            return cheapest

    every = [each for prices in _ALL_PRICES for each in PlanSearch(costs, prices).partials()]
    judge = _Judge(costs, budget)
    if budget.latency < inf:
        return judge.cheapest(every) or judge.nearest(every)
    if budget.lut == inf and (cheapest := judge.cheapest(every)):
        judge = _Judge(costs, replace(budget, lut=cheapest.cost.area.lut + PRICES.product_dsp * budget.dsp))
    return judge.fastest(every) or judge.nearest(every)


@dataclass(frozen=True)
class _Judge:
    """Ranks partial plans by a rough cost, and works out the exact one for the first few."""

    costs: Costs
    budget: Budget

    def cheapest(self, partials: list[Partial]) -> Choice | None:
        ranked = sorted(partials, key=lambda each: PRICES.of(each.area))
        return min(self._fitting(ranked), key=lambda choice: PRICES.of(choice.cost.area), default=None)

    def fastest(self, partials: list[Partial]) -> Choice | None:
        fitting = self._fitting(sorted(partials, key=lambda each: each.outputs[-1]))
        return min(fitting, key=lambda choice: (choice.cost.latency, choice.cost.area.lut), default=None)

    def nearest(self, partials: list[Partial]) -> Choice:
        ranked = sorted(self._rough(partials, PRICES.product_dsp), key=lambda each: self._distance(each.cost))
        choices = (choice for each in ranked[:_RIVALS] for choice in self._finished(each.plan))
        return min(choices, key=lambda choice: self._distance(choice.cost))

    def _distance(self, cost: Cost) -> float:
        """How far a plan is from the budget. Area counts a little, so a slight gain never doubles it."""
        return self.budget.overrun(cost) + 0.1 * log(PRICES.of(cost.area))

    def _fitting(self, ranked: list[Partial]) -> Iterable[Choice]:
        hopeful = (each for each in self._rough(ranked, _LEAST_TRADE) if not self.budget.overrun(each.cost))
        choices = (choice for each in hopeful for choice in self._finished(each.plan))
        return islice((choice for choice in choices if not self.budget.overrun(choice.cost)), _RIVALS)

    def _rough(self, partials: list[Partial], trade_luts: float) -> Iterator[Choice]:
        """Each distinct plan with a quick, low estimate of its cost.

        The rest of the core is costed once for all, and each DSP over the budget counts as `trade_luts` LUTs.
        """
        seen, rest = set(), None
        for each in partials:
            if (key := repr(each.plan)) in seen:
                continue
            seen.add(key)
            if rest is None:
                rest = self.costs(replace(each.plan, folded_exponential=True)).area + each.area * -1
            area = each.area + replace(rest, lut=0.9 * rest.lut, bram36=0)
            freed = int(max(min(area.dsp - self.budget.dsp, each.area.dsp - each.scaling_dsps), 0))
            yield Choice(each.plan, Cost(int(each.outputs[-1]), 1, area + Area(trade_luts, -1) * freed))

    def _finished(self, plan: Plan) -> Iterator[Choice]:
        """The plan with each kind of exponential, brought within the DSP limit, and its exact cost."""
        for folded in (True, False):
            variant = replace(plan, folded_exponential=folded)
            variant = _traded(self.costs.network, variant, self.costs(variant).area.dsp - self.budget.dsp)
            yield Choice(variant, self.costs(variant))


def _traded(network: Network, plan: Plan, surplus: float) -> Plan:
    """Moves terms from DSPs to LUTs until `surplus` DSPs are free, each time where that costs least."""
    planned = {stage.layer.name: stage for stage in stages(network, plan)}
    layers, moved = plan.layers, dict.fromkeys(plan.layers, 0)

    @cache
    def area(name: str, lut_terms: int) -> Area:
        return unrolled(planned[name], replace(layers[name], lut_terms=lut_terms)).area()

    def cost(name: str) -> float:
        before, after = area(name, moved[name]), area(name, moved[name] + 1)
        return (after.lut - before.lut) / min(before.dsp - after.dsp, surplus)

    while surplus > 0 and (names := [name for name in layers if moved[name] < layers[name].terms]):
        name = min(names, key=cost)
        surplus -= area(name, moved[name]).dsp - area(name, moved[name] + 1).dsp
        moved[name] += 1
    return replace(plan, layers={name: replace(layers[name], lut_terms=moved[name]) for name in layers})
