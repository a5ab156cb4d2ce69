"""`wattsplit evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli import learning
from wattsplit.cli.data import Data, file_options
from wattsplit.cli.plant import Simulation, parse_place, plant_options
from wattsplit.cli.text import print_table
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar


@plant_options
@file_options
def command(
    context: typer.Context,
    data: Data,
    options: FileOptions,
    simulation: Simulation,
    engine: learning.Engine = "hybrid",
    folds: Annotated[
        int, typer.Option(metavar="K", min=2, max=100, help="Stretches to hold out in turn.")
    ] = 5,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="REPORT.html", help="The report to write.")
    ] = Path("wattsplit-report.html"),
    appliances: learning.Appliances = None,
    location: learning.Location = None,
    every: learning.Every = None,
) -> None:
    """Score an engine on days that it was not trained on, and plot truth against estimate."""
    from wattsplit.importing.gather import data_files
    from wattsplit.outputs.report.page import render
    from wattsplit.outputs.report.tables import score_rows
    from wattsplit.outputs.tables import check_output
    from wattsplit.store.atomic import replacing
    from wattsplit_models.engine import check_engine
    from wattsplit_models.evaluation import STAGES, cross_validate
    from wattsplit_models.training import train

    place = parse_place("--location", location) if location else None
    weather = context.params["weather"]
    check_output(output, data_files([*data, Path(weather)] if weather else data))
    check_engine(engine)  # a wrong name is told before the files are read
    home = learning.read_and_list(data, options, appliances)
    learning.require_appliances(home)
    home = learning.slowed(simulation.apply(home), every)
    with progress_bar(f"Training and testing {folds} times") as progress:
        evaluation = cross_validate(
            home,
            folds,
            lambda rest, told: train(rest, engine, location=place, progress=told),
            progress,
        )
    for stage in STAGES:
        print(f"\n{stage.capitalize()} estimates of {engine}, {folds} folds:")
        print_table(score_rows(home.names, evaluation.scores(stage)))
    facts = [f"Engine {engine}", f"a reading every {home.period_s:g} s"]
    if simulation:
        plant = simulation.plant
        facts.append(
            f"with simulated, {'metered' if simulation.metered else 'unmetered'} generation: "
            f"PV {plant.pv_kw:g} kW, wind {plant.wind_kw:g} kW, battery {plant.battery_kwh:g} kWh"
        )
    title = data[0].name + (f" and {len(data) - 1} more" if len(data) > 1 else "")
    with replacing(output) as file:
        file.write(render(evaluation, title, ", ".join(facts)).encode(errors="replace"))
    print(f"\nWrote {output}")
