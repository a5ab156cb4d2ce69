"""`wattsplit init`: listen to a broker, and write a configuration for the meters on it."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit_models.errors import InputError, first_fault

if TYPE_CHECKING:
    from wattsplit.settings.broker import BrokerSettings
    from wattsplit.sources.proposal import Meters
    from wattsplit.sources.survey import Device, Survey

_WHICH = "a number from the list, or part of a topic. Repeat it for several, which are summed."
_ROLES = {"pv_w": "solar PV", "wind_w": "a wind turbine", "battery_w": "a battery"}


def _devices_option(help_text: str) -> Any:
    return typer.Option(metavar="DEVICE", help=help_text)


def command(
    broker: Annotated[
        str,
        typer.Option(metavar="URL", envvar="WATTSPLIT_BROKER__URL", help="mqtt:// or mqtts://."),
    ] = "mqtt://127.0.0.1:1883",
    username: Annotated[
        str | None,
        typer.Option(
            envvar="WATTSPLIT_BROKER__USERNAME",
            help="The password is asked for, or is in WATTSPLIT_BROKER__PASSWORD.",
        ),
    ] = None,
    password_file: Annotated[Path | None, typer.Option(help="A file with the password.")] = None,
    ca_file: Annotated[Path | None, typer.Option(help="The broker's own authority.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to listen.")] = 35,
    output: Annotated[
        Path, typer.Option("--output", "-o", "--config", help="The file to write.")
    ] = Path("wattsplit.yaml"),
    grid: Annotated[list[str] | None, _devices_option(f"The grid meter: {_WHICH}")] = None,
    pv: Annotated[list[str] | None, _devices_option("The solar inverter.")] = None,
    wind: Annotated[list[str] | None, _devices_option("The wind turbine.")] = None,
    battery: Annotated[list[str] | None, _devices_option("The battery.")] = None,
    meter: Annotated[str, typer.Option(help="The id for this home.")] = "home",
    timezone: Annotated[str | None, typer.Option(help="By default this machine's.")] = None,
    model: Annotated[Path | None, typer.Option(exists=True, help="A trained model.")] = None,
    home_assistant: Annotated[
        bool | None, typer.Option(help="Announce the appliances to Home Assistant.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Listen to a broker, list the meters on it, and write a configuration for `serve`."""
    from pydantic import ValidationError

    from wattsplit.settings.broker import BrokerSettings
    from wattsplit.settings.fields import ID_RULE, is_meter_id
    from wattsplit.settings.sources import InputSettings
    from wattsplit.sources.survey import Survey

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
    _listen(settings, survey, seconds)
    devices = _list(survey)
    roles = {"pv_w": pv, "wind_w": wind, "battery_w": battery}
    meters = _choose(devices, meter, grid, roles, may_ask)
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
    from zoneinfo import available_timezones

    named = os.environ.get("TZ", "").lstrip(":") or str(Path("/etc/localtime").resolve())
    name = named.rpartition("zoneinfo/")[2]
    return name if name in available_timezones() else "UTC"


def _listen(settings: "BrokerSettings", survey: "Survey", seconds: float) -> None:
    from wattsplit.bus.subscription import subscribed

    def hear(topic: str, payload: bytes, retained: bool) -> None:
        survey.hear(topic, payload, time.time(), retained)

    with subscribed(settings, ["#"], hear), suppress(KeyboardInterrupt):
        print(f"Listening to {settings.url} for {seconds:g} s. Ctrl-C ends it early.", flush=True)
        time.sleep(seconds)


def _list(survey: "Survey") -> list["Device"]:
    devices = survey.devices()
    if not devices:
        raise InputError(
            f"no meter among the {survey.topic_count} topics heard: listen longer with --seconds "
            "(Tasmota reports every 300), or write a source by hand as docs/meters.md shows"
        )
    for number, device in enumerate(devices, 1):
        name = "".join(letter if letter.isprintable() else "?" for letter in device.name)
        notes = "  (an old, retained value)" if device.is_retained else ""
        if "ts" in device.settings:
            notes += "  (its clock is off, so arrival time is used)"
        preset = device.settings.get("preset", "wattsplit")
        print(f"{number:3}  {preset:14} {device.power_w:7,.0f} W  {name}{notes}")
    return devices


def _choose(
    devices: list["Device"],
    meter: str,
    grid: list[str] | None,
    roles: dict[str, list[str] | None],
    may_ask: bool,
) -> "Meters":
    from wattsplit.sources import proposal

    def ask(question: str, default: str) -> list["Device"]:
        while True:
            try:
                answer = typer.prompt(question, default, show_default=bool(default))
                return proposal.pick(devices, [answer])
            except InputError as error:
                print(error)

    others = {field: proposal.pick(devices, choices or []) for field, choices in roles.items()}
    taken = [device for each in others.values() for device in each]
    likely = proposal.candidates([device for device in devices if device not in taken] or devices)
    mains = proposal.pick(devices, grid or [])
    while not mains and may_ask and len(devices) > 1:
        question = "Which is the grid meter? For phases, give several, such as 1,2,3"
        mains = ask(question, str(devices.index(likely[0]) + 1))
    if not mains and len(likely) > 1:
        if taken:
            raise InputError("several devices may be the grid meter: name it with --grid")
        print("Each device becomes a meter of its own. --grid and --pv make one home of them.")
        return proposal.each_alone(likely)
    mains = mains or likely
    for field, role in _ROLES.items():
        is_one_left = len(devices) > len(mains) + sum(map(len, others.values()))
        if may_ask and is_one_left and not grid and not others[field]:
            others[field] = ask(f"Which measures {role}? Enter for none", "")
    for device in others["battery_w"]:
        question = f"The battery reads {device.power_w:,.0f} W. Is positive discharging?"
        if not may_ask:
            print("The battery is taken as positive when discharging. If not, add `invert: true`.")
        elif not typer.confirm(question, default=True):
            device.settings["invert"] = True
    return proposal.one_home(meter, mains, others)


def _write(path: Path, config: dict[str, Any], *, is_private: bool) -> None:
    import yaml

    from wattsplit.store.atomic import replacing

    text = "# For `wattsplit serve --config`. docs/meters.md explains each source's settings.\n"
    text += yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    if "homeassistant" not in config:
        text += "# To show the appliances in Home Assistant, take the # from these two lines:\n"
        text += f"#homeassistant:\n#  meters: [{', '.join(config['meters'])}]\n"
    with replacing(path) as file:
        if is_private:
            os.fchmod(file.fileno(), 0o600)
        file.write(text.encode())
