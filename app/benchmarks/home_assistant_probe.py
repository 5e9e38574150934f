"""Runs Home Assistant with nothing but its MQTT integration, on the loopback interface.

This is a script for Home Assistant's own Python, which takes a folder and the broker's and its own port. It
answers each line on standard input with a line of JSON: the entities by unique id, and the complaints logged.
"""

# pyright: reportMissingImports=false

import asyncio
import json
import logging
import sys
from logging.handlers import BufferingHandler
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.auth import auth_manager_from_config
from homeassistant.helpers import entity_registry
from homeassistant.setup import async_setup_component

_LOOPBACK = "127.0.0.1"


async def main(folder: str, broker_port: str, http_port: str) -> None:
    logged = BufferingHandler(sys.maxsize)
    logged.setLevel(logging.WARNING)
    logging.getLogger("homeassistant").addHandler(logged)

    Path(folder, "configuration.yaml").touch()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth_manager_from_config(hass, [], [])
    # MQTT depends on the web server, which would otherwise listen on every interface.
    web = {"http": {"server_host": [_LOOPBACK], "server_port": int(http_port)}}
    if not await async_setup_component(hass, "http", web):
        sys.exit("the web server did not start")
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="MQTT",
        data={"broker": _LOOPBACK, "port": int(broker_port)},
        options={},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys={},
        subentries_data=[],
    )
    if stored := hass.config_entries.async_entries("mqtt"):  # this is a restart
        await hass.config_entries.async_setup(stored[0].entry_id)
    else:
        await hass.config_entries.async_add(entry)
    await hass.async_start()
    logged.flush()  # what it says of its own start is not about the monitor

    while await asyncio.to_thread(sys.stdin.readline):
        entities = {
            each.unique_id: {
                "entity_id": each.entity_id,
                "name": each.original_name,
                "state": state.state if (state := hass.states.get(each.entity_id)) else None,
            }
            for each in entity_registry.async_get(hass).entities.values()
        }
        # Its client only says that the broker has gone, which is part of the trial.
        complaints = [each.getMessage() for each in logged.buffer if not each.name.endswith("mqtt.client")]
        print(json.dumps({"entities": entities, "complaints": complaints}), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
