"""`wattsplit init`: listen to a broker, and write a configuration for the meters on it."""

import os
import queue
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

import typer
import yaml
from pydantic import ValidationError

from wattsplit.bus.subscription import Denied, subscribed
from wattsplit.bus.topics import without_overlaps
from wattsplit.cli.groups import option
from wattsplit.cli.init_roles import choose
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit.settings.sources import InputSettings, presets
from wattsplit.sources.rules import substituted
from wattsplit.sources.survey import Device, Survey
from wattsplit.store.atomic import replacing
from wattsplit_models.errors import InputError, first_fault

_WHICH = "a number from the list, or part of a topic. Repeat it for several, which are summed."
_NOTES = {"pv_w": "PV", "battery_w": "battery"}


def command(
    broker: Annotated[
        str,
        typer.Option(metavar="URL", envvar="WATTSPLIT_BROKER__URL", help="mqtt:// or mqtts://."),
    ] = "mqtt://127.0.0.1:1883",
    username: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            envvar="WATTSPLIT_BROKER__USERNAME",
            help="The password is asked for, or is in WATTSPLIT_BROKER__PASSWORD.",
        ),
    ] = None,
    password_file: Annotated[Path | None, option("FILE", "Holds the password.")] = None,
    ca_file: Annotated[Path | None, option("FILE", "The broker's own authority.")] = None,
    seconds: Annotated[float, option("N", "How long to listen.", min=0)] = 35,
    topic: Annotated[
        list[str] | None,
        option("TOPIC", "Listen only on and below this, in place of #. Repeat it for several."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", "--config", metavar="FILE", help="The file to write.")
    ] = Path("wattsplit.yaml"),
    grid: Annotated[list[str] | None, option("DEVICE", f"The grid meter: {_WHICH}")] = None,
    pv: Annotated[list[str] | None, option("DEVICE", "The solar inverter.")] = None,
    wind: Annotated[list[str] | None, option("DEVICE", "The wind turbine.")] = None,
    battery: Annotated[list[str] | None, option("DEVICE", "The battery.")] = None,
    plug: Annotated[
        list[str] | None, option("APPLIANCE=DEVICE", "A smart plug to learn an appliance from.")
    ] = None,
    meter: Annotated[str, option("ID", "The id for this home.")] = "home",
    timezone: Annotated[str | None, option("ZONE", "Else this machine's.")] = None,
    model: Annotated[Path | None, option("FILE", "A trained model.", exists=True)] = None,
    home_assistant: Annotated[
        bool | None, typer.Option(help="Announce the appliances to Home Assistant.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    may_ask = _is_terminal() and not yes
    is_allowed = force or not output.exists()
    if not is_allowed and not (may_ask and typer.confirm(f"Replace {output}?")):
        raise InputError(f"{output} exists: add --force to replace it, or name another with -o")
    if not is_meter_id(meter):
        raise InputError(f"--meter: {ID_RULE}")
    password = os.environ.get("WATTSPLIT_BROKER__PASSWORD")
    if username and may_ask and not (password or password_file):
        password = typer.prompt("Password", hide_input=True)
    files = {"password_file": password_file, "ca_file": ca_file}
    paths = {name: str(path.resolve()) for name, path in files.items() if path}
    try:
        timezone = InputSettings(timezone=timezone or _local_zone()).timezone
        login = {"url": broker, "username": username, "password": password}
        settings = BrokerSettings.model_validate(login | paths)
    except ValidationError as error:
        raise InputError(first_fault(error).cause) from None

    survey = Survey(timezone)
    _listen(settings, survey, seconds, _filters(topic or ["#"]))
    devices = _list(survey)
    roles = {"pv_w": pv, "wind_w": wind, "battery_w": battery}
    meters = choose(devices, meter, grid, roles, plug or [], may_ask)
    if home_assistant is None and may_ask:
        home_assistant = typer.confirm("Show the appliances in Home Assistant?", default=True)

    secret = settings.password.get_secret_value() if settings.password else None
    login = {"url": settings.url, "username": settings.username, "password": secret}
    config = {
        "broker": {name: value for name, value in login.items() if value} | paths,
        "timezone": timezone,
        **({"model": str(model.resolve())} if model else {}),
        "meters": meters,
        **({"homeassistant": {"meters": list(meters)}} if home_assistant else {}),
    }
    _write(output, config, is_private=bool(secret))
    print(f"Wrote {output} for {', '.join(meters)}. Next: wattsplit serve --config {output}")
    if home_assistant is None:
        print("To show the appliances in Home Assistant, see the end of that file.")


def _is_terminal() -> bool:
    return sys.stdin.isatty()


def _local_zone() -> str:
    named = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
    name = named.rpartition("zoneinfo/")[2]
    return name if name in available_timezones() else "UTC"


def _filters(topics: list[str]) -> list[str]:
    filters = [topic if topic.endswith("#") else topic.rstrip("/") + "/#" for topic in topics]
    for topic, wanted in zip(topics, filters, strict=True):
        if not topic or not re.fullmatch(r"((\+|[^+#/]*)/)*#", wanted):
            raise InputError(f"--topic {topic!r}: + stands for one whole level, and # for the rest")
    return without_overlaps(filters)


def _listen(settings: BrokerSettings, survey: Survey, seconds: float, filters: list[str]) -> None:
    sleepers: queue.SimpleQueue[str] = queue.SimpleQueue()

    def hear(topic: str, payload: bytes, retained: bool) -> None:
        survey.hear(topic, payload, time.time(), retained)
        # All that a Victron GX publishes until it is asked for more.
        if topic.endswith("/system/0/Serial"):
            sleepers.put(substituted(presets()["victron"].keepalive, topic) or "")

    try:
        with (
            subscribed(settings, filters, hear) as client,
            suppress(KeyboardInterrupt, queue.Empty),
        ):
            print(
                f"Listening to {settings.url} for {seconds:g} s. Ctrl-C ends it early.", flush=True
            )
            end_s, asked = time.monotonic() + seconds, {""}
            while (left_s := end_s - time.monotonic()) > 0:
                if (keepalive := sleepers.get(timeout=left_s)) not in asked:
                    asked.add(keepalive)
                    client.publish(keepalive)
    except Denied:
        raise InputError(
            f"{settings.url} took the login, but denies reading {' or '.join(filters)}"
            + (", as EMQX does by default" if filters == ["#"] else "")
            + ": give --topic with one that it allows, such as --topic tele --topic zigbee2mqtt"
        ) from None


def _list(survey: Survey) -> list[Device]:
    devices = survey.devices()
    if not devices:
        raise InputError(
            f"no meter among the {survey.topic_count} topics heard: listen longer with --seconds "
            "(Tasmota reports every 300), or write a source by hand as docs/meters.md shows"
        )
    for number, device in enumerate(devices, 1):
        name = "".join(letter if letter.isprintable() else "?" for letter in device.name)
        notes = "  (an old, retained value)" if device.is_retained else ""
        for field in sorted(device.watts.keys() & _NOTES):
            size = "" if device.is_inverter else f" {device.watts[field]:,.0f} W"
            notes += f"  ({_NOTES[field]}{size})"
        if "ts" in device.settings:
            notes += "  (its clock is off, so arrival time is used)"
        preset = device.settings.get("preset", "number" if device.settings else "wattsplit")
        print(f"{number:3}  {preset:14} {device.power_w:7,.0f} W  {name}{notes}")
    return devices


def _write(path: Path, config: dict[str, Any], *, is_private: bool) -> None:
    text = "# For `wattsplit serve --config`. docs/meters.md explains each source's settings.\n"
    text += yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    if "homeassistant" not in config:
        text += "# To show the appliances in Home Assistant, take the # from these two lines:\n"
        text += f"#homeassistant:\n#  meters: [{', '.join(config['meters'])}]\n"
    with replacing(path) as file:
        if is_private:
            os.fchmod(file.fileno(), 0o600)
        file.write(text.encode())
