"""What `train` and `evaluate` share: their options, and the home that those describe."""

from typing import TYPE_CHECKING, Annotated

from wattsplit.cli.groups import option
from wattsplit.cli.text import print_wrapped
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar

if TYPE_CHECKING:
    from wattsplit.importing.gather import Tables
    from wattsplit_models.home import Home

Engine = Annotated[str, option("NAME", "hybrid, bphmm (paper 1) or obsa (paper 2).")]
Every = Annotated[
    int | None, option("MINUTES", "Thin the mains to what a slower meter would report.")
]
Location = Annotated[
    str | None, option("LAT,LON", "Where the home is, if it has unmetered panels.")
]


def read_and_list(data: "Tables", options: FileOptions) -> "Home":
    """Read a home, and print the columns that were taken and left."""
    from wattsplit.importing.homes import load
    from wattsplit.importing.zones import show
    from wattsplit_models.minutes import FIELDS, TS

    with progress_bar("Reading") as progress:
        home, taken, left = load(data, options, progress)
    ts = home.minutes[:, TS]
    missing = int(ts[-1] - ts[0]) // 60 + 1 - len(ts)
    print(
        f"Read {len(ts):,} minutes, {show(ts[0])} to {show(ts[-1])} UTC, "
        f"a reading every {home.period_s:g} s"
        + (f"; {missing:,} minutes are missing" if missing else "")
    )
    told = {
        name: name if name == header else f"{name} ({header})" for name, header in taken.items()
    }
    print_wrapped("Took meter", [text for name, text in told.items() if name in FIELDS])
    print_wrapped("Took appliances", [text for name, text in told.items() if name not in FIELDS])
    print_wrapped("Left", [f"{header} ({why})" for header, why in left.items()])
    return home
