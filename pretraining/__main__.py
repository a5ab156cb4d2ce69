"""Makes the weights that ship. pretraining/__init__.py gives the commands that made them."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

import wattsplit_models
from pretraining import calibration, judging, live
from wattsplit.importing.homes import read_home
from wattsplit.store.atomic import replacing
from wattsplit.store.model_files import load_model, save_model
from wattsplit_models import builtin
from wattsplit_models import minutes as m
from wattsplit_models.judging.network import PATH as JUDGE_WEIGHTS

HINDSIGHT_WEIGHTS = Path(wattsplit_models.__file__).parent / "hindsight" / "weights.npz"

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True)
Output = Annotated[Path, typer.Option("--output", "-o", help="Written at each checkpoint.")]
Start = Annotated[Path | None, typer.Option(exists=True, help="Weights to train further.")]
Steps = Annotated[int, typer.Option(min=1)]
Seed = Annotated[int, typer.Option(min=0, help="Another seed gives other homes.")]


@app.command("live")
def train_live(
    output: Output = builtin.PATH,
    steps: Steps = 30_000,
    rate: float = 0.004,
    seed: Seed = 0,
    start: Start = None,
) -> None:
    """Train the live model on simulated homes."""
    with threadpool_limits(1):  # more threads would change the sums
        for model in live.train(steps, rate, seed, load_model(start) if start else None):
            save_model(model, output)
            typer.echo(f"{time.strftime('%X')} wrote {output}")


@app.command()
def calibrate(
    homes: Annotated[list[str], typer.Argument(help="FILE:DAYS, for the first days of a home.")],
    model: Path = builtin.PATH,
) -> None:
    """Calibrate the live model's confidence on real homes, in place."""
    beginnings = []
    for file, _, days in (home.rpartition(":") for home in homes):
        if not file or not days.isdecimal():
            raise typer.BadParameter("give each home as FILE:DAYS, such as refit.csv:28")
        home = read_home([Path(file)])
        age_s = home.minutes[:, m.TS] - home.minutes[0, m.TS]
        beginnings.append(home.rows(age_s < int(days) * m.DAY_S))
    save_model(calibration.calibrated(load_model(model), beginnings), model)


@app.command("hindsight")
def train_hindsight(
    output: Output = HINDSIGHT_WEIGHTS,
    steps: Steps = 1100,
    rate: float = 0.0003,
    seed: Seed = 0,
    start: Start = None,
    views: Annotated[int, typer.Option(min=1, help="Homes in each step.")] = 6,
    workers: Annotated[int, typer.Option(min=0, help="Processes that simulate them.")] = 0,
) -> None:
    """Train the hindsight network on simulated homes. Needs the `pretrain` extra."""
    from pretraining import hindsight

    first = dict(np.load(start)) if start else None
    for weights in hindsight.train(steps, rate, seed, views, workers, first):
        with replacing(output) as file:
            np.savez_compressed(file, allow_pickle=False, **weights)
        typer.echo(f"{time.strftime('%X')} wrote {output}")


@app.command("judging")
def train_judge(
    output: Output = JUDGE_WEIGHTS,
    homes: Annotated[int, typer.Option(min=500)] = 60_000,
    seed: Seed = 0,
) -> None:
    """Fit the judge of which homes have what, on simulated homes."""
    with threadpool_limits(1), replacing(output) as file:
        np.savez_compressed(file, allow_pickle=False, **judging.train(homes, seed))


if __name__ == "__main__":
    app()
