"""What is published where, and how Home Assistant discovers it."""

import json
import re
from collections.abc import Iterator

from .broker import Broker
from .summary import Event
from .totals import Totals

ONLINE, OFFLINE = "online", "offline"
STATUS, POWER, EVENT = "status", "power", "event"
_ENERGY = {
    "device_class": "energy",
    "state_class": "total_increasing",
    "unit_of_measurement": "kWh",
    "suggested_display_precision": 3,
}
_WATTS = {"device_class": "power", "state_class": "measurement", "unit_of_measurement": "W"}


def level(name: str) -> str:
    """A name as one level of a topic, and part of an id. Different names never give the same."""
    return re.sub(
        r"[^A-Za-z0-9-]",
        lambda found: "".join(f"_{byte:02x}" for byte in found[0].encode(errors="replace")),
        name,
    )


def topic(broker: Broker, path: str) -> str:
    return f"{broker.name}/{path}"


def energy_messages(broker: Broker, totals: Totals) -> dict[str, str]:
    return {topic(broker, path): f"{kwh:.9f}" for path, _, kwh in _energies(totals)}


def discovery_messages(broker: Broker, totals: Totals) -> dict[str, str]:
    entities = [
        *(("sensor", path, title, _ENERGY) for path, title, _ in _energies(totals)),
        ("sensor", POWER, "Power", _WATTS),
        ("event", EVENT, "Switching", {"event_types": ["on", "off"]}),
    ]
    messages = {}
    for component, path, title, kind in entities:
        key = path.replace("/", "-")
        config = {
            "name": title,
            "unique_id": f"{broker.name}-{key}",
            "state_topic": topic(broker, path),
            "device": {"identifiers": [broker.name], "name": broker.name, "model": "nilm-fpga monitor"},
            "origin": {"name": "nilm-fpga"},
        }
        if kind is not _ENERGY:  # a total stays true while the monitor is off
            config["availability_topic"] = topic(broker, STATUS)
        messages[f"{broker.discovery}/{component}/{broker.name}/{key}/config"] = json.dumps(config | kind)
    return messages


def event_message(event: Event) -> str:
    return json.dumps({"event_type": event.event, **event.figures()})


def _energies(totals: Totals) -> Iterator[tuple[str, str, float]]:
    yield "energy/imported", "Imported", totals.imported_kwh
    yield "energy/exported", "Exported", totals.exported_kwh
    yield "energy/unassigned", "Unassigned by events", totals.unassigned_kwh
    for method, energies in (("events", totals.events_kwh), ("disaggregator", totals.disaggregator_kwh)):
        for name, kwh in energies.items():
            yield f"energy/{method}/{level(name)}", f"{name} ({method})", kwh
