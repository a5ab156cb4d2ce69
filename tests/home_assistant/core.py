"""Runs Home Assistant Core for a test, under its own Python: core.py FOLDER MQTT_PORT PREFIX.

A blueprint `alerts.yaml` in FOLDER is put to use.
Each line on stdin is a list of energy sensors for the dashboard. The answer is what it now knows.
"""

import asyncio
import json
import socket
import sys
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, core_config, loader
from homeassistant.components.energy import data, validate
from homeassistant.components.recorder.tasks import StatisticsTask
from homeassistant.helpers import device_registry, entity_registry, recorder
from homeassistant.setup import async_setup_component
from homeassistant.util import dt


async def start(folder, port, prefix):
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    recorder.async_initialize_recorder(hass)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        http = {"server_host": ["127.0.0.1"], "server_port": spare.getsockname()[1]}
    config = {"http": http, "recorder": {"commit_interval": 0}}
    for name in ("homeassistant", "http", "recorder", "sensor", "energy", "mqtt"):
        assert await async_setup_component(hass, name, config), name
    if not hass.config_entries.async_entries("mqtt"):
        entry = config_entries.ConfigEntry(
            domain="mqtt",
            title="broker",
            data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
            options={"discovery_prefix": prefix},
            source="user",
            version=2,
            minor_version=1,
            unique_id=None,
            discovery_keys={},
            subentries_data=None,
        )
        await hass.config_entries.async_add(entry)
    if Path(folder, "blueprints").exists():
        inputs = {"meters": ["event.home_alert"], "phones": ["notify.phone"]}
        config = {"automation": [{"use_blueprint": {"path": "alerts.yaml", "input": inputs}}]}
        assert await async_setup_component(hass, "automation", config)
    return hass


async def main(folder, port, prefix):
    hass, changes = await start(folder, int(port), prefix), []

    @core.callback
    def note(event):
        state = event.data["new_state"]
        changes.append([event.data["entity_id"], state and state.state])

    hass.bus.async_listen("state_changed", note)
    await hass.async_start()
    while line := await asyncio.to_thread(sys.stdin.readline):
        issues = None
        if sensors := json.loads(line):
            devices = [
                {"stat_consumption": each, "stat_rate": each.replace("_energy", "_power")}
                for each in sensors
            ]
            await (await data.async_get_manager(hass)).async_update({"device_consumption": devices})
            instance = recorder.get_instance(hass)
            now = dt.utcnow()
            period = now.replace(minute=now.minute // 5 * 5, second=0, microsecond=0)
            instance.queue_task(StatisticsTask(period, False))
            await instance.async_block_till_done()
            issues = (await validate.async_validate(hass)).as_dict()["device_consumption"]
        answer = {
            "states": {each.entity_id: each.state for each in hass.states.async_all()},
            "entities": sorted(entity_registry.async_get(hass).entities),
            "devices": sorted(each.name for each in device_registry.async_get(hass).devices),
            "changes": changes,
            "issues": issues,
        }
        print(json.dumps(answer, default=list), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
