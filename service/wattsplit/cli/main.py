"""The `wattsplit` command. Each subcommand is the function `command` in the module of its name."""

import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from wattsplit_models.errors import InputError

COMMANDS = (
    "demo",
    "init",
    "train",
    "disaggregate",
    "evaluate",
    "serve",
    "replay",
    "reset",
    "assign",
    "parse",
    "teach",
    "simulate",
    "download",
    "experiment",
    "compile",
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(version("wattsplit"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Split a home's power into appliances."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for name in names:
        command = import_module(f"wattsplit.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # Importing only the command that was asked for keeps start-up short.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build(asked or COMMANDS)()
    except InputError as error:
        sys.exit(f"wattsplit: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"wattsplit: {place}{error.strerror or error}")
