"""`wattsplit import`: what the page's card for past readings does, through the service's API."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from wattsplit.cli.data import (
    Appliances,
    Data,
    counted,
    file_options,
    open_files,
    telling,
    with_appliances,
)
from wattsplit.cli.groups import option
from wattsplit.cli.served import client_options, only_meter
from wattsplit.cli.text import print_wrapped
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit.web.client import Client
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    from wattsplit.importing.blocks import Excerpt
    from wattsplit.importing.long_table import LongTable

POLL_S = 0.25

State = dict[str, Any]


@file_options
@client_options
def command(
    data: Data,
    options: FileOptions,
    client: Client,
    meter: Annotated[
        str | None,
        option("ID", "Needed unless the rows name their meters, or just one keeps history."),
    ] = None,
    appliances: Appliances = None,
    is_replacing: Annotated[
        bool, typer.Option("--replace", help="First take out all that earlier imports put in.")
    ] = False,
    is_check: Annotated[
        bool, typer.Option("--check", help="Say what the files hold, and store nothing.")
    ] = False,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.long_table import LongTable, is_long
    from wattsplit.importing.own_files import own_files

    paths, options = data_files(data), with_appliances(options, appliances)
    if pipes := [path for path in paths if not path.is_file()]:
        raise InputError(f"{pipes[0]}: is no file: save it first")
    put = partial(_put, client, is_check=is_check, is_replacing=is_replacing)
    opened: LongTable | list[Excerpt] = []
    if is_long(paths, options):
        opened = open_files(paths, options, meter, keeps_one=True, may_rename=True)
    if isinstance(opened, LongTable):
        client.ask("import")  # a service that is not there is no fault of each meter
        return _put_each(opened, put)
    is_picked = bool(opened and opened[0].meter)
    with own_files(opened, options) if is_picked else nullcontext((paths, options)) as sent:
        put(meter or only_meter(client), *sent)


def _put_each(table: "LongTable", put: Callable[[str, list[Path], FileOptions], None]) -> None:
    """In turn, since the service takes one import at a time."""
    from wattsplit.importing.own_files import own_files
    from wattsplit.library.meters import Tally, meter_data

    tally = Tally(table)
    for meter in table.ids:
        with tally.trying(meter):
            if not is_meter_id(meter):
                raise InputError(ID_RULE)
            data = meter_data(table.take([meter]), meter)
            with own_files(data.tables, data.options) as (paths, options):
                print(f"\n{meter}:", flush=True)
                put(meter, paths, options)
    with telling(tally):
        print(f"Done for {counted(tally.done)}")


def _put(
    client: Client,
    meter: str,
    paths: list[Path],
    options: FileOptions,
    *,
    is_check: bool,
    is_replacing: bool,
) -> None:
    files = [{"name": path.name, "size": path.stat().st_size} for path in paths]
    state = client.ask("import/begin", {"meter": meter, "files": files})
    about = {"id": state["id"]}
    try:
        _send(client, state, paths)
        state = _step(client, "read", about | {"options": asdict(options)}, "Reading and splitting")
        _tell_contents(state)
        if not is_check:
            _tell_stored(_step(client, "store", about | {"replace": is_replacing}, "Storing"))
    finally:
        with suppress(InputError):  # what is being stored goes on
            client.ask("import/cancel", about)


def _send(client: Client, state: State, paths: list[Path]) -> None:
    total, sent = sum(path.stat().st_size for path in paths), 0
    with progress_bar("Sending") as progress:
        for number, path in enumerate(paths):
            with path.open("rb") as file:
                while part := file.read(state["part_bytes"]):
                    offset = file.tell() - len(part)
                    client.ask(f"import/part/{state['id']}/{number}/{offset}", part)
                    progress((sent := sent + len(part)) / total)


def _step(client: Client, action: str, body: State, label: str) -> State:
    state = client.ask(f"import/{action}", body)
    with progress_bar(label) as progress:
        while state["state"] in ("reading", "storing") and state["id"] == body["id"]:
            progress(state["progress"])
            time.sleep(POLL_S)
            state = client.ask("import")
    if state.get("id") != body["id"]:
        raise InputError("the import was cancelled, or the service restarted: run it again")
    if refusal := state["contents"]["refusal"]:
        raise InputError(refusal)
    return state


def _tell_contents(state: State) -> None:
    contents, zone = state["contents"], ZoneInfo(state["time_zone"])
    for note in contents["notes"]:
        print(note, file=sys.stderr)
    start, stop = (datetime.fromtimestamp(contents[end], zone) for end in ("start", "stop"))
    print(
        f"Read {contents['minutes']:,} minutes, {start:%Y-%m-%d %H:%M} to {stop:%Y-%m-%d %H:%M} "
        f"{zone}, with a load of {contents['load_kwh'] * 1440 / contents['minutes']:,.1f} kWh a day"
    )
    for role in ("meter", "appliances"):
        taken = contents[role].items()
        print_wrapped(f"Took {role}", [a if a == b else f"{a} ({b})" for a, b in taken])
    print_wrapped("Left", [f"{header} ({why})" for header, why in contents["left"].items()])


def _tell_stored(state: State) -> None:
    stored = state["stored"]
    if stored["dropped"]:
        print(f"Took out {stored['dropped']:,} minutes of earlier imports")
    print(
        f"Added {stored['added']:,} minutes to {state['meter']}, and filled {stored['filled']:,} "
        f"from hourly means; it had the other {stored['kept']:,} already"
    )
    for line in stored["learning"]:
        print(line[0].upper() + line[1:])
