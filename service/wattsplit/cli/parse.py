"""`wattsplit parse`: how a message is read."""

import json
import os
import sys
import time
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from wattsplit.cli.groups import option
from wattsplit.settings.sources import InputSettings, SourceSettings
from wattsplit.sources.explain import explain
from wattsplit.sources.limits import Rejected
from wattsplit.sources.router import Router
from wattsplit_models.errors import InputError, first_fault
from wattsplit_models.minutes import REGISTERS

NATIVE = "wattsplit"


def command(
    topic: Annotated[str, option("TEXT", "The message's topic.")],
    payload: Annotated[str, option("TEXT", "The message's text.")],
    preset: Annotated[
        str | None,
        option(
            "NAME",
            "\b\n"  # keeps these lines as they are, or a name would break at its hyphen
            "tasmota, shelly, shelly-gen1, zigbee2mqtt, esphome,\n"
            "dsmr-reader, emonhub, glow, amsreader, victron, evcc,\n"
            "opendtu, iotawatt or ha-statestream. Leave it out for\n"
            "wattsplit's own readings, or a mapping of --set alone.",
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A source setting, such as channel=1, unit=kW or power_w=SML.Power. "
            "Commas separate several values.",
        ),
    ] = None,
) -> None:
    try:
        fields = _read(preset, _settings(overrides or []), topic, os.fsencode(payload))
    except Rejected as error:
        fields = {}
        print(f"refused ({error.reason}): {error}", file=sys.stderr, flush=True)
    for name in REGISTERS:  # beside the reading, and no part of it
        if name in fields:
            print(f"{name}: {fields.pop(name)}", file=sys.stderr, flush=True)
    whole = {name: int(value) for name, value in fields.items() if value.is_integer()}
    print(json.dumps(fields | whole or None))


def _settings(overrides: list[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {override!r}")
        if "," in value:
            items = value[1:-1] if value.startswith("[") and value.endswith("]") else value
            value = [item.strip() for item in items.split(",")]  # type: ignore[assignment]
        settings[key.strip().lower().replace("-", "_")] = value
    return settings


def _read(
    preset: str | None, settings: dict[str, Any], topic: str, payload: bytes
) -> dict[str, float]:
    try:
        if preset is None and topic.startswith(f"{NATIVE}/"):
            now_s = time.time()
            for sample in Router({}, InputSettings(**settings)).parse(topic, payload, now_s):
                return ({} if sample.ts == now_s else {"ts": sample.ts}) | sample.values
            return {}
        source = SourceSettings.model_validate({"preset": preset, "topic": topic} | settings)
    except ValidationError as error:
        fault = first_fault(error)
        if fault.kind == "extra_forbidden":
            names = ", ".join(sorted(SourceSettings.model_fields))
            fault = fault._replace(cause=f"not a setting: choose from {names}")
        raise InputError(str(fault)) from None
    return explain(source, topic, payload, is_own_topic="topic" in settings)
