"""`wattsplit fleet`."""

from pathlib import Path
from typing import Annotated

from wattsplit.cli.groups import option
from wattsplit.cli.serve import HttpPort, as_a_service
from wattsplit_models.errors import InputError


def command(
    config: Annotated[Path | None, option("FILE", "The workers' settings.")] = None,
    broker: Annotated[str | None, option("URL", "nats://host:port.")] = None,
    state_dir: Annotated[Path | None, option("DIR", "Holds a copy of the fleet's days.")] = None,
    http_port: HttpPort = None,
) -> None:
    stop, on_ready = as_a_service()
    from wattsplit.cluster import require_nats
    from wattsplit.settings.config import load_config

    flags = {"broker": {"url": broker}, "state_dir": state_dir, "http": {"port": http_port}}
    settings = load_config(config, flags)
    if not settings.broker.is_nats:
        raise InputError("give --broker nats://host:port; on one machine, `serve` does this too")
    require_nats()
    from wattsplit.cluster.fleet.assembly import run

    run(settings, stop, on_ready)
