"""The `wattsplit` command. Each subcommand is the function `command` in the module of its name."""

import gc
import re
import sys
from collections.abc import Container
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from wattsplit_models.errors import InputError

# Their help is here, so that listing them imports none. One that needs numba imports it only
# when it runs, so that its own help is quick too.
COMMANDS = {
    "demo": "Run a broker, the service and its page, on a simulated home with generation.",
    "init": "Listen to a broker, list the meters on it, and write a configuration for `serve`.",
    "train": "Learn a home's appliances from its meter, and their own watts or their kinds.",
    "disaggregate": "Split a file of readings into appliances, as the service would.",
    "judge": "Tell from a file which homes have a car, a heat pump, a water heater or panels.",
    "evaluate": "Score an engine on days that it was not trained on, "
    "and plot truth against estimate.",
    "serve": "Split each meter's readings on an MQTT bus, and publish the results.",
    "fleet": "Serve a NATS cluster's page, API and export, beside its workers.",
    "addon": "Serve as a Home Assistant add-on. The Supervisor runs this.",
    "replay": "Publish a file's readings as a meter would.",
    "import": "Put files of past readings into a served meter's history, and learn from them.",
    "reset": "Make the running service drop a meter's times, "
    "so that it takes older readings again.\n\nThe lifetime kWh counters are kept.",
    "forget": "Delete all that the running service has stored about a meter.",
    "export": "Write every served meter's days to one Parquet or CSV file.",
    "backup": "Write the service's state to one file. The service may go on running.",
    "restore": "Put a backup in place of a stopped service's state, which is kept aside.",
    "assign": "Put models into a NATS cluster. Its workers take them up without a restart.",
    "parse": "Print, as JSON, the reading fields that one message gives, "
    "or null when it gives none.",
    "simulate": "Write a made-up home with eight appliances as a training CSV.",
    "download": "Download the AMPds2 data set. Run it again to resume.",
    "experiment": "Rerun the two papers' experiments on AMPds2, "
    "beside the methods that they compare.",
    "compile": "Compile for this processor now, so that no later command waits for it.",
    "teach": "See what a served meter has learned, and teach it more.",
}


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


def build(asked: Container[str] = COMMANDS) -> typer.Typer:
    """Commands that were not asked for are only listed, which keeps start-up short."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # its tables cut long names short, and give each flag a <bool>
    )
    for name, text in COMMANDS.items():
        command = import_module(f"wattsplit.cli.{name}").command if name in asked else lambda: None
        summary = text.partition("\n")[0]  # or the list cuts it at the line's end
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=text, short_help=summary)
        else:
            app.command(name, help=text, short_help=summary)(command)
    return app


def _fail(cause: str) -> None:
    """A URL may have been typed in any place, and its login is not for a log."""
    sys.exit("wattsplit: " + re.sub(r"(:/+)[^\s/:]*:\S*@", r"\1***@", cause))


def main() -> None:
    words = [word for word in sys.argv[1:] if not word.startswith("-")]
    try:
        build(words[:1])()
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}")
    except MemoryError:
        sys.exit("wattsplit: out of memory: pass fewer days or columns, or allow it more")
    finally:
        gc.freeze()  # or Python walks all of numba's objects several times on its way out
