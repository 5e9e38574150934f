"""REDD labels its laundry circuits `washer_dryer`, and the paper calls them the washer.

A model that tells the two machines apart is therefore scored there on their sum.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...golden.transformer.appliances import PAPER_RULES
from ...golden.transformer.estimate import Estimate
from ...golden.transformer.status import steady
from ..logs.log import Log

WASHER, DRYER = "washer", "tumble_dryer"
_ONLY_A_DRYER = {"redd/3"}  # every run is a 4.7 kW heater under a thermostat, beside a drum's motor


def shares_a_circuit(log: Log) -> bool:
    """Whether its `washer` meters the dryer too."""
    return log.data_set == "redd" and WASHER in log.appliances and DRYER not in log.appliances


def with_dryer_named(log: Log) -> Log:
    if not (shares_a_circuit(log) and log.name in _ONLY_A_DRYER):
        return log
    return replace(log, appliances={DRYER if k == WASHER else k: v for k, v in log.appliances.items()})


def with_dryer_as_washer(estimate: Estimate, names: Sequence[str]) -> Estimate:
    """The washer's row gets both machines. Its status follows the rule that gives the circuit's own."""
    washer, dryer = names.index(WASHER), names.index(DRYER)
    watts, on = estimate.watts.copy(), estimate.on.copy()
    watts[washer] += watts[dryer]
    on[washer] = steady(on[washer] | on[dryer], PAPER_RULES["redd"][WASHER], open_ends=True)
    return Estimate(watts, on, estimate.known)
