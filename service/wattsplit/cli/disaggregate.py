"""`wattsplit disaggregate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.data import Data, file_options
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit.outputs.stages import STAGES


@file_options
def command(
    data: Data,
    options: FileOptions,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT.csv",
            help="Or .csv.gz, .parquet, or - for standard output.",
        ),
    ],
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="A file that train wrote. Else built in."),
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
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.homes import read_measured
    from wattsplit.library.splitting import Splitter
    from wattsplit.outputs.tables import check_output, write_table
    from wattsplit.store.model_files import load_model

    check_output(output, [*data_files(data), *filter(None, [model])])
    splitter = Splitter(load_model(model) if model else None, kinds, stage, adapt, details, plugs)
    with progress_bar("Reading") as progress:
        home = read_measured(data, options, splitter.plugs, progress)
    with progress_bar("Disaggregating") as progress:
        parts = splitter.split(home, options.timezone, progress)
    write_table(parts.columns, output)
    print(f"Wrote {output}: {len(home.minutes):,} {stage} minutes", file=sys.stderr)
    for line in (*parts.warnings, *parts.reviews):
        print(line, file=sys.stderr)
