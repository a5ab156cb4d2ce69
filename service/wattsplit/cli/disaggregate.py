"""`wattsplit disaggregate`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.data import Data, file_options
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar

if TYPE_CHECKING:
    from wattsplit_models.adaptation.replay import WeeklyReview
    from wattsplit_models.arrays import Array
    from wattsplit_models.decoder import Live


class Stage(StrEnum):
    live = "live"
    settled = "settled"


# The flags that change what the results mean, and so are told even without --details.
_WARNINGS = {
    "missing_field": "lack a field that the model was trained on",
    "negative_load": "have a negative load, which counts as 0 W",
    "pv_estimated": "add up to the grid's power plus estimated PV",
    "inverter_silent": "have no reading from the inverter",
    "new_pv": "show panels that the model does not know",
    "battery_suspected": "seem hidden by an unmetered battery, and are guesses",
}


@file_options
def command(
    data: Data,
    options: FileOptions,
    model: Annotated[
        Path, typer.Option("--model", metavar="MODEL", help="A file that train wrote.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT.csv",
            help="Or .csv.gz, .parquet, or - for standard output.",
        ),
    ],
    stage: Annotated[
        Stage, typer.Option(help="From the past alone, or with up to 20 minutes of hindsight.")
    ] = Stage.settled,
    adapt: Annotated[
        bool,
        typer.Option("--adapt", help="Follow drift: review the model weekly, from the past alone."),
    ] = False,
    details: Annotated[
        bool,
        typer.Option("--details", help="Add load_w, pv_w, flags, and each state and confidence."),
    ] = False,
) -> None:
    """Split a file of readings into appliances, as the service would."""
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.homes import read_minutes
    from wattsplit.outputs.tables import check_output, write_table
    from wattsplit.store.model_files import load_model
    from wattsplit_models.decoder import decode
    from wattsplit_models.minutes import FLAGS

    check_output(output, [*data_files(data), model])
    trained = load_model(model)
    with progress_bar("Reading") as progress:
        minutes = read_minutes(data, options, progress)
    with progress_bar("Disaggregating") as progress:
        if adapt:
            from wattsplit_models.adaptation.replay import decode_adapting

            decoded, reviews = decode_adapting(trained, minutes, progress)
        else:
            decoded = decode(trained, minutes, progress)
    result = getattr(decoded, stage)
    write_table(_columns(trained.names, result, details), output)
    print(f"Wrote {output}: {len(minutes):,} {stage} minutes", file=sys.stderr)
    _warn(result.minutes[:, FLAGS].astype(int))
    if adapt:
        _tell_reviews(reviews)


def _tell_reviews(reviews: "list[WeeklyReview]") -> None:
    from wattsplit.importing.zones import show

    for ts, drift, verdict in reviews:
        if verdict:
            deed = "replaced the model" if verdict.accepted else "kept the model"
            print(f"{show(ts)} drift {drift:.1%}, {deed}: {verdict.reason}", file=sys.stderr)
    last = f"; drift at the last was {reviews[-1].drift:.1%}" if reviews else " (under 8 days)"
    print(f"Weekly reviews: {len(reviews)}{last}", file=sys.stderr)


def _columns(names: tuple[str, ...], result: "Live", details: bool) -> dict[str, Any]:
    from wattsplit_models import minutes as m
    from wattsplit_models.engine import CONFIDENCE, STATE, WATTS

    minutes, estimate, other_w = result
    columns: dict[str, Any] = {"ts": minutes[:, m.TS].astype(int)}
    columns |= dict(zip(names, estimate[:, :, WATTS].T, strict=True)) | {"other": other_w}
    if details:
        columns |= {"load_w": minutes[:, m.LOAD_W], "pv_w": minutes[:, m.PV_W].round(3)}
        columns["flags"] = [" ".join(m.flag_names(int(flags))) for flags in minutes[:, m.FLAGS]]
        for index, name in enumerate(names):
            columns[f"{name}.state"] = estimate[:, index, STATE].astype("int16")
            columns[f"{name}.confidence"] = estimate[:, index, CONFIDENCE]
    return columns


def _warn(flags: "Array") -> None:
    from wattsplit_models.minutes import FLAG_NAMES

    for name, meaning in _WARNINGS.items():
        if count := (flags >> FLAG_NAMES.index(name) & 1).sum():
            print(f"{count:,} of them {meaning} ({name})", file=sys.stderr)
