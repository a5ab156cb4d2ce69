"""`wattsplit simulate`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.groups import option
from wattsplit.cli.plant import Simulation, plant_options


@plant_options
def command(
    simulation: Simulation,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV to write.")
    ],
    days: Annotated[float, option("N", "How long the home runs.")] = 28,
    start: Annotated[
        datetime | None, option("DATE", "The first minute, in UTC. Else 2024-05-06.")
    ] = None,
) -> None:
    from wattsplit.outputs.home_csv import write_home
    from wattsplit.outputs.tables import check_output
    from wattsplit_models.simulate.household import START_TS, simulate_home

    check_output(output, [])
    start_ts = START_TS if start is None else start.replace(tzinfo=UTC).timestamp()
    home = simulate_home(
        days, simulation.seed, start_ts, simulation.plant, simulation.weather, simulation.metered
    )
    write_home(home, output)
    typer.echo(f"Wrote {len(home.minutes):,} simulated minutes to {output}", err=True)
