"""`wattsplit serve`."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from wattsplit.cli.groups import option

HttpPort = Annotated[int | None, option("P", "For the page and /metrics.", min=0, max=65_535)]


def command(
    config: Annotated[Path | None, option("FILE", "A YAML file of settings.")] = None,
    broker: Annotated[str | None, option("URL", "mqtt://, mqtts:// or nats://host:port.")] = None,
    model: Annotated[
        Path | None, option("FILE", "For every meter that has none of its own. Else built in.")
    ] = None,
    state_dir: Annotated[
        Path | None, option("DIR", "Holds the journal, the counters and the history.")
    ] = None,
    http_port: HttpPort = None,
    workers: Annotated[int | None, option("N", "Processes that share the meters.", min=1)] = None,
) -> None:
    stop, on_ready = as_a_service()
    from wattsplit import cluster
    from wattsplit.node.assembly import run
    from wattsplit.settings.config import load_config

    flags = {
        "broker": {"url": broker},
        "model": model,
        "state_dir": state_dir,
        "http": {"port": http_port},
        "workers": workers,
    }
    settings = load_config(config, flags)
    (cluster.run if settings.broker.is_nats else run)(settings, stop, on_ready=on_ready)


def as_a_service() -> tuple[threading.Event, Callable[[object], None]]:
    """Set this process up. Gives what a signal sets, and what to call once readings can arrive."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("wattsplit").setLevel(logging.INFO)
    stop, is_ready = threading.Event(), threading.Event()

    def end(*_: object) -> None:
        stop.set()
        if not is_ready.is_set():  # there is nothing to save yet, and compiling may take a while
            raise SystemExit

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, end)

    from prometheus_client import disable_created_metrics

    from wattsplit.node.workers import collect_garbage_rarely
    from wattsplit.store.folder import PRIVATE_UMASK

    def begin(_: object) -> None:
        is_ready.set()
        collect_garbage_rarely()

    os.umask(PRIVATE_UMASK)
    disable_created_metrics()
    return stop, begin
