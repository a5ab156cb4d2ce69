"""`wattsplit addon`."""

from pathlib import Path
from typing import Annotated

from wattsplit.cli.groups import option
from wattsplit.cli.serve import as_a_service


def command(
    supervisor: Annotated[str, option("URL", "Its API.")] = "http://supervisor",
    data: Annotated[Path, option("DIR", "Holds options.json, and the state.")] = Path("/data"),
) -> None:
    stop, on_ready = as_a_service()
    from wattsplit.addon.assembly import run

    run(supervisor, data, stop, on_ready)
