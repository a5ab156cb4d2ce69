"""`wattsplit train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli import learning
from wattsplit.cli.data import (
    Appliances,
    Data,
    Meter,
    counted,
    file_options,
    open_files,
    telling,
    with_appliances,
)
from wattsplit.cli.groups import option
from wattsplit.cli.plant import parse_place
from wattsplit.cli.text import print_table, print_wrapped
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    from wattsplit.importing.long_table import LongTable
    from wattsplit.library.model import TrainedModel
    from wattsplit.library.training import Recipe
    from wattsplit_models.model import Model


@file_options
def command(
    data: Data,
    options: FileOptions,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="MODEL",
            help="The file to write, or a folder for many meters.",
        ),
    ],
    engine: learning.Engine = "hybrid",
    appliances: Appliances = None,
    kinds: Annotated[
        str | None,
        option(
            "KIND,...",
            "Appliances with no column, to be found in the mains: dishwasher, kettle=2800 "
            "(watts) or garage=ev_charger. An unknown kind lists them all.",
        ),
    ] = None,
    catalogue: Annotated[
        Path | None, option("FILE", "YAML that adds kinds or changes them.")
    ] = None,
    volts: Annotated[
        int | None, option("120|230", "The supply, for --kinds. Else judged from the data.")
    ] = None,
    location: learning.Location = None,
    every: learning.Every = None,
    meter: Meter = None,
) -> None:
    from wattsplit.importing.gather import data_files
    from wattsplit.importing.long_table import LongTable
    from wattsplit.library.model import model_path
    from wattsplit.library.training import Recipe
    from wattsplit.outputs.tables import check_output

    place = parse_place("--location", location) if location else None
    recipe = Recipe(engine, place, every, kinds, catalogue, volts)
    options = with_appliances(options, appliances)
    opened = open_files(data, options, meter, keeps_one=output.is_dir())
    if isinstance(opened, LongTable):
        return _train_each(opened, recipe, output)
    if meter is not None and output.is_dir():
        output = model_path(output, meter)
    check_output(output, [*data_files(data), *filter(None, [catalogue])])
    home = learning.read_and_list(opened, options)
    with progress_bar("Training") as progress:
        model = recipe.train(home, progress)
    model.save(output)
    print(f"Wrote {output}: {engine} model {model.id}")
    for sentence in model.generation.summary():
        print(sentence)
    made = {name: one for name, one in model.info["labels"].items() if one["source"] != "measured"}
    for name, one in made.items():
        print_wrapped(name, [one["note"]])
    _print_scores(model)
    if made:
        caveat = "scores show how well the model repeats the runs found, not how true those are"
        print_wrapped(f"Model-made labels for {', '.join(made)}", [caveat])


def _train_each(table: "LongTable", recipe: "Recipe", folder: Path) -> None:
    from wattsplit.importing.meter_ids import shown
    from wattsplit.library.meters import each_meter
    from wattsplit.library.model import model_path
    from wattsplit_models.scoring import cell

    if not folder.is_dir() and (folder.exists() or folder.suffix == ".model" or str(folder) == "-"):
        raise InputError(
            f"{table.name} has {counted(len(table.ids))}, and a model is of one: "
            "give -o a folder, or pick one with --meter"
        )
    rows = [("Meter", "Minutes", "Misassigned", "Appliances")]

    def save(meter: str, model: "TrainedModel") -> None:
        model.save(model_path(folder, meter))
        error = cell(model.info.get("scores", {}).get("error"), ".0%")
        rows.append((shown(meter), f"{model.info['minutes']:,}", error, ", ".join(model.names)))

    with progress_bar("Training") as progress:
        tally = each_meter(table, recipe.train_meter, save, progress)
    with telling(tally):
        print_table(rows, last_is_text=True)
        print(f"Wrote {folder}: {recipe.engine} models of {counted(tally.done)}")


def _print_scores(model: "Model") -> None:
    from wattsplit_models.scoring import cell

    scores = model.info.get("scores")
    if not scores:
        print(f"For held-out scores, run: wattsplit evaluate DATA --engine {model.engine_name}")
        return
    print(f"\nLive estimates on {scores['held_out_minutes']:,} held-out minutes:")
    rows = [("Appliance", "Runs", "Typical W", "Misassigned", "F1", "Verdict")]
    for name, one in scores["appliances"].items():
        verdict = ": ".join(filter(None, (one["verdict"], one["reason"])))
        figures = cell(one["typical_w"], ",.0f"), cell(one["error"], ".0%"), cell(one["f1"], ".2f")
        rows.append((name, f"{one['runs']:,}", *figures, verdict))
    rows.append(("All", "", "", cell(scores["error"], ".0%"), "", ""))
    print_table(rows, last_is_text=True)
    print(f"Always on, and counted in other: {cell(scores['always_on_w'], ',.0f')} W")
