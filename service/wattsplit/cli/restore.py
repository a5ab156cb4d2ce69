"""`wattsplit restore`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.backup import ConfigFile, StateDir, own_folder
from wattsplit.settings.config import load_config
from wattsplit.store.backup import restore


def command(
    file: Annotated[
        Path, typer.Argument(help="A backup, or a copy of a state folder.", show_default=False)
    ],
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    folder = own_folder(load_config(config, {"state_dir": state_dir}))
    aside = restore(file, folder)
    print(f"Restored {file} to {folder}")
    if aside:
        print(f"What was there is now in {aside}: delete it when you are sure")
