"""From what the Supervisor gives to a running service."""

import logging
import os
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from wattsplit.addon.bridge import bridging
from wattsplit.addon.options import Options
from wattsplit.addon.picker import pick
from wattsplit.addon.supervisor import Supervisor
from wattsplit.node import assembly
from wattsplit.settings.config import Config, load_config
from wattsplit.store.atomic import replacing
from wattsplit_models.errors import InputError, first_fault

INGRESS = {"host": "0.0.0.0", "port": 8099, "trusted_proxy": "172.30.32.2"}

log = logging.getLogger("wattsplit")


def run(url: str, data: Path, stop: threading.Event, on_ready: Callable[[Any], None]) -> None:
    """`url` is the Supervisor's, and `data` the folder that it keeps for us."""
    if not (token := os.environ.get("SUPERVISOR_TOKEN")):
        raise InputError("only Home Assistant's Supervisor starts this: use `wattsplit serve`")
    supervisor = Supervisor(url, token)
    try:
        options = Options.model_validate_json((data / "options.json").read_bytes())
    except ValidationError as error:
        raise InputError(f"the add-on's configuration: {first_fault(error)}") from None
    settings = {
        "broker": supervisor.broker(),
        "state_dir": "state",
        "timezone": os.environ.get("TZ") or "UTC",
        # Other add-ons share our network, and nobody is told this token.
        "http": INGRESS | {"token": secrets.token_hex(16)},
    }
    if not options.grid:
        log.info("open the add-on's web UI, and pick the meter")
        if not (picked := pick(supervisor, options, _configure(data, settings).http, stop)):
            return
        options = picked
    config = _configure(data, settings | options.settings())
    with bridging(supervisor, options.entities, config.broker):
        assembly.run(config, stop, on_ready=on_ready)


def _configure(data: Path, settings: dict[str, Any]) -> Config:
    """Through a file, which commands in the container can take as their --config."""
    with replacing(path := data / "wattsplit.yaml") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(b"# Written at every start.\n" + yaml.safe_dump(settings).encode())
    return load_config(path)
