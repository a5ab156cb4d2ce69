"""`wattsplit evaluate`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli import learning
from wattsplit.cli.data import Data, file_options, pairs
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
    appliances: learning.Appliances = None,
    location: learning.Location = None,
    every: learning.Every = None,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.names import split_names
    from wattsplit.library.evaluating import Experiment, summary
    from wattsplit.library.training import Recipe
    from wattsplit.outputs.report.page import write_report
    from wattsplit.outputs.report.tables import score_rows
    from wattsplit.outputs.tables import check_output

    if output := output or (None if as_json else _REPORT):
        further = filter(None, (context.params["weather"], estimates))
        check_output(output, data_files([*data, *map(Path, further)]))
    recipe = Recipe(engine, parse_place("--location", location) if location else None, every)
    on_w = pairs("--on-watts", list(split_names(on_watts)))
    experiment = Experiment(
        recipe, options, folds, test_from, on_w, [estimates] if estimates else None, no_model
    )
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        home = simulation.apply(learning.read_and_list(data, options, appliances))
    with progress_bar("Scoring" if estimates or no_model else "Training and testing") as progress:
        evaluation = experiment.run(home, progress)
    if as_json:
        print(json.dumps(summary(evaluation), indent=2, allow_nan=False))
    else:
        for stage in evaluation.estimate_w:
            print(f"\n{stage.capitalize()} estimates of {experiment}:")
            print_table(score_rows(evaluation.home.names, evaluation.scores(stage)))
    if output:
        title = data[0].name + (f" and {len(data) - 1} more" if len(data) > 1 else "")
        facts = f"{experiment}, with {simulation}" if simulation else str(experiment)
        write_report(evaluation, title, facts, output)
        print(f"\nWrote {output}", file=sys.stderr if as_json else sys.stdout)
