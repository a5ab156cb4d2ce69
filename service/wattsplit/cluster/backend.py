"""What a worker and the fleet process both offer over HTTP."""

from collections.abc import Callable
from functools import partial

from prometheus_client import generate_latest

from wattsplit.cluster import ordering
from wattsplit.outputs.metrics import Metrics
from wattsplit.settings.config import Config, HistorySettings
from wattsplit.store.history.recorder import History
from wattsplit.web.backend import Backend
from wattsplit.web.forgetting import outlasting_anywhere

Check = Callable[[], str | None]

_ELSEWHERE = "a worker keeps no list of meters: run `wattsplit fleet`, and ask that"
_OUTSIDE = (
    "NATS gives out nothing of it any more, but its servers' files keep the bytes of deleted "
    "readings and states until they are rewritten.",
    "What is outside NATS and the state folders stays: its login and MQTT session, backups, "
    "exports, logs, and what subscribers or Prometheus have stored.",
)


def backend_of(config: Config, metrics: Metrics, health: Check, ready: Check) -> Backend:
    return Backend(
        partial(generate_latest, metrics.registry),
        health,
        ready,
        History(config.state_dir, HistorySettings(enabled=False)),
        roll_problem=lambda: _ELSEWHERE,
        forget=partial(ordering.forget, config, partial(metrics.warn, "nats")),
        outlasting=lambda meter: [*outlasting_anywhere(config, meter), *_OUTSIDE],
    )
