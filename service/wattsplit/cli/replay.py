"""`wattsplit replay`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli.broker import broker_options, meter_options
from wattsplit.cli.data import Data, file_options
from wattsplit.cli.groups import option
from wattsplit.cli.plant import Simulation, plant_options
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    from wattsplit.settings.broker import BrokerSettings
    from wattsplit_models.arrays import Array


@plant_options
@file_options
@broker_options
@meter_options
def command(
    data: Data,
    options: FileOptions,
    simulation: Simulation,
    broker_settings: "BrokerSettings",
    meter_ids: list[str],
    speed: Annotated[str, option("X|max", "Times real time; 60 is a minute each second.")] = "60",
    reset: Annotated[bool, typer.Option("--reset", help="Reset the meters first.")] = False,
    settle: Annotated[
        bool, typer.Option(help="Settle the last windows. Say no if another file follows on.")
    ] = True,
) -> None:
    from wattsplit.bus.remote import Remote
    from wattsplit.bus.replay import Replay

    pace = _parse_speed(speed)
    rows = _read(data, options, simulation)
    with Remote(broker_settings) as remote:
        replay = Replay(remote, meter_ids)
        if reset:
            if not replay.has_service:
                raise remote.silent()
            remote.order(meter_ids, "reset")
        rows = replay.unanswered(rows)
        with progress_bar("Replaying") as progress:
            for done in replay.play(rows, pace):
                progress(done / len(rows))
        replay.finish(settle=settle)
    typer.echo(f"Replayed {len(rows) * len(meter_ids):,} readings", err=True)


def _parse_speed(text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text.lower().removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise InputError(f"--speed takes a number above 0, or max, not {text!r}")
    return speed


def _read(data: list[Path], options: FileOptions, simulation: Simulation) -> "Array":
    from wattsplit.bus.replay import as_readings
    from wattsplit.importing.homes import read_readings
    from wattsplit_models.home import Home
    from wattsplit_models.minutes import MINUTE_S

    rows, timing = readings = read_readings(data, options)
    is_fast = timing.period_s < MINUTE_S
    is_in_parts = any(map(math.isnan, rows[:, 1]))  # the service refuses a reading with no power
    if not (simulation or is_fast or is_in_parts):
        return rows
    minutes = readings.minutes()
    home = simulation.apply(Home(minutes, (), minutes[:, :0]))
    return as_readings(home.minutes, with_held=is_fast)
