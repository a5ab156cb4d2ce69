"""Tells the roll of the meters: from the partitions' news, and from their buckets."""

import asyncio
import time

from nats.aio.msg import Msg

from wattsplit.cluster import news
from wattsplit.cluster.expiry import PartitionExpiry
from wattsplit.cluster.session import Session
from wattsplit.cluster.states import StateBucket
from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.config import Config


class Rolling:
    def __init__(self, config: Config, roll: Roll) -> None:
        self.faults: news.Faults = {}  # replaced whole, for other threads
        self.turn = asyncio.Lock()  # held while another thread has the roll
        self._config, self._roll = config, roll
        self._faults: dict[int, news.Faults] = {}  # by partition

    async def take(self, message: Msg) -> None:
        items = news.read(message.subject, message.data)
        async with self.turn:
            match message.subject:
                case news.HEARD:
                    self._roll.on_heard(items)
                case news.LIVE:
                    self._roll.on_results([(meter, "live", text.encode()) for meter, text in items])
                case news.EXPIRED:
                    self._roll.on_expire(items)
                case news.FAULTS:
                    self._take_faults(*items)

    async def call(self, session: Session, count: int) -> None:
        """Make up for the news that was missed."""
        roll, present = self._roll, set[str]()
        for number in range(count):
            states = StateBucket(session, number)
            await states.read()
            expiry = PartitionExpiry(self._config, states)
            for meter, (heard_s, quiet_s) in states.heard.items():
                if not expiry.is_due(meter):
                    present.add(meter)
                if meter in present or meter in roll.table.rows:
                    self._hear(meter, heard_s, quiet_s)
        since_s = time.time() - self._config.limits.stray_s
        absent = roll.table.rows.keys() - present
        roll.on_expire([meter for meter in absent if (roll.heard_s(meter) or since_s) < since_s])

    def _hear(self, meter: str, heard_s: float, quiet_s: float) -> None:
        """A state is some readings old. Its owner would have saved it at a silence."""
        own_s = self._roll.heard_s(meter) or 0.0
        if own_s < heard_s or not (
            self._roll.has_heard(meter) or (own_s > heard_s and not quiet_s)
        ):
            heard_s = max(heard_s, own_s)
            self._roll.on_heard([(meter, heard_s, quiet_s and quiet_s + time.time() - heard_s)])

    def _take_faults(self, partition: int, faults: news.Faults) -> None:
        before, self._faults[partition] = self._faults.get(partition, {}), faults
        for meter in faults:
            self._roll.expect(meter)
        for meter in before.keys() - faults.keys():
            self._roll.give_up(meter)
        if faults != before:
            self.faults = {n: its for each in self._faults.values() for n, its in each.items()}
