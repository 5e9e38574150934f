"""The retained messages from which Home Assistant makes its entities, and by which it removes them."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import topics
from .broker import Broker
from .state import State


class EntityKind(NamedTuple):
    component: str
    settings: dict[str, Any]


def _sensor(device_class: str, state_class: str, unit: str, digits: int) -> EntityKind:
    settings = {"device_class": device_class, "state_class": state_class, "unit_of_measurement": unit}
    return EntityKind("sensor", settings | {"suggested_display_precision": digits})


_KWH = _sensor("energy", "total_increasing", "kWh", 3)
_WATTS, _VOLTS = _sensor("power", "measurement", "W", 0), _sensor("voltage", "measurement", "V", 1)
_OF_HOUSE = (
    (topics.IMPORTED, _KWH, "Imported"),
    (topics.EXPORTED, _KWH, "Exported"),
    (topics.UNASSIGNED, _KWH, "Unassigned by events"),
    (topics.POWER, _WATTS, "Power"),
    (topics.VOLTAGE, _VOLTS, "Voltage"),
    (topics.ALWAYS_ON_POWER, _WATTS, "Always-on load"),
    (topics.EVENT, EntityKind("event", {"event_types": ["on", "off"]}), "Switching"),
)
_OF_PANELS = ((topics.GENERATED, _KWH, "Generated"), (topics.CONSUMED, _KWH, "Consumed"))
_OF_DEVICE = {
    topics.ENERGY: _KWH,
    topics.POWER: _WATTS,
    topics.RUNNING: EntityKind("binary_sensor", {"device_class": "running"}),
}


def discovery_messages(broker: Broker, state: State) -> dict[str, str]:
    """An empty payload removes an entity, and the message that the broker had retained for it.

    The removals come first, so that a new device can take over the entity id of a forgotten namesake.
    """
    messages = {_config_topic(broker, path, kind): "" for path, kind in _withdrawn(state)}
    messages |= {
        topics.topic(broker, topics.device_path(id_, topics.ENERGY)): "" for id_ in state.retired_ids
    }
    for path, kind, title in _entities(state):
        messages[_config_topic(broker, path, kind)] = _config(broker, path, kind, title)
    return messages


def withdrawn_configs(broker: Broker, state: State) -> dict[str, str]:
    """A message for each entity that `discovery_messages` removes, which would make it again."""
    return {
        _config_topic(broker, path, kind): _config(broker, path, kind, "Removed")
        for path, kind in _withdrawn(state)
    }


def _config(broker: Broker, path: str, kind: EntityKind, title: str) -> str:
    config = {
        "name": title,
        "unique_id": f"{broker.name}-{_object_id(path)}",
        "state_topic": topics.topic(broker, path),
        "device": {"identifiers": [broker.name], "name": broker.name, "model": "nilm-fpga monitor"},
        "origin": {"name": "nilm-fpga"},
    }
    if kind is not _KWH:  # a total stays true while the monitor is off
        config["availability_topic"] = topics.topic(broker, topics.STATUS)
    return json.dumps(config | kind.settings)


def _entities(state: State) -> Iterator[tuple[str, EntityKind, str]]:
    """Each one's path, kind and name. A class or an appliance has one only once it has counted something."""
    yield from _OF_HOUSE
    yield from _OF_PANELS if state.has_panels else ()
    counted = [name for name, kwh in state.totals.disaggregator_kwh.items() if kwh]
    for method, names in (("events", sorted(state.totals.classes)), ("disaggregator", counted)):
        for name in names:
            yield topics.estimate_path(method, name), _KWH, f"{name} ({method})"
    for device in (each for each in state.devices if each.name):
        for quantity, kind in _OF_DEVICE.items():
            yield topics.device_path(device.id, quantity), kind, f"{device.name} {quantity}"


def _withdrawn(state: State) -> Iterator[tuple[str, EntityKind]]:
    for each in sorted(state.never_counted):
        method, _, name = each.partition("/")
        yield topics.estimate_path(topics.level(method), name), _KWH
    for device_id in state.retired_ids:
        for quantity, kind in _OF_DEVICE.items():
            yield topics.device_path(device_id, quantity), kind


def _config_topic(broker: Broker, path: str, kind: EntityKind) -> str:
    return f"{broker.discovery}/{kind.component}/{broker.name}/{_object_id(path)}/config"


def _object_id(path: str) -> str:
    return path.replace("/", "-")
