"""How commands find the running service."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.groups import option, option_group
from wattsplit.settings.config import load_config
from wattsplit.web.client import Client
from wattsplit_models.errors import InputError

Url = Annotated[str | None, typer.Option("--url", metavar="URL", help="The page's address.")]
ConfigFile = Annotated[Path | None, option("FILE", "Take the address and token from this.")]
TokenFile = Annotated[Path | None, option("FILE", "Holds the HTTP token.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")]


def find_service(
    url: Url = None, config: ConfigFile = None, token_file: TokenFile = None
) -> Client:
    http = load_config(config, {"http": {"token_file": token_file}}).http
    return Client(url or http.url(http.port), http.read_token())


client_options = option_group("client", find_service)


def confirm(yes: bool, question: str, deed: str) -> None:
    """Before something is forgotten. With no terminal there is nobody to ask."""
    if not (yes or (sys.stdin.isatty() and typer.confirm(f"{question} This cannot be undone."))):
        raise InputError(f"nothing was forgotten: add --yes to {deed}")


def only_meter(client: Client) -> str:
    listed = client.ask("meters?has_history=true&limit=10")
    ids = [each["id"] for each in listed["meters"]]
    if not ids:
        raise InputError(
            "no meter with history has been heard yet: send a reading first, or import --meter ID"
        )
    if len(ids) > 1:
        more = ", ..." if listed["total"] > len(ids) else ""
        raise InputError(f"name one with --meter: {', '.join(ids)}{more}")
    return ids[0]
