"""`wattsplit assign`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit_models.errors import InputError


def command(
    model: Annotated[
        Path | None,
        typer.Argument(help="A model file, or a folder of <meter>.model files.", metavar="MODEL"),
    ] = None,
    meter: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Without it, for all meters that have none of their own."),
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the assignment back.")] = False,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="nats://host:port.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The workers' settings.")
    ] = None,
) -> None:
    """Put models into a NATS cluster. Its workers take them up without a restart."""
    from wattsplit.cluster import require_nats
    from wattsplit.outputs.progress import progress_bar
    from wattsplit.settings.config import load_config
    from wattsplit.settings.fields import ID_RULE, is_meter_id

    settings = load_config(config, {"broker": {"url": broker}})
    if not settings.broker.is_nats:
        raise InputError("give --broker nats://host:port; on one machine, use models_dir instead")
    if remove == bool(model):
        raise InputError("give either a model or --remove")
    files: dict[str, Path | None] = dict.fromkeys(meter or (), model)
    if model and model.is_dir():
        if meter:
            raise InputError("the files in a folder name their meters: leave --meter out")
        files = {path.stem: path for path in sorted(model.glob("*.model"))}
        if not files:
            raise InputError(f"{model} holds no <meter>.model file")
    for name in files:
        if not is_meter_id(name):
            raise InputError(f"meter {name!r}: {ID_RULE}")
    require_nats()

    from wattsplit.cluster.assigning import assign_models
    from wattsplit.cluster.states import EVERY_METER

    with progress_bar("Assigning") as progress:
        assign_models(settings, files or {EVERY_METER: model}, progress)
    whose = (
        f"{len(files):,} meter{'s' if len(files) > 1 else ''}"
        if files
        else "meters without their own"
    )
    typer.echo(f"{'Removed' if remove else 'Assigned'} the model of {whose}", err=True)
