"""`wattsplit export`."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer

from wattsplit.cli.served import client_options
from wattsplit.outputs.tables import check_output
from wattsplit.store.atomic import replacing
from wattsplit.web.client import Client
from wattsplit_models.errors import InputError

SUFFIXES = (".parquet", ".csv")


def _date(name: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="DATE", formats=["%Y-%m-%d"], help=text)


@client_options
def command(
    client: Client,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Ends in .parquet or .csv.")
    ],
    first: Annotated[datetime | None, _date("--from", "The first day, as 2026-06-01.")] = None,
    last: Annotated[datetime | None, _date("--to", "The last day, which is included.")] = None,
) -> None:
    if (suffix := output.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{output} must end in {' or '.join(SUFFIXES)}")
    if first and last and first > last:
        raise InputError("--from is after --to")
    check_output(output, [])
    ends = {"start": first, "stop": last and min(last, datetime(2200, 1, 1)) + timedelta(1)}
    query = {name: max(end, datetime(1970, 1, 1)).date() for name, end in ends.items() if end}
    found = client.ask(f"fleet/days?{urlencode({'start': '1970-01-01'} | query)}")
    if not (dates := found["date"]):
        raise InputError(
            "no meter has a day in that time"
            if query
            else "no meter has a day yet: each comes 6 hours after its end"
        )
    with replacing(output) as file:
        file.writelines(client.chunks(f"fleet/days{suffix}?{urlencode(query)}"))
    print(f"Wrote {sum(found['meters']):,} meter-days from {dates[0]} to {dates[-1]} to {output}")
