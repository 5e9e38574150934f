"""What is published under which topic."""

import json
import re

from .broker import Broker
from .state import State
from .summary import Event, Snapshot

ONLINE, OFFLINE = "online", "offline"
STATUS, EVENT = "status", "event"
POWER, VOLTAGE, ALWAYS_ON_POWER = "power", "voltage", "always-on"
IMPORTED, EXPORTED, UNASSIGNED = "energy/imported", "energy/exported", "energy/unassigned"
GENERATED, CONSUMED = "energy/generated", "energy/consumed"  # once a panels' clamp has counted something
ENERGY, RUNNING = "energy", "running"  # with POWER, what each named device has


def level(name: str) -> str:
    """Spells a name so that it is one level of a topic, and fits in an id. No two names get one spelling."""
    return re.sub(
        r"[^A-Za-z0-9-]",
        lambda found: "".join(f"_{byte:02x}" for byte in found[0].encode(errors="replace")),
        name,
    )


def topic(broker: Broker, path: str) -> str:
    return f"{broker.name}/{path}"


def estimate_path(method: str, name: str) -> str:
    """`method` is `events` or `disaggregator`."""
    return f"energy/{method}/{level(name)}"


def device_path(device_id: int, quantity: str) -> str:
    """It holds the id and not the name, so that it outlasts a rename."""
    return f"devices/{device_id}/{quantity}"


def energy_messages(broker: Broker, state: State) -> dict[str, str]:
    totals = state.totals
    kwh = {IMPORTED: totals.imported_kwh, EXPORTED: totals.exported_kwh, UNASSIGNED: totals.unassigned_kwh}
    if state.has_panels:
        kwh |= {GENERATED: totals.generated_kwh, CONSUMED: totals.consumed_kwh}
    for method, energies in (("events", totals.events_kwh), ("disaggregator", totals.disaggregator_kwh)):
        kwh |= {estimate_path(method, name): each for name, each in energies.items()}
    # This leaves out `merged_kwh`. Home Assistant would book that jump as energy used at the merge.
    named = [each.id for each in state.devices if each.name]
    kwh |= {device_path(each, ENERGY): totals.device_kwh.get(each, 0.0) for each in named}
    return {topic(broker, path): f"{each:.9f}" for path, each in kwh.items()}


def snapshot_messages(broker: Broker, snapshot: Snapshot, named_ids: list[int]) -> dict[str, str]:
    house = {VOLTAGE: snapshot.volts, ALWAYS_ON_POWER: snapshot.always_on_watts}
    payloads = {path: f"{value:.1f}" for path, value in house.items() if value is not None}
    for each in named_ids:
        payloads[device_path(each, POWER)] = f"{snapshot.running.get(each, 0.0):.1f}"
        payloads[device_path(each, RUNNING)] = "ON" if each in snapshot.running else "OFF"
    return {topic(broker, path): payload for path, payload in payloads.items()}


def event_message(event: Event) -> str:
    return json.dumps({"event_type": event.event, **event.figures()})
