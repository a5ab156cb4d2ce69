"""`wattsplit download`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.groups import option
from wattsplit.importing.download import choose, fetch, list_files
from wattsplit.outputs.progress import progress_bar

USUAL = ("Electricity_P", "Electricity_I", "Electricity_Q", "Climate_HourlyWeather")
CREDIT = "AMPds2: Makonin, Ellert, Bajić and Popowich, Scientific Data 3, 160037 (2016); CC BY 4.0."


def command(
    folder: Annotated[Path, typer.Argument(help="Where to put the files.")] = Path("ampds2"),
    file: Annotated[
        list[str] | None, option("NAME", f"Repeatable. Else {', '.join(USUAL)}.")
    ] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Only list the files.")] = False,
    server: Annotated[
        str, option("URL", "The Dataverse to ask.")
    ] = "https://dataverse.harvard.edu",
) -> None:
    files = list_files(server)
    if only_list:
        for remote in files:
            print(f"{remote.size / 1e6:8.1f} MB  {remote.name}")
        return
    for remote in choose(files, file or USUAL):
        with progress_bar(remote.name) as progress:
            is_new = fetch(remote, folder, progress)
        print(
            f"{folder / remote.name}: {'downloaded' if is_new else 'already here'}, checksum good"
        )
    print(CREDIT)
