"""From a tick to signatures: of the whole house, and of each load that has switched."""

from collections.abc import Sequence
from typing import NamedTuple

from ...golden.packets import Result
from ..devices.phases import consumed, load_steps, whole
from ..devices.signature import Signature
from .lanes import clamp_steps, lane_volts, lane_watts, signature_of
from .ticks import Tick


class SwitchedLoad(NamedTuple):
    phases: tuple[int, ...]
    watts: float  # negative for an off
    signature: Signature
    packet: Result  # whose class and mean period are this load's
    steps: Sequence[Signature] = ()  # every phase's part of the whole step, on a polyphase core


def clamp_signatures(tick: Tick) -> list[Signature]:
    """In a polyphase core's window without an event."""
    return [signature_of(each, lane_watts(each)) for each in tick.lanes[1:]]


def house_signature(tick: Tick) -> Signature:
    """Of the consumption in a window without an event. Each phase counts on its own voltage."""
    if tick.supply:
        return whole(consumed(clamp_signatures(tick), tick.supply))
    return signature_of(tick.result, tick.watts)


def switched_loads(ticks: Sequence[Tick], least_watts: float) -> list[SwitchedLoad]:
    """Of the event in the last tick, the largest first."""
    tick, supply = ticks[-1], ticks[-1].supply
    watts = tick.house.watts(tick.house.step)
    if not supply:
        return [SwitchedLoad((1,), watts, signature_of(tick.result, watts), tick.result)]
    before = _before(ticks)
    steps = consumed(clamp_steps(tick.switched, before), supply)
    levels = [Signature.of_resistor(max(lane_volts(each), 1), lane_watts(each)) for each in before[1:]]
    loads = load_steps(steps, levels and consumed(levels, supply), supply, min(least_watts, abs(watts)))

    def packet(phases: tuple[int, ...]) -> Result:
        """Lane 0 has a lone load's whole current and no cloud, but another phase's voltage."""
        sharers = {each: sum(each in load.phases for load in loads) for each in phases}
        lanes = sorted(phases, key=lambda each: (sharers[each], -steps[each - 1].size))
        is_whole = len(loads) == 1 and (len(lanes) > 1 or lanes[0] in supply.solar)
        return next(
            filter(None, (tick.switched[lane] for lane in ([0, *lanes] if is_whole else [*lanes, 0])))
        )

    return [SwitchedLoad(phases, step.watts, step, packet(phases), steps) for phases, step in loads]


def _before(ticks: Sequence[Tick]) -> Sequence[Result]:
    """The lanes of the step's reference window, or of the nearest one that was heard; else none."""
    last, onset = ticks[-1], ticks[-1].house.onset
    earlier = [each for each in ticks if each.result.house and each.supply == last.supply]
    earlier = [each for each in earlier if last.windows_since(each) > onset]
    references = [each for each in earlier if last.windows_since(each) > onset + 1 or each.house.onset]
    return next((each.lanes for each in (*earlier[-1:], *references)[::-1]), ())
