"""A partition's bucket: each meter's saved state, and the model that is assigned to it.

Its key `known` says only that, so that the loss of its state shows. `topics` names its sources that
have ever given a reading, and `forget` is there while it is being forgotten.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js.errors import APIError

from wattsplit.cluster.layout import state_bucket
from wattsplit.cluster.reader import PAGE, Stored, StreamReader, read_all
from wattsplit.cluster.session import EXPECTED_REVISION, WRONG_SEQUENCE, Outdated, Session
from wattsplit.cluster.subjects import key_of, meter_of
from wattsplit.core import lifetime
from wattsplit.core.jobs import BLANK, Heard, Saved
from wattsplit.core.member import has_work, saved_counters
from wattsplit.outputs.roll.health import USUAL_QUIET_S

EVERY_METER = "."  # no meter's id
_AT_ONCE = 200

Headers = dict[str, str]


class Listed(NamedTuple):
    model: str
    is_active: bool


class Idle(NamedTuple):
    """A meter that was silent when it was last saved."""

    since_s: float
    is_stray: bool


class Order(NamedTuple):
    """To forget a meter."""

    revision: int
    stored_s: float


def key_subject(partition: int, kind: str, meter: str) -> str:
    return f"$KV.{state_bucket(partition)}.{kind}.{key_of(meter)}"


async def assign(session: Session, partition: int, meter: str, key: str | None) -> None:
    """With no key, the assignment is taken back."""
    subject = key_subject(partition, "model", meter)
    headers = {"Model": key} if key else {"KV-Operation": "DEL"}
    await session.patiently(session.js.publish, subject, (key or "").encode(), headers=headers)


class StateBucket:
    """Headers say all that is needed until a meter wakes, so a take-over reads no state.

    `check` raises if another worker has taken the partition over.
    """

    def __init__(
        self, session: Session, partition: int, check: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self.assigned: dict[str, str] = {}  # the keys of models, by meter
        self.orders: dict[str, Order] = {}
        self.idle: dict[str, Idle] = {}  # the earliest first
        self.heard: dict[str, tuple[float, float]] = {}  # when, and how long it may then be quiet
        self.topics: dict[str, list[str]] = {}
        self.known: set[str] = set()  # the meters that have ever had a state
        self.revision = 0  # the bucket's latest that we know of
        self.last_entry = 0  # of the journal, in any state that was there at first
        self._session, self._check = session, check
        self._stream = f"KV_{state_bucket(partition)}"
        self._subject = partial(key_subject, partition)
        self._revisions: dict[str, int] = {}
        changing = [self._subject(kind, "*") for kind in ("model", "forget")]
        self._changes = StreamReader(
            session, self._stream, 0, headers_only=True, filter_subjects=changing
        )

    async def open(self) -> dict[str, Listed]:
        """As `read`, for the partition's owner."""
        listed = await self.read()
        unmarked = list(self._revisions.keys() - self.known)
        for first in range(0, len(unmarked), _AT_ONCE):
            await asyncio.gather(*map(self._mark, unmarked[first : first + _AT_ONCE]))
        return listed

    async def read(self) -> dict[str, Listed]:
        """The meters that have a state, and are not being forgotten."""
        listed = {}
        self.revision = (await self._session.stream(self._stream))["state"]["last_seq"]
        self._changes.position = self.revision
        async for stored in read_all(self._session, self._stream, headers_only=True):
            kind, meter, headers = _read(stored.message)
            if kind == "known":
                self.known.add(meter)
            elif kind == "topics":
                self.topics[meter] = json.loads(headers.get("Topics", "[]"))
            elif kind == "state":
                self._note_state(meter, stored.seq, stored.stored_s, headers)
                if "Seq" in headers:
                    seq, model = int(headers["Seq"]), headers.get("Model", BLANK)
                    listed[meter] = Listed(model, "Active" in headers)
                    self.last_entry = max(self.last_entry, seq)
                    self.note_heard([(meter, *_heard(headers, stored.stored_s))])
            else:
                self._note_change(stored)
        for meter in self.orders:
            listed.pop(meter, None)
            self.disown(meter)
        return listed

    async def refresh(self) -> None:
        """Take in new assignments and orders."""
        while page := await self._changes.fetch(PAGE):
            for stored in page:
                self._note_change(stored)

    async def close(self) -> None:
        await self._changes.close()

    async def load(self, meters: Iterable[str]) -> list[Saved]:
        return await asyncio.gather(*map(self._get, meters))

    async def store(self, states: list[Saved]) -> None:
        await asyncio.gather(*map(self._put, states))
        await asyncio.gather(*map(self._mark, {saved.meter for saved in states} - self.known))

    async def store_topics(self, meter: str, topics: list[str]) -> None:
        subject, headers = self._subject("topics", meter), {"Topics": json.dumps(topics)}
        await self._session.patiently(self._session.js.publish, subject, b"", headers=headers)

    def note_heard(self, news: list[Heard]) -> None:
        for meter, arrival_s, quiet_s in news:
            if arrival_s or meter in self.heard:
                self.heard[meter] = arrival_s or self.heard[meter][0], quiet_s

    def disown(self, meter: str) -> None:
        """Its keys are about to be deleted."""
        self.known.discard(meter)
        for each in (self.idle, self.heard, self.topics, self._revisions):
            each.pop(meter, None)

    async def delete(self, meter: str) -> None:
        for kind in ("known", "state"):
            await self._session.purge(self._stream, self._subject(kind, meter), self.revision)

    async def close_order(self, meter: str, order: Order) -> None:
        await self._session.purge(self._stream, self._subject("forget", meter), order.revision)
        self.assigned.pop(meter, None)
        if self.orders[meter] == order:
            del self.orders[meter]

    async def _mark(self, meter: str) -> None:
        session = self._session
        ack = await session.patiently(session.js.publish, self._subject("known", meter), b"")
        self.revision = max(self.revision, ack.seq)
        self.known.add(meter)

    async def _get(self, meter: str) -> Saved:
        """One that has gone is empty."""
        found = await self._session.last(self._stream, self._subject("state", meter))
        if not found:
            self._revisions.pop(meter, None)
            return Saved(meter, 0, BLANK, b"")
        headers = found.headers or {}
        if (found.seq or 0) < self._revisions.get(meter, 0):
            raise Outdated(f"the state of meter {meter} is not the one that was listed")
        self._revisions[meter] = found.seq or 0
        if "Seq" not in headers:
            return Saved(meter, 0, BLANK, b"")
        return Saved(meter, int(headers["Seq"]), headers.get("Model", BLANK), found.data or b"")

    async def _put(self, saved: Saved) -> None:
        """Never over a later state. Every worker that has applied an entry has the same one."""
        session, meter, facts = self._session, saved.meter, _headers(saved)
        facts["Heard"] = "{} {}".format(*self.heard.get(meter, (0, 0)))
        while True:
            headers = facts | {EXPECTED_REVISION: str(self._revisions.get(meter, 0))}
            try:
                ack = await session.patiently(
                    session.js.publish, self._subject("state", meter), saved.state, headers=headers
                )
            except APIError as error:
                if error.err_code not in WRONG_SEQUENCE:
                    raise
                found = await self._get(meter)
                if not found.state and self._check:  # the next owner may have forgotten it
                    await self._check()
                if found.seq < saved.seq:
                    continue
                self._note_state(meter, self._revisions[meter], time.time(), _headers(found))
            else:
                self._note_state(meter, ack.seq, time.time(), facts)
                self.revision = max(self.revision, ack.seq)
            return

    def _note_state(self, meter: str, revision: int, stored_s: float, headers: Headers) -> None:
        self._revisions[meter] = revision
        self.idle.pop(meter, None)
        if "Seq" in headers and "Active" not in headers:
            self.idle[meter] = Idle(stored_s, "Stray" in headers)

    def _note_change(self, stored: Stored) -> None:
        kind, meter, headers = _read(stored.message)
        if kind == "forget":
            self.orders[meter] = Order(stored.seq, stored.stored_s)
        elif "Model" in headers:
            self.assigned[meter] = headers["Model"]
        else:
            self.assigned.pop(meter, None)


def _read(message: Msg) -> tuple[str, str, Headers]:
    kind, _, key = message.subject.split(".", 2)[2].partition(".")
    return kind, meter_of(key), message.headers or {}


def _heard(headers: Headers, stored_s: float) -> tuple[float, float]:
    if "Heard" not in headers:  # format 1
        return stored_s, USUAL_QUIET_S if "Active" in headers else 0
    heard_s, quiet_s = map(float, headers["Heard"].split())
    return heard_s, quiet_s


def _headers(saved: Saved) -> Headers:
    headers = {"Seq": str(saved.seq)} | ({"Model": saved.model} if saved.model else {})
    if has_work(saved):
        return headers | {"Active": "1"}
    return headers | ({"Stray": "1"} if lifetime.is_stray(saved_counters(saved)) else {})
