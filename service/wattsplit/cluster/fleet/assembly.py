"""Puts the fleet process together from the workers' configuration, and runs it."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from wattsplit.cluster import layout
from wattsplit.cluster.backend import backend_of
from wattsplit.cluster.fleet.follower import Follower
from wattsplit.cluster.session import connected
from wattsplit.cluster.unused import refuse_unused
from wattsplit.outputs.metrics import Metrics
from wattsplit.outputs.roll.health import Symptoms
from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.roll.search import RollMetrics
from wattsplit.outputs.sources import SourceMetrics
from wattsplit.settings.config import Config
from wattsplit.store.days.store import DayStore
from wattsplit.store.folder import claimed
from wattsplit.web.server import HttpServer
from wattsplit_models.builtin import builtin_model
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model

log = logging.getLogger("wattsplit")


def run(config: Config, stop: threading.Event, on_ready: Callable[[object], None]) -> None:
    """Serve until `stop` is set."""
    refuse_unused(config)
    if not config.http.enabled:
        raise InputError("the fleet process answers over HTTP: leave http.enabled on")
    metrics = Metrics()

    def symptoms() -> Symptoms:
        return Symptoms(follower.rolling.faults)

    async def serve() -> None:
        async with connected(config, partial(metrics.warn, "nats")) as session:
            count = await layout.prepare(session, config)
            on_ready(follower)
            await follower.run(session, count, stop)

    with ExitStack() as stack:
        stack.enter_context(claimed(config.state_dir))
        days = DayStore(config.state_dir, months=config.limits.day_months, fsync=True)
        stack.callback(days.close)
        roll = stack.enter_context(closing(Roll(days, config.meters)))
        follower = Follower(config, roll, metrics)
        metrics.registry.register(RollMetrics(roll.table, symptoms))
        metrics.registry.register(SourceMetrics(lambda: follower.rolling.faults))
        metrics.watch("connected", "Whether NATS answers.", lambda: follower.is_connected)
        metrics.watch("healthy", "Whether /healthz passes.", lambda: not follower.unhealthy())
        backend = replace(
            backend_of(config, metrics, follower.unhealthy, follower.unready),
            tariff=config.tariff,
            time_zone=config.timezone_of,
            model=partial(_builtin_of, roll),
            roll=roll,
            roll_problem=follower.incomplete,
            symptoms=symptoms,
            is_builtin={builtin_model().id: True},
        )
        server = stack.enter_context(closing(HttpServer(config.http, backend)))
        log.info("dashboard and metrics at %s", server.url)
        asyncio.run(serve())


def _builtin_of(roll: Roll, meter: str) -> Model | None:
    """Other models stay with the workers."""
    live, _ = roll.details([meter])[meter]
    return builtin_model() if live and live.get("model") == builtin_model().id else None
