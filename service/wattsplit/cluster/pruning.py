"""Deletes the models that no assignment, journal or state names any more."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import orjson
from nats.js.errors import NotFoundError

from wattsplit.cluster.layout import MODELS, journal_stream, state_bucket
from wattsplit.cluster.models import entry_subject
from wattsplit.cluster.reader import read_all
from wattsplit.cluster.session import Session
from wattsplit.core.jobs import SWAP, from_rows, swaps

PRUNE_EVERY_S = 3600

_STREAM = f"OBJ_{MODELS}"

Listing = dict[str, tuple[int, str]]  # by key: the revision of its entry, and its chunks' name


async def stored_models(session: Session) -> Listing:
    listing = {}
    async for revision, _, message in read_all(session, _STREAM, f"$O.{MODELS}.M.>"):
        entry = orjson.loads(message.data)
        listing[entry["name"]] = revision, entry["nuid"]
    return listing


class Pruner:
    """A model goes when two rounds in a row find it unused, with the same revision.

    An upload gives it a new revision, so a model is safe between its upload and its assignment.
    """

    def __init__(self, session: Session, partitions: Sequence[int]) -> None:
        self._session, self._partitions = session, partitions
        self._unused: Listing = {}

    async def prune(self, stored: Listing) -> None:
        before, self._unused = self._unused, {}
        unused = dict(stored)
        for number in self._partitions:
            for key in await self._used(number) if unused else ():
                unused.pop(key, None)
        for key, (revision, chunks) in unused.items() & before.items():
            await self._delete(key, revision, chunks)
        self._unused = unused

    async def _used(self, partition: int) -> set[str]:
        """The journal first: a swap leaves it only for a state."""
        session, keys = self._session, set[str]()
        async for *_, message in read_all(session, journal_stream(partition)):
            if orjson.dumps(SWAP) in message.data:
                inputs = from_rows(orjson.loads(message.data)["inputs"])
                keys.update(key for _, key in swaps(inputs))
                await asyncio.sleep(0)
        bucket = f"KV_{state_bucket(partition)}"
        async for *_, message in read_all(session, bucket, headers_only=True):
            keys.add((message.headers or {}).get("Model", ""))
        return keys

    async def _delete(self, key: str, revision: int, chunks: str) -> None:
        patiently, js, entry = self._session.patiently, self._session.js, entry_subject(key)
        await patiently(js.purge_stream, _STREAM, seq=revision + 1, subject=entry)
        with suppress(NotFoundError):  # it may have been uploaded since
            latest = await patiently(js.get_last_msg, _STREAM, entry)
            if orjson.loads(latest.data or b"")["nuid"] == chunks:
                return
        await patiently(js.purge_stream, _STREAM, subject=f"$O.{MODELS}.C.{chunks}")
