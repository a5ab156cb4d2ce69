"""Keeps the intake and the observers in step with the meters that the fleet has."""

from wattsplit.core import jobs
from wattsplit.core.jobs import BLANK, Entry, JobOutput
from wattsplit.node.observers import Observers
from wattsplit.outputs.metrics import Metrics
from wattsplit.store.models import GivenModels


class Census:
    def __init__(
        self, models: dict[str, str], observers: Observers, given: GivenModels, metrics: Metrics
    ) -> None:
        """`models` are the intake's."""
        self.models = models
        self.forgotten: set[str] = set()  # those that the fleet has just dropped
        self._observers, self._given, self._metrics = observers, given, metrics

    def before(self, entries: list[Entry]) -> None:
        for _, kind, sample in entries:
            if kind == jobs.SWAP:
                self.models[sample.meter] = str(sample.values["model"])
                self._observers.show_model(sample.meter)
            elif kind == jobs.READING:  # its swap may have been in a damaged row
                self.models.setdefault(sample.meter, BLANK)
            elif kind == jobs.EXPIRE:
                self.models.pop(sample.meter, None)

    def after(self, output: JobOutput) -> None:
        for kind, meter, text in output.problems:
            self._metrics.error(kind, f"meter {meter}: {text}")
            if kind == "model" and meter in self.models:  # its next reading swaps to a fresh copy
                self._given.mend(self.models[meter])
                self.models[meter] = BLANK
        if output.heard:
            self._observers.tell("on_heard", output.heard)
        self._observers.show(output.messages)
        if expired := [meter for meter in output.expired if meter not in self.models]:
            self._observers.expire(expired)
        for meter in output.forgotten:
            self.models.pop(meter, None)
            self.forgotten.add(meter)
