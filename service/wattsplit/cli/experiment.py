"""`wattsplit experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar


def command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...", help="AMPds2 files, or the folder that `wattsplit download` filled."
        ),
    ],
    paper: Annotated[
        int | None, typer.Option(min=1, max=2, help="1 is the HMM, 2 the swarm. Else both.")
    ] = None,
    first_day: Annotated[int, typer.Option(min=1, help="The day of the data to start on.")] = 1,
    days: Annotated[
        int | None, typer.Option(min=2, help="Else 10 for paper 1, and 7 for paper 2.")
    ] = None,
) -> None:
    """Rerun the two papers' experiments on AMPds2, beside the methods that they compare."""
    from wattsplit.importing.homes import read_home
    from wattsplit_models.experiments import paper1, paper2

    home = read_home(data, FileOptions(columns={"power_w": "appliances"}))
    for number, run in enumerate((paper1.run, paper2.run), 1):
        if paper in (None, number):
            with progress_bar(f"Paper {number}") as progress:
                tables = run(home, first_day, days, progress)
            for table in tables:
                print(_as_text(*table))


def _as_text(title: str, header: list[str], rows: list[list[str]], note: str) -> str:
    """A Markdown table that also lines up on a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "| " + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) + " |"
        for row in (header, ["-" * width for width in widths], *rows)
    ]
    return "\n\n".join(filter(None, [title, "\n".join(lines), note])) + "\n"
