"""The argument and the options of every command that reads data files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from wattsplit.cli.groups import option_group
from wattsplit.importing.options import FileOptions
from wattsplit_models.errors import InputError

Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        help="CSV (plain or gzip) or Parquet files, or a folder of them.",
        show_default=False,
    ),
]


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


def _option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Reading files", show_default=False, **settings)


def _file_options(
    column: Annotated[
        list[str] | None,
        _option(
            metavar="NAME=COLUMN",
            help="Read a field or an appliance from a column, or from a sum of them: "
            "ts=Zeit, power_w=import-export, fridge=sensor.plug_1. Repeatable.",
        ),
    ] = None,
    unit: Annotated[
        list[str] | None,
        _option(
            metavar="[COLUMN=]UNIT",
            help="W, kW, or Wh or kWh per row: of one column, or of all that state no unit. "
            "Repeatable.",
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        _option(metavar="ZONE", help="Of times that carry none, such as Europe/Berlin. Else UTC."),
    ] = None,
    date_order: Annotated[
        DateOrder | None, _option(help="Of dates such as 01/02/2024, where the file leaves doubt.")
    ] = None,
    decimal: Annotated[
        Decimal | None, _option(help="Of numbers such as 1,234, where the file leaves doubt.")
    ] = None,
    encoding: Annotated[
        str, _option(metavar="NAME", help="Of text that is not UTF-8, such as cp1252 or utf-16.")
    ] = FileOptions.encoding,
    period: Annotated[
        float | None,
        _option(
            metavar="SECONDS",
            min=0.01,
            max=3600,
            help="How often the meter reports. Else inferred.",
        ),
    ] = None,
    hold: Annotated[
        float | None,
        _option(
            metavar="SECONDS",
            min=1,
            max=7 * 86_400,
            help="How long a value stands without a new one.",
        ),
    ] = None,
) -> FileOptions:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}: try cp1252 or utf-16") from None
    return FileOptions(
        columns=pairs("--column", column or []),
        units=pairs("--unit", [text if "=" in text else f"*={text}" for text in unit or []]),
        timezone=timezone,
        date_order=None if date_order is None else "dmy" if date_order == "dmy" else "mdy",
        decimal=None if decimal is None else "." if decimal == "point" else ",",
        encoding=encoding,
        period_s=period,
        hold_s=hold,
    )


file_options = option_group("options", _file_options)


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


def split_names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
