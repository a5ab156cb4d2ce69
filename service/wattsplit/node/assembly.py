"""Puts the service together from its configuration, and runs it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest

from wattsplit.bus.client import make_client
from wattsplit.bus.keepalive import keeping_alive
from wattsplit.learning.learner import Learner
from wattsplit.learning.metrics import LearningMetrics
from wattsplit.node import health
from wattsplit.node.bell import Bell
from wattsplit.node.custody import Custody
from wattsplit.node.outlasting import outlasting
from wattsplit.node.service import Service
from wattsplit.node.workers import start_workers
from wattsplit.outputs.homeassistant import HomeAssistant
from wattsplit.outputs.homeassistant_alerts import HomeAssistantAlerts
from wattsplit.outputs.meter_metrics import MeterMetrics
from wattsplit.outputs.metrics import Metrics
from wattsplit.outputs.observer import Observer
from wattsplit.outputs.reviser import Reviser
from wattsplit.outputs.roll.health import Symptoms
from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.roll.search import RollMetrics
from wattsplit.outputs.sources import SourceMetrics, SourceWatch
from wattsplit.past.handover import Handover
from wattsplit.past.importer import Importer
from wattsplit.settings.config import Config
from wattsplit.sources.router import Router
from wattsplit.store.copies import Copies
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.store.journal import Journal
from wattsplit.store.models import Archive, GivenModels
from wattsplit.web.backend import Backend
from wattsplit.web.server import HttpServer

log = logging.getLogger("wattsplit")


@dataclass(frozen=True)
class Running:
    service: Service
    registry: CollectorRegistry
    meter_metrics: MeterMetrics
    http_url: str | None
    learner: Learner
    reviser: Reviser
    importer: Importer
    roll: Roll


def run(
    config: Config,
    stop: threading.Event,
    observers: Sequence[Observer] = (),
    on_ready: Callable[[Running], None] = lambda running: None,
) -> None:
    """Serve until `stop` is set. `on_ready` is called once, when readings can arrive."""
    router, metrics = Router.of(config), Metrics()
    make_client(config.broker)  # a bad password file or certificate stops us before any work
    with ExitStack() as stack:
        journal = stack.enter_context(closing(Journal(config.state_dir, fsync=config.fsync)))
        custody = Custody(config, journal, stack.enter_context(closing(Copies(config.state_dir))))
        given = GivenModels(config, Archive(config.state_dir), partial(metrics.error, "model"))
        workers = stack.enter_context(
            closing(start_workers(config, given.shared_key or given.builtin_key))
        )
        configured = [*config.homeassistant.meters, *config.meters]
        days = DayStore(config.state_dir, months=config.limits.day_months, fsync=config.fsync)
        stack.callback(days.close)
        roll = stack.enter_context(closing(Roll(days, configured)))
        history = History(
            config.state_dir / "history.sqlite", config.history, configured, fsync=config.fsync
        )
        stack.callback(history.close)
        roll.join(history)
        learner = Learner(config, given, history)
        stack.callback(learner.close)
        reviser = Reviser(history, config.timezone_of, learner.since_ts)
        stack.callback(reviser.close)
        handover = Handover(history, learner, reviser, roll)
        importer = stack.enter_context(closing(Importer(config, history, handover)))
        sources = SourceWatch(
            router,
            roll,
            config.silence_s,
            lambda: service.link.clock.now_s,
            lambda meter, alert: service.alert(meter, alert),
        )
        meter_metrics = MeterMetrics(
            config.metrics,
            configured,
            roll.is_silent,
            lambda: service.is_current,
            learner.drift,
        )
        starter = _Starter(lambda: on_ready(running))
        everyone = [roll, sources, _Historian(history), reviser, meter_metrics]
        everyone.append(HomeAssistant(config.homeassistant, reviser.found))
        everyone += [
            HomeAssistantAlerts(config.homeassistant),
            learner,
            handover,
            importer,
            *observers,
            starter,
        ]
        service = Service(
            config,
            journal,
            custody,
            given,
            learner.model_key,
            learner.plugs.table,
            workers,
            metrics,
            everyone,
            history,
            days,
            stack.enter_context(closing(Bell())),
        )
        service.intake.watch = sources.take
        service.intake.has_moved = learner.has_moved
        learner.plugs.why_unheard = service.link.why_unheard
        health.watch(service, history)
        metrics.registry.register(SourceMetrics(lambda: sources.faults))
        metrics.registry.register(RollMetrics(roll.table, partial(_symptoms, sources, learner)))
        metrics.registry.register(meter_metrics)
        metrics.registry.register(LearningMetrics(learner, config.metrics.max_meters))
        metrics.watch_count("history_errors", "Failed writes of history.", lambda: history.errors)
        metrics.watch_count("history_dropped", "Results lost to history.", lambda: history.dropped)
        url = None
        if config.http.enabled:
            backend = _backend(service, history, learner, roll, sources)
            notes = partial(outlasting, config, given)
            server = HttpServer(config.http, replace(backend, importer=importer, outlasting=notes))
            stack.callback(server.close)
            log.info("dashboard and metrics at %s", url := server.url)
        running = Running(
            service, metrics.registry, meter_metrics, url, learner, reviser, importer, roll
        )
        stack.enter_context(keeping_alive(config.broker, router.keepalives))
        stack.callback(service.link.close, 0.0)  # after an error, the will says that we are gone
        stack.callback(service.forgetting.close)
        service.run(stop)


def _backend(
    service: Service, history: History, learner: Learner, roll: Roll, sources: SourceWatch
) -> Backend:
    return Backend(
        metrics=partial(generate_latest, service.metrics.registry),
        health=partial(health.unhealthy, service, history),
        ready=partial(health.unready, service, history, learner),
        history=history,
        tariff=service.config.tariff,
        time_zone=service.config.timezone_of,
        model=service.context.model,
        model_labels=service.context.labels,
        learner=learner,
        roll=roll,
        symptoms=partial(_symptoms, sources, learner),
        state_dir=service.config.state_dir.resolve(),
        forget=service.forgetting.forget,
    )


def _symptoms(sources: SourceWatch, learner: Learner) -> Symptoms:
    drifts = {meter: each.state.drift or 0.0 for meter, each in learner.meters.copy().items()}
    return Symptoms(sources.faults, drifts)


class _Historian(Observer):
    def __init__(self, history: History) -> None:
        self._history = history

    def follows(self, meter: str) -> bool:
        return self._history.keeps(meter)

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        self._history.record(meter, kind, payload)

    def on_expire(self, meters: list[str]) -> None:
        self._history.expire(meters)

    def holds(self, meter: str) -> bool:
        return self._history.settings.enabled and bool(self._history.reader.meter(meter))


class _Starter(Observer):
    def __init__(self, on_ready: Callable[[], None]) -> None:
        self._waiting = [on_ready]

    def on_connect(self) -> None:
        if self._waiting:
            self._waiting.pop()()
