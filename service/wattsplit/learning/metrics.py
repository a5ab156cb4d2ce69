"""Prometheus series for learning. Drift is among each meter's own."""

from collections import Counter

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from wattsplit.learning.learner import Learner
from wattsplit.learning.rounds import OUTCOMES
from wattsplit.learning.schedule import PHASES


class LearningMetrics:
    def __init__(self, learner: Learner, max_meters: int) -> None:
        self._learner, self._max_meters = learner, max_meters

    def collect(self) -> list[Metric]:
        phases = [(meter, each.phase) for meter, each in self._learner.meters.copy().items()]
        each = GaugeMetricFamily(
            "wattsplit_learning_phase",
            "1 for a meter's phase of learning, and what it is waiting for.",
            labels=["meter", "phase", "waiting_for"],
        )
        for meter, phase in phases[: self._max_meters]:
            each.add_metric([meter, phase.phase, phase.waiting_for], 1)
        meters = GaugeMetricFamily(
            "wattsplit_learning_meters", "Meters that keep history, by phase.", labels=["phase"]
        )
        counts = Counter(phase.phase for _, phase in phases)
        for name in PHASES:
            meters.add_metric([name], counts[name])
        rounds = CounterMetricFamily(
            "wattsplit_learning_rounds", "Rounds of learning, by outcome.", labels=["outcome"]
        )
        for outcome in OUTCOMES:
            rounds.add_metric([outcome], self._learner.rounds[outcome])
        return [each, meters, rounds]
