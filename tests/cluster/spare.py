"""A partition that a test turns by hand."""

from copy import copy
from itertools import count

import orjson

from cluster_support import PARTITIONS
from serve_support import START
from support import wait_for
from wattsplit.cluster import layout
from wattsplit.cluster.models import Models
from wattsplit.cluster.partition import Partition
from wattsplit.cluster.shared import Shared
from wattsplit.outputs.metrics import Metrics
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router

SPARE = count(100)  # numbers that no worker serves


class Spare:
    """A partition with stores of its own. Its meters draw 600 W."""

    def __init__(self, cluster, folder, **settings):
        self.config, self._cluster = cluster.config(state_dir=folder, **settings), cluster
        self.models = Models(self.config, print)
        self._take_a_number()

    def _take_a_number(self):
        self.number = next(SPARE)
        self.journal = layout.journal_stream(self.number)
        self.bucket = layout.state_bucket(self.number)

    def run(self, work):
        async def make(session):
            self.session, self.js = session, session.js
            config = self.config
            parts = config, Router.of(config), PlugTable(config), session, self.models, Metrics()
            self.shared = Shared("test", *parts, PARTITIONS, {})
            await self._make_stores()
            return await work()

        return self._cluster.call(make)

    async def neighbour(self):
        """Another partition of the same worker."""
        other = copy(self)
        other._take_a_number()
        await other._make_stores()
        return other

    async def _make_stores(self):
        name, subjects = layout.input_stream(self.number), [f"wattsplit-in.{self.number}.>"]
        await self.session.patiently(self.js.add_stream, name=name, subjects=subjects)
        await self.session.patiently(self.js.add_stream, name=self.journal)
        await self.session.patiently(self.js.create_key_value, bucket=self.bucket)

    async def open(self):
        partition = Partition(self.number, self.shared)
        await partition.open(lambda: None)
        return partition

    async def send(self, meter, minutes, command="settle"):
        """Gives the number of the last message."""
        messages = [("reading", {"ts": START + 60 * minute, "power_w": 600}) for minute in minutes]
        for kind, payload in messages + [("command", {"command": command})] * bool(command):
            subject = f"wattsplit-in.{self.number}.{meter}.{kind}"
            last = await self.session.patiently(self.js.publish, subject, orjson.dumps(payload), 60)
        return last.seq

    async def play(self, partition, meter, minutes, command="settle"):
        last = await self.send(meter, minutes, command)
        while partition.journal.position < last:
            await partition.turn()

    async def save(self, *meters):
        partition = await self.open()
        for meter in meters:
            await self.play(partition, meter, range(20))
        await partition.hand_over()
        await partition.close()

    def key(self, meter):
        return f"$KV.{self.bucket}.state.{meter}"


def counted_kwh(bus, meter, until):
    """Each value that was published, once that of minute `until` has come."""

    def windows():
        return [orjson.loads(data) for data in bus.raw(f"wattsplit/{meter}/window") if data]

    wait_for(lambda: any(START + 60 * (until - 1) in each["ts"] for each in windows()))
    return [each["import_kwh"] for each in windows()]
