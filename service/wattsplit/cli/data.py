"""The argument and the options of every command that reads data files."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli.groups import option, option_group
from wattsplit.importing.names import split_names
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    from wattsplit.importing.blocks import Excerpt
    from wattsplit.importing.long_table import LongTable
    from wattsplit.library.meters import Tally

Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA",
        help="CSV (plain or gzip) or Parquet files, or a folder of them.",
        show_default=False,
    ),
]

Meter = Annotated[str | None, option("ID", "Only this meter, of a table with a meter_id column.")]
Appliances = Annotated[
    str | None, option("COLUMN,...", "The appliances' columns. Else all that can be one.")
]
Table = Annotated[
    Path,
    typer.Option(
        "--output", "-o", metavar="OUT.csv", help="Or .csv.gz, .parquet, or - for standard output."
    ),
]

SOME_FAILED = 3  # the exit status, when other meters have their results

_option = partial(option, show_default=False)


def _file_options(
    column: Annotated[
        list[str] | None,
        _option(
            "NAME=COLUMN",
            "Read a field or an appliance from a column, or from a sum of them: "
            "ts=Zeit, meter_id=Kunde, power_w=import-export, fridge=sensor.plug_1. Repeatable.",
        ),
    ] = None,
    unit: Annotated[
        list[str] | None,
        _option(
            "[COLUMN=]UNIT",
            "W, kW, Wh, kWh or MWh: of one column, or of all that state no unit. "
            "kWh/row and kWh-total also say whether it is a counter. Repeatable.",
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        _option(
            "ZONE", "Of the home's days, and of times with none, such as Europe/Berlin. Else UTC."
        ),
    ] = None,
    date_order: Annotated[
        str | None, _option("dmy|mdy", "Of dates such as 01/02/2024, where the file leaves doubt.")
    ] = None,
    decimal: Annotated[
        str | None, _option("point|comma", "Of numbers such as 1,234, where the file leaves doubt.")
    ] = None,
    encoding: Annotated[
        str, _option("NAME", "Of text that is not UTF-8, such as cp1252 or utf-16.")
    ] = FileOptions.encoding,
    period: Annotated[
        float | None, _option("SECONDS", "How often the meter reports. Else inferred.")
    ] = None,
    hold: Annotated[
        float | None, _option("SECONDS", "How long a value stands without a new one.")
    ] = None,
    trust: Annotated[
        str, _option("CHECK,...", "Signal checks to skip, where one is wrong about this meter.")
    ] = "",
) -> FileOptions:
    return FileOptions(
        columns=pairs("--column", column or []),
        units=pairs("--unit", [text if "=" in text else f"*={text}" for text in unit or []]),
        timezone=timezone,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        period_s=period,
        hold_s=hold,
        trust=tuple(trust.replace(",", " ").split()),
    )


file_options = option_group("options", _file_options)


def with_appliances(options: FileOptions, appliances: str | None) -> FileOptions:
    return options if appliances is None else replace(options, appliances=split_names(appliances))


def open_files(
    data: list[Path], options: FileOptions, meter: str | None, **how: bool
) -> "LongTable | list[Excerpt]":
    """`open_data`, with a progress bar."""
    from wattsplit.importing.long_table import open_data

    with progress_bar("Reading") as progress:
        return open_data(data, options, meter, progress, **how)


@contextmanager
def telling(tally: "Tally") -> Iterator[None]:
    """Around the use of a long table's results, which is skipped if there are none."""
    if tally.done or tally.total > 1:
        for line in (*tally.notes(), *tally.failures()):
            print(line, file=sys.stderr)
    tally.check()
    yield
    if tally.failed:
        if failed := tally.total - tally.done:
            print(f"wattsplit: {failed:,} of {tally.total:,} meters failed", file=sys.stderr)
        raise typer.Exit(SOME_FAILED)


def counted(meters: int) -> str:
    return "1 meter" if meters == 1 else f"{meters:,} meters"


def pairs(flag: str, texts: list[str]) -> dict[str, str]:
    found = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}")
        if key in found:
            raise InputError(f"{flag} names {key!r} twice")
        found[key] = value
    return found
