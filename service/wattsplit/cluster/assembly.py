"""Puts a worker together from its configuration, and runs it."""

import asyncio
import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from wattsplit.cluster import feeds, layout
from wattsplit.cluster.backend import backend_of
from wattsplit.cluster.health import Health
from wattsplit.cluster.leases import Leases
from wattsplit.cluster.models import Models
from wattsplit.cluster.session import connected
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.unused import refuse_unused
from wattsplit.cluster.worker import Worker
from wattsplit.outputs.metrics import Metrics
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit.store.models import try_out
from wattsplit.web.server import HttpServer

log = logging.getLogger("wattsplit")


def run(config: Config, stop: threading.Event, on_ready: Callable[[object], None]) -> None:
    """Serve until `stop` is set."""
    refuse_unused(config)
    metrics = Metrics()
    health = Health(metrics, config.limits.stall_s)
    models = Models(config, partial(metrics.error, "model"))
    try_out(models.load(models.shared))  # compiling later would let our leases run out

    async def serve() -> None:
        async with connected(config, partial(metrics.warn, "nats")) as session:
            count = await layout.prepare(session, config)
            places = await feeds.connect(session, config, count)
            await models.upload_named(session)
            name = secrets.token_hex(6)
            leases = await Leases.open(session, name)
            sources = Router.of(config), PlugTable(config)
            shared = Shared(name, config, *sources, session, models, metrics, count, places)
            worker = health.worker = Worker(shared)
            log.info("worker %s joins %d partitions at %s", name, count, config.broker.url)
            on_ready(worker)  # from here on, nothing may wait for NATS without heeding `stop`
            await worker.run(leases, stop)

    with ExitStack() as stack:
        if config.http.enabled:
            backend = backend_of(config, metrics, health.unhealthy, health.unready)
            server = HttpServer(config.http, backend)
            stack.callback(server.close)
            log.info("metrics at %s/metrics", server.url)
        asyncio.run(serve())
