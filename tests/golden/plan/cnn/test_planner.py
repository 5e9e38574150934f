from contextlib import suppress
from itertools import product

import networks
import pytest
from hypothesis import given, settings

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.model import load_model
from nilm_fpga.golden.plan.classifier.area import ClassifierCosts
from nilm_fpga.golden.plan.cnn.area import CnnCosts
from nilm_fpga.golden.plan.cnn.geometry import Unroll, divisors
from nilm_fpga.golden.plan.cnn.plan import Plan
from nilm_fpga.golden.plan.cnn.planner import PRICES, Budget, choose_plan
from nilm_fpga.golden.plan.cnn.profiles import PROFILES, resolve_plan

MODEL = load_model()


@pytest.mark.parametrize(
    ("profile", "budget"),
    [
        ("fast", Budget(latency=1000, dsp=200, lut=22_000)),
        ("Balanced", Budget(latency=3000, interval=2600, dsp=80, lut=6000)),
        ("small", Budget(latency=60_000, dsp=8, lut=2700)),
    ],
)
def test_the_papers_network_is_predicted_to_meet_each_profiles_targets(profile, budget):
    assert MODEL.network.products == 282_258
    assert not budget.overrun(CnnCosts(MODEL.network)(resolve_plan(MODEL.network, profile)))


def test_the_classifier_has_dsps_enough_on_a_7020_and_on_half_a_7010():
    fast, small = (ClassifierCosts(MODEL)(resolve_plan(MODEL.network, name)) for name in ("fast", "small"))
    assert fast.area.dsp <= 220
    assert small.area.dsp < 40


@settings(max_examples=20)
@given(networks.planned_networks())
def test_a_budget_that_a_random_plan_meets_with_room_to_spare_is_met(case):
    network, drawn = case
    costs = CnnCosts(network)
    latency, _, area = costs(drawn)
    budget = Budget(latency=1.1 * latency, dsp=area.dsp, lut=1.1 * area.lut)
    chosen = choose_plan(costs, budget)
    assert chosen.cost == costs(chosen.plan)
    assert not budget.overrun(chosen.cost)


def test_more_dsps_are_never_slower():
    costs, budgets = CnnCosts(networks.tiny()), (4, 8, 16, 32, 64)
    choices = [choose_plan(costs, Budget(dsp=dsp)) for dsp in budgets]
    assert all(choice.cost.area.dsp <= dsp for choice, dsp in zip(choices, budgets, strict=True))
    latencies = [choice.cost.latency for choice in choices]
    assert latencies == sorted(latencies, reverse=True)
    assert latencies[0] > 2 * latencies[-1]


def test_luts_stand_in_for_nearly_all_dsps_when_the_latency_asks():
    budget = Budget(latency=3100, dsp=8)
    assert not budget.overrun(choose_plan(CnnCosts(MODEL.network), budget).cost)


@pytest.mark.parametrize(
    ("size", "recipe"),
    [
        (28, [("dense", 64, True)]),
        (47, [("conv", 4, 3, 1, True), ("pool", 2, 2)]),
        (12, [("conv", 32, 3, 1, True), ("conv", 16, 3, 2, True)]),
    ],
)
def test_other_networks_get_profiles_of_about_the_same_size(size, recipe):
    network = networks.build(size, recipe, 10)
    costs = [CnnCosts(network)(resolve_plan(network, name)) for name in PROFILES]
    assert costs[0].latency > costs[1].latency >= costs[2].latency
    for cost, profile in zip(costs, PROFILES.values(), strict=True):
        assert cost.area.dsp <= 1.3 * profile.dsp
        assert cost.area.lut <= 1.3 * profile.lut


@pytest.mark.parametrize("latency", [240, 400, 1000])
def test_no_plan_of_a_full_enumeration_is_cheaper(latency):
    network = networks.build(6, [("conv", 4, 2, 1, True)], 2)
    costs, prices, both = CnnCosts(network), [], (False, True)
    convs = product((1, 2), divisors(4), divisors(4), [2], [0], both)
    denses = product([1], divisors(2), divisors(4), [2], [0], [False], both)
    for conv, dense, folded in product(convs, denses, both):
        with suppress(InputError):
            cost = costs(Plan(conv[0], {"conv1": Unroll(*conv), "logits": Unroll(*dense)}, folded))
            prices += [PRICES.of(cost.area)] * (cost.latency <= latency)
    assert PRICES.of(choose_plan(costs, Budget(latency=latency)).cost.area) == pytest.approx(
        min(prices), rel=0.02
    )
