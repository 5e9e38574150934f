"""The limits and thresholds for the appliances that some logs meter."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...golden.errors import InputError
from ...golden.transformer.appliances import RULES, Appliance
from ...golden.transformer.formats import ANSWER
from ...golden.transformer.model import check_names
from ...golden.transformer.shape import MAX_APPLIANCES
from ...golden.transformer.status import steady
from ..logs.log import Log
from ..logs.names import appliance_key

_LEAST_STEP = 10  # watts above standby that count as running
_THRESHOLD_SHARE = 0.1  # of the way from standby to the usual peak

logger = logging.getLogger(__name__)


def metered(logs: Sequence[Log], wanted: Sequence[str] = ()) -> list[str]:
    """The `wanted` appliances under the names that `logs` give them, or else all, the usual six first."""
    found = dict.fromkeys(name for log in logs for name in log.appliances)
    names = [*dict.fromkeys(map(appliance_key, wanted))] or [
        *dict.fromkeys(n for n in (*RULES, *found) if n in found)
    ]
    if not found:
        raise InputError("no appliance is metered; a log needs a column for each, beside the mains")
    if missing := [name for name in names if name not in found]:
        raise InputError(f"no house meters {', '.join(missing)}; they meter {', '.join(found)}")
    if len(names) > MAX_APPLIANCES:
        raise InputError(f"a model has at most {MAX_APPLIANCES} appliances; choose some with --appliance")
    check_names(names)
    return names


def learnable(logs: Sequence[Log], wanted: Sequence[str] = ()) -> list[Appliance]:
    """One that never runs is refused if it is `wanted`, and else left out."""
    rules = []
    for name in metered(logs, wanted):
        try:
            rule = rule_for(name, logs)
            metering = (log.appliances[name] for log in logs if name in log.appliances)
            if not any(steady(watts >= rule.threshold, rule).any() for watts in metering):
                raise InputError(
                    f"{name} never draws {rule.threshold} W for {rule.min_on_s} s, as a run must"
                )
            rules.append(rule)
        except InputError as error:
            if wanted:
                raise
            logger.warning("%s, so it is left out", error)
    if not rules:
        raise InputError("none of the metered appliances ever runs")
    return rules


def rule_for(name: str, logs: Sequence[Log]) -> Appliance:
    """The usual six have theirs, with the limit raised to suit a user's own. Others get one by size."""
    own = [log.appliances[name] for log in logs if name in log.appliances and not log.data_set]
    watts = np.concatenate([np.empty(0), *(each[~np.isnan(each)] for each in own)])
    standby = float(np.percentile(watts, 1)) if len(watts) else 0
    running = watts[watts >= standby + _LEAST_STEP]
    peak = min(int(np.percentile(running, 99)) + 1, ANSWER.max) if len(running) else 0
    if name in RULES:
        return replace(RULES[name], limit=max(RULES[name].limit, peak))
    if not peak:
        raise InputError(f"{name} never draws {_LEAST_STEP} W more than its standby")
    threshold = max(standby, 0) + max(_LEAST_STEP, _THRESHOLD_SHARE * (peak - standby))
    return Appliance(name, peak, min(int(threshold), peak), min_on_s=12, min_off_s=12)
