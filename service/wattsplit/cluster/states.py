"""A partition's bucket: each meter's saved state, and the model that is assigned to it."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js.errors import APIError, NotFoundError

from wattsplit.cluster.layout import state_bucket
from wattsplit.cluster.reader import StreamReader
from wattsplit.cluster.session import WRONG_SEQUENCE, Outdated, Session
from wattsplit.cluster.subjects import key_of, meter_of
from wattsplit.core.jobs import BLANK, Saved
from wattsplit.core.member import was_active

EVERY_METER = "."  # no meter's id
_PAGE = 2000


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
        self._session, bucket = session, state_bucket(partition)
        self._stream, self._prefix = f"KV_{bucket}", f"$KV.{bucket}."
        self._revisions: dict[str, int] = {}
        self._changes = StreamReader(
            session, self._stream, 0, headers_only=True, filter_subject=f"{self._prefix}model.*"
        )

    async def open(self) -> dict[str, Listed]:
        """The meters that have a state."""
        session, listed = self._session, {}
        state = (await session.patiently(session.js.stream_info, self._stream)).state
        reader = StreamReader(session, self._stream, 0, headers_only=True)
        try:
            # A replica may lag, and a key that is written meanwhile moves to the end.
            while state.messages and (reader.position < state.last_seq or reader.pending):
                page = await reader.fetch(_PAGE, wait_s=1)
                if not page and reader.position >= state.last_seq:
                    break
                for revision, _, message in page:
                    kind, meter, headers = self._read(message)
                    if kind == "model":
                        self._note_assignment(meter, headers)
                        continue
                    self._revisions[meter] = revision
                    if "Seq" in headers:
                        listed[meter] = Listed(headers.get("Model", BLANK), "Active" in headers)
        finally:
            await reader.close()
        self._changes.position = state.last_seq
        return listed

    async def refresh(self) -> None:
        """Take in new assignments."""
        while page := await self._changes.fetch(_PAGE):
            for _, _, message in page:
                self._note_assignment(*self._read(message)[1:])

    async def close(self) -> None:
        await self._changes.close()

    async def load(self, meters: Iterable[str]) -> list[Saved]:
        return await asyncio.gather(*map(self._get, meters))

    async def store(self, states: list[Saved]) -> None:
        await asyncio.gather(*map(self._put, states))

    async def _get(self, meter: str) -> Saved:
        session, subject = self._session, f"{self._prefix}state.{key_of(meter)}"
        try:
            found = await session.patiently(session.js.get_last_msg, self._stream, subject)
        except NotFoundError:
            raise Outdated(f"the state of meter {meter} has gone") from None
        headers = found.headers or {}
        if "Seq" not in headers or (found.seq or 0) < self._revisions.get(meter, 0):
            raise Outdated(f"the state of meter {meter} is not the one that was listed")
        self._revisions[meter] = found.seq or 0
        return Saved(meter, int(headers["Seq"]), headers.get("Model", BLANK), found.data or b"")

    async def _put(self, saved: Saved) -> None:
        """Never over a later state. Every worker that has applied an entry has the same one."""
        session, meter = self._session, saved.meter
        subject = f"{self._prefix}state.{key_of(meter)}"
        facts = {
            "Seq": str(saved.seq),
            "Model": saved.model,
            "Active": "1" if was_active(saved) else "",
        }
        while True:
            headers = {name: value for name, value in facts.items() if value}
            headers["Nats-Expected-Last-Subject-Sequence"] = str(self._revisions.get(meter, 0))
            try:
                ack = await session.patiently(
                    session.js.publish, subject, saved.state, headers=headers
                )
            except APIError as error:
                if error.err_code not in WRONG_SEQUENCE:
                    raise
                if (await self._get(meter)).seq >= saved.seq:
                    return
            else:
                self._revisions[meter] = ack.seq
                return

    def _read(self, message: Msg) -> tuple[str, str, dict[str, str]]:
        kind, _, key = message.subject.removeprefix(self._prefix).partition(".")
        return kind, meter_of(key), message.headers or {}

    def _note_assignment(self, meter: str, headers: dict[str, str]) -> None:
        if "Model" in headers:
            self.assigned[meter] = headers["Model"]
        else:
            self.assigned.pop(meter, None)
