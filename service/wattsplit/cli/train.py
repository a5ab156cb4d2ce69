"""`wattsplit train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli import learning
from wattsplit.cli.data import Data, file_options
from wattsplit.cli.plant import parse_place
from wattsplit.cli.text import print_table, print_wrapped
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar

if TYPE_CHECKING:
    from wattsplit_models.model import Model


@file_options
def command(
    data: Data,
    options: FileOptions,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    engine: learning.Engine = "hybrid",
    appliances: learning.Appliances = None,
    kinds: Annotated[
        str | None,
        typer.Option(
            metavar="KIND,...",
            help="Appliances with no column, to be found in the mains: dishwasher, kettle=2800 "
            "(watts) or garage=ev_charger. An unknown kind lists them all.",
        ),
    ] = None,
    catalogue: Annotated[
        Path | None, typer.Option(metavar="FILE", help="YAML that adds kinds or changes them.")
    ] = None,
    volts: Annotated[
        int | None,
        typer.Option(metavar="120|230", help="The supply, for --kinds. Else judged from the data."),
    ] = None,
    location: learning.Location = None,
    every: learning.Every = None,
) -> None:
    """Learn a home's appliances from its meter, and their own watts or their kinds."""
    from wattsplit.importing.gather import data_files
    from wattsplit.library.training import Recipe
    from wattsplit.outputs.tables import check_output

    place = parse_place("--location", location) if location else None
    check_output(output, [*data_files(data), *filter(None, [catalogue])])
    recipe = Recipe(engine, place, every, kinds, catalogue, volts)
    home = learning.read_and_list(data, options, appliances)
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


def _print_scores(model: "Model") -> None:
    from wattsplit.outputs.report.tables import cell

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
