"""`wattsplit evaluate`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli import learning
from wattsplit.cli.data import (
    Appliances,
    Data,
    Meter,
    file_options,
    open_files,
    pairs,
    telling,
    with_appliances,
)
from wattsplit.cli.groups import option
from wattsplit.cli.plant import Simulation, parse_place, plant_options
from wattsplit.cli.text import print_table
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar

_REPORT = Path("wattsplit-report.html")


@plant_options
@file_options
def command(
    context: typer.Context,
    data: Data,
    options: FileOptions,
    simulation: Simulation,
    engine: learning.Engine = "hybrid",
    folds: Annotated[int | None, option("K", "Stretches to hold out in turn. Else 5.")] = None,
    test_from: Annotated[
        str | None, option("DATE", "Train before this, and score from it on.")
    ] = None,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Train nothing, and score the built-in kinds.")
    ] = False,
    estimates: Annotated[
        Path | None, option("FILE", "Score another method's watts instead.")
    ] = None,
    on_watts: Annotated[
        str, option("NAME=W,...", "Appliances are on above these. Else learned.")
    ] = "",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only JSON, and write no report without -o.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="REPORT.html", help=f"Else {_REPORT}.")
    ] = None,
    appliances: Appliances = None,
    location: learning.Location = None,
    every: learning.Every = None,
    meter: Meter = None,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.long_table import LongTable
    from wattsplit.importing.names import split_names
    from wattsplit.library.evaluating import Experiment, summary
    from wattsplit.library.score_meters import pooled_summary, score_each
    from wattsplit.library.training import Recipe
    from wattsplit.outputs.report.page import write_meters_report, write_report
    from wattsplit.outputs.report.tables import score_rows
    from wattsplit.outputs.tables import check_output

    if output := output or (None if as_json else _REPORT):
        further = filter(None, (context.params["weather"], estimates))
        check_output(output, data_files([*data, *map(Path, further)]))
    recipe = Recipe(engine, parse_place("--location", location) if location else None, every)
    on_w = pairs("--on-watts", list(split_names(on_watts)))
    experiment = Experiment(
        recipe, options, folds, test_from, on_w, [estimates] if estimates else None, no_model, meter
    )
    title = data[0].name + (f" and {len(data) - 1} more" if len(data) > 1 else "")
    facts = f"{experiment}, with {simulation}" if simulation else str(experiment)
    doing = "Scoring" if estimates or no_model else "Training and testing"
    aside = sys.stderr if as_json else sys.stdout
    options = with_appliances(options, appliances)
    opened = open_files(data, options, meter)
    if isinstance(opened, LongTable):
        with progress_bar(doing) as progress:
            pooled, tally = score_each(opened, experiment, simulation.apply, progress)
        with telling(tally):
            if as_json:
                print(json.dumps(pooled_summary(pooled, tally), indent=2, allow_nan=False))
            for stage in () if as_json else pooled.stages:
                print(f"\n{stage.capitalize()} estimates of {experiment}:")
                print_table(pooled.meter_rows(stage))
                print()
                print_table(score_rows(pooled.names, pooled.by_appliance(stage)))
            if output:
                write_meters_report(pooled, title, facts, output)
                print(f"\nWrote {output}", file=aside)
        return
    with redirect_stdout(aside):
        home = simulation.apply(learning.read_and_list(opened, options))
    with progress_bar(doing) as progress:
        evaluation = experiment.run(home, progress)
    if as_json:
        print(json.dumps(summary(evaluation), indent=2, allow_nan=False))
    else:
        for stage in evaluation.estimate_w:
            print(f"\n{stage.capitalize()} estimates of {experiment}:")
            print_table(score_rows(evaluation.home.names, evaluation.scores(stage)))
    if output:
        write_report(evaluation, title, facts, output)
        print(f"\nWrote {output}", file=aside)
