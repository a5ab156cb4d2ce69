"""A partition's bucket: each meter's saved state, and the model that is assigned to it.

A third key says only that the meter is known, so that the loss of its state shows.
"""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js.errors import APIError, NotFoundError

from wattsplit.cluster.layout import state_bucket
from wattsplit.cluster.reader import PAGE, StreamReader, read_all
from wattsplit.cluster.session import EXPECTED_REVISION, WRONG_SEQUENCE, Outdated, Session
from wattsplit.cluster.subjects import key_of, meter_of
from wattsplit.core.jobs import BLANK, Saved
from wattsplit.core.member import has_work

EVERY_METER = "."  # no meter's id
_AT_ONCE = 200


class Listed(NamedTuple):
    model: str
    is_active: bool


async def assign(session: Session, partition: int, meter: str, key: str | None) -> None:
    """With no key, the assignment is taken back."""
    subject = f"$KV.{state_bucket(partition)}.model.{key_of(meter)}"
    headers = {"Model": key} if key else {"KV-Operation": "DEL"}
    await session.patiently(session.js.publish, subject, (key or "").encode(), headers=headers)


class StateBucket:
    """Headers say all that is needed until a meter wakes, so a take-over reads no state."""

    def __init__(self, session: Session, partition: int) -> None:
        self.assigned: dict[str, str] = {}  # the keys of models, by meter
        self.known: set[str] = set()  # the meters that have ever had a state
        self.revision = 0  # the bucket's latest that we know of
        self.last_entry = 0  # of the journal, in any state that was there at first
        self._session, bucket = session, state_bucket(partition)
        self._stream, self._prefix = f"KV_{bucket}", f"$KV.{bucket}."
        self._revisions: dict[str, int] = {}
        self._changes = StreamReader(
            session, self._stream, 0, headers_only=True, filter_subject=f"{self._prefix}model.*"
        )

    async def open(self) -> dict[str, Listed]:
        """The meters that have a state."""
        listed, marked = {}, set()
        self.revision = (await self._session.stream(self._stream))["state"]["last_seq"]
        self._changes.position = self.revision
        async for revision, _, message in read_all(self._session, self._stream, headers_only=True):
            kind, meter, headers = self._read(message)
            if kind == "model":
                self._note_assignment(meter, headers)
            elif kind == "known":
                marked.add(meter)
            elif kind == "state":
                self._revisions[meter] = revision
                if "Seq" in headers:
                    seq, model = int(headers["Seq"]), headers.get("Model", BLANK)
                    listed[meter] = Listed(model, "Active" in headers)
                    self.last_entry = max(self.last_entry, seq)
        self.known = marked
        unmarked = list(self._revisions.keys() - marked)
        for first in range(0, len(unmarked), _AT_ONCE):
            await asyncio.gather(*map(self._mark, unmarked[first : first + _AT_ONCE]))
        return listed

    async def refresh(self) -> None:
        """Take in new assignments."""
        while page := await self._changes.fetch(PAGE):
            for _, _, message in page:
                self._note_assignment(*self._read(message)[1:])

    async def close(self) -> None:
        await self._changes.close()

    async def load(self, meters: Iterable[str]) -> list[Saved]:
        return await asyncio.gather(*map(self._get, meters))

    async def store(self, states: list[Saved]) -> None:
        await asyncio.gather(*map(self._put, states))
        await asyncio.gather(*map(self._mark, {saved.meter for saved in states} - self.known))

    async def _mark(self, meter: str) -> None:
        subject = f"{self._prefix}known.{key_of(meter)}"
        await self._session.patiently(self._session.js.publish, subject, b"")
        self.known.add(meter)

    async def _get(self, meter: str) -> Saved:
        """One that has gone is empty."""
        session, subject = self._session, f"{self._prefix}state.{key_of(meter)}"
        try:
            found = await session.patiently(session.js.get_last_msg, self._stream, subject)
        except NotFoundError:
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
        session, meter = self._session, saved.meter
        subject = f"{self._prefix}state.{key_of(meter)}"
        facts = {
            "Seq": str(saved.seq),
            "Model": saved.model,
            "Active": "1" if has_work(saved) else "",
        }
        while True:
            headers = {name: value for name, value in facts.items() if value}
            headers[EXPECTED_REVISION] = str(self._revisions.get(meter, 0))
            try:
                ack = await session.patiently(
                    session.js.publish, subject, saved.state, headers=headers
                )
            except APIError as error:
                if error.err_code not in WRONG_SEQUENCE:
                    raise
                found = await self._get(meter)
                if found.seq >= saved.seq:
                    return
            else:
                self._revisions[meter] = ack.seq
                self.revision = max(self.revision, ack.seq)
                return

    def _read(self, message: Msg) -> tuple[str, str, dict[str, str]]:
        kind, _, key = message.subject.removeprefix(self._prefix).partition(".")
        return kind, meter_of(key), message.headers or {}

    def _note_assignment(self, meter: str, headers: dict[str, str]) -> None:
        if "Model" in headers:
            self.assigned[meter] = headers["Model"]
        else:
            self.assigned.pop(meter, None)
