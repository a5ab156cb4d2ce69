"""A fleet with its intake and timers, on clocks that the test sets."""

import json
from collections import Counter

import orjson
import pytest

from wattsplit.core.fleet import Fleet
from wattsplit.core.intake import Intake
from wattsplit.core.jobs import Job, numbered
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit_models.model import Model


class Served:
    def __init__(self, model=None, **settings):
        self.config, self.model = Config.model_validate(settings), model or Model.blank()
        self.router = Router.of(self.config)
        self.fleet = Fleet(self.config, self.router, lambda key: self.model)
        self.dropped, self.messages = Counter(), []
        self.intake = Intake(
            self.config.limits,
            self.router,
            PlugTable(self.config),
            lambda meter: "key",
            lambda why, _: self.dropped.update([why]),
        )
        self.seq, self.listened_s = 1, 0.0

    def send(self, arrival_s, payload, topic="wattsplit/home/reading"):
        """`arrival_s` is by the service's wall clock."""
        self._work(self.intake.inputs(topic, json.dumps(payload).encode(), arrival_s, False))

    def listen(self, seconds):
        """Real time passes, with the broker in reach."""
        until_s = self.listened_s + seconds
        while self.listened_s < until_s:
            self.listened_s = min(self.listened_s + 5, until_s)
            self._work([])

    def restart(self):
        saved = self.fleet.work(Job(save_before=self.seq, save_count=100)).saved
        self.fleet = Fleet(self.config, self.router, lambda key: self.model)
        self.fleet.work(Job(saved, clock_s=self.listened_s))

    def settle(self, meter="home", command="settle"):
        self.send(0, {"command": command}, f"wattsplit/{meter}/command")

    def results(self, kind, meter="home"):
        return [orjson.loads(data) for m, k, data in self.messages if (m, k) == (meter, kind)]

    def live(self, field, meter="home"):
        return [each.get(field) for each in self.results("live", meter)]

    def faults(self):
        return [alert["fault"] for alert in self.results("alert") if alert["kind"] == "signal"]

    def kwh(self, meter="home"):
        """The lifetime counters, once all is settled."""
        self.settle(meter)
        last = self.results("window", meter)[-1]
        return last["other_kwh"] + sum(each["energy_kwh"] for each in last["appliances"].values())

    def _work(self, inputs):
        entries, self.seq = numbered(inputs, self.seq), self.seq + len(inputs)
        output = self.fleet.work(Job(entries=entries, settle_s=9, clock_s=self.listened_s))
        assert not output.problems
        self.messages += output.messages
        self.dropped.update(why for _, why in output.dropped)
        if output.timers:
            self._work(output.timers)


@pytest.fixture
def serve():
    return Served
