"""What /healthz, /readyz and the gauges say of a worker. Read from other threads."""

import time
from collections.abc import Callable, Iterator

from prometheus_client.metrics_core import GaugeMetricFamily

from wattsplit.cluster.partition import Partition
from wattsplit.cluster.roster import advice
from wattsplit.cluster.worker import Holding, Worker
from wattsplit.outputs.metrics import Metrics

MOST_FAILURES = 3  # in a row; a take-over may cause one or two

_BY_PARTITION: dict[str, tuple[str, Callable[[Holding, Partition], float]]] = {
    "lag_messages": ("Messages that wait.", lambda held, _: max(held.lag, held.fed_lag)),
    "lag_seconds": (
        "How long the last message had waited.",
        lambda _, part: part.batcher.waited_s,
    ),
    "meters": ("Known meters.", lambda _, part: len(part.intake.models)),
    "opening_seconds": ("From the lease to serving.", lambda held, _: held.opening_s),
}


class Health:
    """It answers from the start, before there is a worker."""

    def __init__(self, metrics: Metrics, stall_s: float) -> None:
        self.worker: Worker | None = None
        self._stall_s, self._start_s = stall_s, time.monotonic()

        def total(read: Callable[[Partition], float]) -> Callable[[], float]:
            return lambda: sum(read(partition) for _, _, partition in self._open())

        metrics.registry.register(self)
        metrics.watch("connected", "Whether NATS and its MQTT listener answer.", self._is_connected)
        metrics.watch("healthy", "Whether /healthz passes.", lambda: not self.unhealthy())
        metrics.watch(
            "cluster_workers",
            "Workers in the cluster.",
            lambda: len(self.worker.workers) if self.worker else 0,
        )
        metrics.watch_fleet(
            model_bytes=total(lambda p: p.output.model_bytes),
            meters=total(lambda p: len(p.intake.models)),
            active=total(lambda p: p.output.active_meters),
            outbox=total(lambda p: len(p.publisher.outbox)),
            windows=total(lambda p: p.output.windows_due),
        )

    def unhealthy(self) -> str | None:
        since_s = time.monotonic() - self._stall_s
        if (self.worker.heard_s if self.worker else self._start_s) < since_s:
            return "nothing is heard from JetStream"
        for number, holding in self._holdings().items():
            if holding.failures >= MOST_FAILURES:
                return f"partition {number}: {holding.trouble}"
            if holding.lag < 0:
                return f"the input stream of partition {number} is behind its journal"
            if holding.progress_s < since_s:
                return f"partition {number} is not being processed"
        return None

    def unready(self) -> str | None:
        if not self._is_connected():
            return "not connected to NATS and its MQTT listener"
        if trouble := self.unhealthy():
            return trouble
        if any(not (each.is_leaving or each.serving) for each in self._holdings().values()):
            return "replaying a journal"
        # A restart mends neither of these, so they are not for /healthz.
        for number, _, partition in self._open():
            if lost := list(partition.roster.lost):
                return advice(lost[0])
            if partition.batcher.dropped_s > time.monotonic() - self._stall_s:
                return f"the input stream of partition {number} has dropped unread messages"
        return None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def family(name: str, text: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"wattsplit_partition_{name}", text, labels=["partition"])

        serving = self._open()
        owned, numbers = family("owned", "Whether this worker serves it."), {n for n, *_ in serving}
        for number in range(self.worker.count if self.worker else 0):
            owned.add_metric([str(number)], number in numbers)
        yield owned
        for name, (text, read) in _BY_PARTITION.items():
            gauge = family(name, text)
            for number, holding, partition in serving:
                gauge.add_metric([str(number)], read(holding, partition))
            yield gauge

    def _is_connected(self) -> bool:
        return self.worker is not None and self.worker.is_connected

    def _holdings(self) -> dict[int, Holding]:
        return self.worker.holdings.copy() if self.worker else {}

    def _open(self) -> list[tuple[int, Holding, Partition]]:
        return [(n, each, part) for n, each in self._holdings().items() if (part := each.serving)]
