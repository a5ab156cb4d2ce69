"""`wattsplit teach`: what the page's Appliances card does, through the running service's API."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

import typer

from wattsplit.cli import teach_text
from wattsplit.cli.groups import Command, option, option_group
from wattsplit.cli.served import ConfigFile, TokenFile, Url, Yes, confirm, find_service, only_meter
from wattsplit.web.client import Client

command = typer.Typer(no_args_is_help=True)

Appliance = Annotated[str, typer.Argument(help="Its id or its name.", show_default=False)]
AnyAppliance = Annotated[str, typer.Argument(help="A new name, or a known one.")]
Time = Annotated[str, typer.Argument(help="HH:MM or ISO 8601 in the meter's zone, or Unix time.")]


@dataclass(frozen=True)
class Served:
    client: Client
    meter: str
    as_json: bool

    def show(self, action: str = "", **body: Any) -> None:
        path = f"meters/{quote(self.meter, safe='')}/learning"
        state = self.client.ask(f"{path}/{action}", body) if action else self.client.ask(path)
        print(json.dumps(state, indent=2) if self.as_json else teach_text.describe(state))


def _served(
    meter: Annotated[str | None, option("ID", "Needed if several keep history.")] = None,
    url: Url = None,
    config: ConfigFile = None,
    token_file: TokenFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
) -> Served:
    client = find_service(url, config, token_file)
    return Served(client, meter or only_meter(client), as_json)


def _subcommand(function: Command) -> Callable[..., Any]:
    return command.command(short_help=function.__doc__)(option_group("served", _served)(function))


@_subcommand
def status(served: Served) -> None:
    """Show the phase, the appliances, and the list of what was taught."""
    served.show()


@_subcommand
def kinds(
    served: Served,
    kinds: Annotated[list[str], typer.Argument(help="Such as dishwasher,kettle=2800.")],
) -> None:
    """List appliances that the home has, from the catalogue. One listed again is a second one."""
    served.show("kinds", kinds="; ".join(kinds))


@_subcommand
def name(
    served: Served,
    appliance: Appliance,
    label: Annotated[str, typer.Argument(help="Its new name.")],
) -> None:
    """Name or rename an appliance. Its id and its counter stay."""
    served.show("name", appliance=appliance, label=label)


@_subcommand
def merge(served: Served, appliance: Appliance, into: Appliance) -> None:
    """Count an appliance as a part of another."""
    served.show("merge", appliance=appliance, into=into)


@_subcommand
def dismiss(served: Served, appliance: Appliance) -> None:
    """Leave a load in `other`."""
    served.show("dismiss", appliance=appliance)


@_subcommand
def restore(served: Served, appliance: Appliance) -> None:
    """Undo a dismissal or a merge."""
    served.show("restore", appliance=appliance)


@_subcommand
def mark(
    served: Served,
    appliance: AnyAppliance,
    start: Time,
    stop: Time,
    off: Annotated[bool, typer.Option("--off", help="It did not run then.")] = False,
) -> None:
    """Say that an appliance ran once between two times."""
    served.show("mark", appliance=appliance, start=start, stop=stop, off=off)


@_subcommand
def unmark(served: Served, appliance: Appliance) -> None:
    """Undo all of an appliance's marks and watched switches."""
    served.show("unmark", appliance=appliance)


@_subcommand
def on(
    served: Served,
    appliance: AnyAppliance,
    replace: Annotated[bool, typer.Option("--replace", help="Drop a watch that is open.")] = False,
) -> None:
    """Say that you are switching an appliance on now. Leave it on for 2 minutes or more."""
    served.show("on", appliance=appliance, replace=replace)


@_subcommand
def off(
    served: Served,
    cancel: Annotated[bool, typer.Option("--cancel", help="Learn nothing from it.")] = False,
) -> None:
    """Say that you are switching it off now."""
    served.show("off", cancel=cancel)


@_subcommand
def lend(
    served: Served,
    appliance: AnyAppliance,
    topic: Annotated[str, typer.Argument(help="The plug's MQTT topic.")],
    preset: Annotated[str | None, option("NAME", "If its messages are not recognised.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A source's setting, such as unit=kW."),
    ] = None,
) -> None:
    """Measure an appliance with a smart plug, and learn it, until you take it back."""
    plug = {key: value for key, _, value in (each.partition("=") for each in settings or [])}
    served.show("lend", appliance=appliance, plug=plug | {"topic": topic, "preset": preset})


@_subcommand
def take_back(served: Served, appliance: Appliance) -> None:
    """Stop listening to an appliance's plug. What it measured is kept."""
    served.show("take-back", appliance=appliance)


@_subcommand
def review(served: Served) -> None:
    """Search and retrain now, if there is cause to."""
    served.show("review")


@_subcommand
def undo(
    served: Served,
    lesson: Annotated[
        int | None, typer.Argument(help="Its number in `status`. The latest, by default.")
    ] = None,
) -> None:
    """Take a lesson off the list, and unlearn it."""
    served.show("undo", lesson=lesson)


@_subcommand
def rollback(
    served: Served, version: Annotated[int | None, typer.Argument(hidden=True)] = None
) -> None:
    """Undo the latest lesson."""
    served.show("rollback", version=version)


@_subcommand
def fresh_start(served: Served, yes: Yes = False) -> None:
    """For a new home: forget all lessons and all that was learned. History and counters stay."""
    confirm(yes, f"Forget all that {served.meter} was taught and has learned?", "start afresh")
    served.show("fresh-start")
