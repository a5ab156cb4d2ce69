"""The service's Prometheus metrics, and the log lines that go with its troubles."""

import logging
import math
import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics_core import CounterMetricFamily

from wattsplit.core import intake
from wattsplit.core.fleet import COMMANDS
from wattsplit.core.jobs import JobOutput
from wattsplit_models.minutes import FLAG_NAMES

LOG_EVERY_S = 60  # for each kind of trouble; the counters have the rest

_DROPS = {
    "late": "its minute is already answered (to replay old data, send the reset command)",
    "too_soon": "a second reading in one minute, and no time to place it by",
    "future": "its time jumped ahead of our clock: it is kept only if the next ones follow on",
    "rate_limited": "over limits.readings_per_minute",
}
_OUTCOMES = ("accepted", "redelivered", "overload", "expired", *_DROPS, *intake.OUTCOMES)
_ERRORS = ("storage", "model", "state", "meter", "observer")
_COUNTERS = {
    "readings": ("Messages and readings, by what became of them.", "outcome", _OUTCOMES),
    "commands": ("Commands that were answered.", "command", (*COMMANDS, "unknown")),
    "results": (
        "Results that were made.",
        "kind",
        ("live", "window", "event", "day", "alert", "reply"),
    ),
    "result_flags": ("Live results that carried a flag.", "flag", FLAG_NAMES),
    "errors": ("Failures that the service outlived.", "kind", _ERRORS),
    "results_refused": ("Results that the broker refused for good.", None, ()),
    "gaps": ("Times that a meter's readings had a hole.", None, ()),
    "lost_kwh": ("Energy in gaps that nothing could fill, at the usual load.", None, ()),
    "model_swaps": ("Times that a meter changed its model.", None, ()),
    "connections": ("Connections to the broker.", None, ()),
    "sessions_lost": ("Times that the broker had forgotten our session.", None, ()),
}
_SECONDS = (5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.5, 2.5)
_HISTOGRAMS = {
    "step_seconds": ("Time to answer a minute.", _SECONDS),
    "window_seconds": ("Time to settle a window.", _SECONDS),
    "commit_seconds": ("Time to make a batch of inputs durable.", _SECONDS),
    "obsa_distance_watts": (
        "Distance between a window and its best patterns.",
        (10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000),
    ),
    "unexplained_ratio": (
        "Share of a window's load that is in `other`.",
        (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1),
    ),
}

Read = Callable[[], float]

log = logging.getLogger("wattsplit")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="wattsplit", registry=registry)
        self._counters: dict[tuple[str, str | None], Counter] = {}
        for name, (text, label, values) in _COUNTERS.items():
            counter = Counter(
                f"wattsplit_{name}", text, [label] if label else [], registry=registry
            )
            self._counters[name, None] = counter
            self._counters |= {(name, value): counter.labels(value) for value in values}
        self._histograms = {
            name: Histogram(f"wattsplit_{name}", text, buckets=buckets, registry=registry)
            for name, (text, buckets) in _HISTOGRAMS.items()
        }
        self._logged_s: dict[str, float] = {}

    def count(self, name: str, label: str | None = None, amount: float = 1) -> None:
        self._counters[name, label].inc(amount)

    def observe(self, name: str, *values: float) -> None:
        observe = self._histograms[name].observe
        for value in values:
            observe(value)

    def reject(self, outcome: str, detail: str = "") -> None:
        self.count("readings", outcome)
        if detail:
            self.warn(outcome, f"skipped a message ({outcome}): {detail}")

    def error(self, kind: str, text: str) -> None:
        self.count("errors", kind)
        if kind in ("model", "state"):  # rare, and each names another file or meter
            log.error("%s", text)
        else:
            self.warn(kind, text)

    def warn(self, about: str, text: str) -> None:
        if (now_s := time.monotonic()) - self._logged_s.get(about, -math.inf) >= LOG_EVERY_S:
            self._logged_s[about] = now_s
            log.warning("%.500s", text)

    def record(self, output: JobOutput) -> None:
        for key, amount in output.counts.items():
            self._counters[key].inc(amount)
        for meter, outcome in output.dropped:
            self.reject(outcome, f"meter {meter}: {_DROPS[outcome]}")
        for meter, alert in output.alerts:
            self.count("lost_kwh", amount=alert.get("lost_kwh", 0))
            if "fault" in alert:  # the others are for the household, not the operator
                log.warning("meter %s: %s (%s)", meter, alert["text"], alert["fault"])
        self.observe("step_seconds", *output.step_s)
        if output.window_s:
            self.observe("window_seconds", *output.window_s)
            self.observe("obsa_distance_watts", *output.distance_w)
            self.observe("unexplained_ratio", *output.unexplained)

    def watch(self, name: str, text: str, read: Read) -> None:
        """A gauge that is read at each scrape."""
        Gauge(f"wattsplit_{name}", text, registry=self.registry).set_function(read)

    def watch_fleet(self, model_bytes: Read, meters: Read, active: Read, **backlogs: Read) -> None:
        """The gauges that both runtimes have. `backlogs` are by queue."""
        self.watch("models_loaded_bytes", "Memory in models.", model_bytes)
        self._watch_each("backlog_messages", "Work that waits in the service.", "queue", backlogs)
        states = {"active": active, "stale": lambda: meters() - active()}
        self._watch_each("meters", "Known meters; a stale one has gone silent.", "state", states)

    def _watch_each(self, name: str, text: str, label: str, reads: dict[str, Read]) -> None:
        gauge = Gauge(f"wattsplit_{name}", text, [label], registry=self.registry)
        for value, read in reads.items():
            gauge.labels(value).set_function(read)

    def watch_count(self, name: str, text: str, read: Read) -> None:
        """A counter that is kept elsewhere."""

        class Kept:
            def collect(self) -> list[CounterMetricFamily]:
                return [CounterMetricFamily(f"wattsplit_{name}", text, read())]

        self.registry.register(Kept())
