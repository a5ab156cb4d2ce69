"""The options of commands that talk to a running service."""

from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.groups import option, option_group
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.config import load_config
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit_models.errors import InputError

MAX_METERS = 1_000_000

Copies = Annotated[
    int, typer.Option(min=1, max=MAX_METERS, metavar="N", help="Many meters: ID-1 to ID-N.")
]


def _broker(
    broker: Annotated[str | None, option("URL", "mqtt://host:port or mqtts://host:port.")] = None,
    config: Annotated[
        Path | None, option("FILE", "Take the broker, login and TLS from this file.")
    ] = None,
) -> BrokerSettings:
    return load_config(config, {"broker": {"url": broker}}).broker


def numbered(
    meter: Annotated[str, option("ID", "The meter's id.")], meters: Copies = 1
) -> list[str]:
    ids = [meter] if meters == 1 else [f"{meter}-{n + 1}" for n in range(meters)]
    if not is_meter_id(ids[-1]):
        raise InputError(f"--meter {ids[-1]!r}: {ID_RULE}")
    return ids


broker_options = option_group("broker_settings", _broker)
meter_options = option_group("meter_ids", numbered)
