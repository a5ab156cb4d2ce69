"""`wattsplit disaggregate`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.data import Data, Meter, Table, counted, file_options, open_files, telling
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit.outputs.stages import STAGES


@file_options
def command(
    data: Data,
    options: FileOptions,
    output: Table,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help="A file or folder that train wrote. Else built in."
        ),
    ] = None,
    kinds: Annotated[
        str | None,
        typer.Option(
            metavar="KIND,...", help="With no model: kinds that the home has, and no others."
        ),
    ] = None,
    plugs: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN,...", help="Appliances that plugs measured: only the rest is estimated."
        ),
    ] = None,
    stage: Annotated[
        str,
        typer.Option(
            metavar="|".join(STAGES),
            help=" ".join(f"{name}: {sees}" for name, sees in STAGES.items()),
        ),
    ] = "settled",
    adapt: Annotated[
        bool,
        typer.Option("--adapt", help="Follow drift: review the model weekly, from the past alone."),
    ] = False,
    details: Annotated[
        bool,
        typer.Option("--details", help="Add load_w, pv_w, flags, and each state and confidence."),
    ] = False,
    meter: Meter = None,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.homes import read_measured
    from wattsplit.importing.long_table import LongTable
    from wattsplit.library.split_meters import LongParts, Splitters
    from wattsplit.library.splitting import Splitter
    from wattsplit.outputs.tables import check_output, write_frames, write_table

    check_output(output, [*data_files(data), *filter(None, [model])])
    make = partial(Splitter, kinds=kinds, stage=stage, adapt=adapt, details=details, plugs=plugs)
    splitters = Splitters(make, model)
    opened = open_files(data, options, meter, keeps_one=True)
    if isinstance(opened, LongTable):
        with progress_bar("Disaggregating") as progress:
            long = LongParts(opened, splitters, progress)
        with telling(long.tally):
            write_frames(long.frames(), long.schema, output)
            wrote = f"{long.minutes:,} {stage} minutes of {counted(long.tally.done)}"
            print(f"Wrote {output}: {wrote}", file=sys.stderr)
        return
    splitter = splitters.of(meter)
    with progress_bar("Reading") as progress:
        home = read_measured(opened, options, splitter.plugs, progress)
    with progress_bar("Disaggregating") as progress:
        parts = splitter.split(home, options.timezone, progress)
    write_table(parts.columns, output)
    print(f"Wrote {output}: {len(home.minutes):,} {stage} minutes", file=sys.stderr)
    for line in (*parts.warnings, *parts.reviews):
        print(line, file=sys.stderr)
