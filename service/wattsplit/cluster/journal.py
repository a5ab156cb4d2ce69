"""A partition's journal: a stream of records, each a batch of inputs as its owner decided them.

A record is appended only after the results of all earlier ones are confirmed.
"""

import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

import orjson
from nats.js.errors import APIError, NotFoundError

from wattsplit.cluster.layout import journal_stream
from wattsplit.cluster.reader import StreamReader
from wattsplit.cluster.session import WRONG_SEQUENCE, Outdated, Session
from wattsplit.core.jobs import Entry, Input, from_rows, numbered, to_rows

TRIM_EVERY = 50  # records
MOST_RECORDS = 20_000  # refused messages make records too, with no entries


class JournalStream:
    def __init__(self, session: Session, partition: int, worker: str) -> None:
        self.last = 0  # the number of the last entry
        self.position = 0  # the last message of the input stream that is accounted for
        self.fed = 0  # and the last of the feed
        self.recall = 0  # see Arrivals.first_needed
        self.revision = 0  # the partition's bucket had states up to this one
        # Every owner publishes under it, so NATS cuts the last one off. No meter can guess it.
        self.client_id = f"wattsplit-{partition}-{secrets.token_hex(8)}"
        self._session, self._worker = session, worker
        self._stream = journal_stream(partition)
        self._first_record = self._last_record = 0
        self._records: deque[tuple[int, int]] = deque()  # each with its last entry

    @property
    def overdue(self) -> int:
        """The entries before this one hold too many records back from being trimmed."""
        return self._records[-MOST_RECORDS][1] + 1 if len(self._records) > MOST_RECORDS else 0

    @property
    def is_emptied(self) -> bool:
        """Trimming always leaves a record."""
        return 0 < self._last_record < self._first_record

    async def open(self) -> None:
        """Call this before the states are read: all that was trimmed by now is in them."""
        state = (await self._session.stream(self._stream))["state"]
        self._first_record, self._last_record = max(state["first_seq"], 1), state["last_seq"]

    async def replay(self) -> AsyncIterator[tuple[list[Entry], bool]]:
        """Each record's entries, and whether their results are known to be confirmed."""
        expected = self._first_record
        reader = StreamReader(self._session, self._stream, expected - 1)
        try:
            while expected <= self._last_record:
                for seq, _, message in await reader.fetch(20, wait_s=1):
                    if seq != expected or seq > self._last_record:
                        raise Outdated("another worker is writing its journal")
                    record = orjson.loads(message.data)
                    self.last, self.revision = record["after"], record.get("revision", 0)
                    self.fed, self.recall = record.get("fed", 0), record.get("recall", 0)
                    self.client_id = record.get("client_id", self.client_id)
                    entries = self._note(seq, from_rows(record["inputs"]), record["position"])
                    yield entries, seq < self._last_record
                    expected += 1
        finally:
            await reader.close()

    async def append(self, inputs: list[Input], position: int) -> list[Entry]:
        """Raises Outdated if another worker has appended since. That is the fence."""
        session, seq = self._session, self._last_record + 1
        record = {"by": self._worker, "after": self.last, "position": position}
        record |= {"fed": self.fed, "recall": self.recall}
        record |= {"revision": self.revision, "client_id": self.client_id}
        data = orjson.dumps(record | {"inputs": to_rows(inputs)})
        expects = {"Nats-Expected-Last-Sequence": str(self._last_record)}
        try:
            await session.patiently(session.js.publish, self._stream, data, headers=expects)
        except APIError as error:
            if error.err_code not in WRONG_SEQUENCE:
                raise
            found = None
            with suppress(NotFoundError):  # an earlier try of ours may have got through
                found = (await session.patiently(session.js.get_msg, self._stream, seq)).data
            if found != data:
                raise Outdated("another worker has written its journal") from None
        self._last_record = seq
        return self._note(seq, inputs, position)

    async def check(self) -> None:
        """Raises Outdated if another worker has appended since."""
        if (await self._session.stream(self._stream))["state"]["last_seq"] != self._last_record:
            raise Outdated("another worker has written its journal")

    async def trim(self, first_needed: float, *, now: bool = False) -> None:
        """Drop the records before this entry. The last stays: it holds the position."""
        while len(self._records) > 1 and self._records[0][1] < first_needed:
            self._records.popleft()
        first = self._records[0][0]
        if first - self._first_record >= (1 if now else TRIM_EVERY) and first > 1:
            await self._session.patiently(self._session.js.purge_stream, self._stream, seq=first)
            self._first_record = first

    def _note(self, seq: int, inputs: list[Input], position: int) -> list[Entry]:
        entries = numbered(inputs, self.last + 1)
        self.last, self.position = self.last + len(inputs), position
        self._records.append((seq, self.last))
        return entries
