"""`wattsplit experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.groups import option
from wattsplit.cli.text import print_table
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar


def command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA", help="AMPds2 files, or the folder that `wattsplit download` filled."
        ),
    ],
    paper: Annotated[
        int | None, option("N", "1 is the HMM, 2 the swarm. Else both.", min=1, max=2)
    ] = None,
    first_day: Annotated[int, option("N", "The day of the data to start on.", min=1)] = 1,
    days: Annotated[
        int | None, option("N", "How many to use. Else 10 for paper 1, and 7 for paper 2.", min=2)
    ] = None,
) -> None:
    from wattsplit.importing.homes import read_home
    from wattsplit_models.experiments import paper1, paper2

    home = read_home(data, FileOptions(columns={"power_w": "appliances"}))
    for number, run in enumerate((paper1.run, paper2.run), 1):
        if paper in (None, number):
            with progress_bar(f"Paper {number}") as progress:
                tables = run(home, first_day, days, progress)
            for title, header, rows, note in tables:
                print(f"{title}\n")
                print_table([header, *rows], markdown=True)
                print(f"\n{note}\n" if note else "")
