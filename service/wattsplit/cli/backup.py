"""`wattsplit backup`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.groups import option
from wattsplit.settings.cluster import STATE_IN_NATS
from wattsplit.settings.config import Config, load_config
from wattsplit.store.backup import back_up
from wattsplit.store.folder import identity
from wattsplit.web.client import Client
from wattsplit_models.errors import InputError

ConfigFile = Annotated[Path | None, option("FILE", "The service's configuration.")]
StateDir = Annotated[Path | None, option("DIR", "The service's state folder.")]


def command(
    file: Annotated[Path, typer.Argument(help="Where to write it.", show_default=False)],
    config: ConfigFile = None,
    state_dir: StateDir = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Ask this service where the folder is."),
    ] = None,
    token_file: Annotated[Path | None, option("FILE", "Holds the HTTP token.")] = None,
) -> None:
    if url and state_dir:
        raise InputError("give --url or --state-dir, not both")
    settings = load_config(config, {"state_dir": state_dir, "http": {"token_file": token_file}})
    folder = (
        _served_folder(Client(url, settings.http.read_token())) if url else own_folder(settings)
    )
    count = back_up(folder, file)
    print(f"Wrote {file}: {count:,} files of {folder}, {file.stat().st_size / 1e6:,.1f} MB")


def own_folder(settings: Config) -> Path:
    if settings.broker.is_nats:
        raise InputError(STATE_IN_NATS)
    return settings.state_dir


def _served_folder(client: Client) -> Path:
    """The state is not sent over HTTP: it holds the key to the broker's queue."""
    answer = client.ask("state")
    folder = Path(answer["state_dir"])
    if identity(folder) != answer["identity"]:
        raise InputError(
            f"the service's {folder} cannot be read from here: run this on its machine, as its user"
        )
    return folder
