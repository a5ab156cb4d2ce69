"""`wattsplit demo`."""

import os
import sys
from typing import Annotated

import typer


def command(
    seconds: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="Stop after this long. Else Ctrl-C.")
    ] = None,
    http_port: Annotated[
        int, typer.Option(min=0, max=65_535, metavar="P", help="The page's. 0: any free.")
    ] = 0,
    meters: Annotated[
        int, typer.Option(min=1, max=500, metavar="N", help="More than one makes a fleet.")
    ] = 1,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    from wattsplit.demo.assembly import run_demo

    has_screen = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
    run_demo(
        seconds, http_port, meters, open_browser=browser and has_screen and sys.stdout.isatty()
    )
