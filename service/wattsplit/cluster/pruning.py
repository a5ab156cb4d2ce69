"""Deletes the models that no assignment, journal or state names any more."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from wattsplit.cluster.layout import MODELS, journal_stream, state_bucket
from wattsplit.cluster.models import entry_subject
from wattsplit.cluster.reader import read_all
from wattsplit.cluster.session import Session
from wattsplit.cluster.subjects import key_of
from wattsplit.core.jobs import SWAP, from_rows, swaps

PRUNE_EVERY_S = 3600

_STREAM = f"OBJ_{MODELS}"


class StoredModel(NamedTuple):
    revision: int  # of its entry
    chunks: str
    stored_s: float


Listing = dict[str, StoredModel]  # by key


async def stored_models(session: Session) -> Listing:
    listing: Listing = {}
    async for revision, stored_s, message in read_all(session, _STREAM, f"$O.{MODELS}.M.>"):
        entry = orjson.loads(message.data)
        listing[entry["name"]] = StoredModel(revision, entry["nuid"], stored_s)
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
        unused = await self._unused_of(stored)
        for key, upload in unused.items() & before.items():
            await self._delete(key, upload)
        self._unused = unused

    async def delete_unused(self, stored: Listing, but_by: str) -> None:
        """At once, those of them that no other meter has."""
        for key, upload in (await self._unused_of(stored, but_by)).items():
            await self._delete(key, upload)

    async def _unused_of(self, stored: Listing, but_by: str = "") -> Listing:
        unused = dict(stored)
        for number in self._partitions:
            for key in await self._used(number, but_by) if unused else ():
                unused.pop(key, None)
        return unused

    async def _used(self, partition: int, but_by: str) -> set[str]:
        """The journal first: a swap leaves it only for a state."""
        session, keys = self._session, set[str]()
        async for *_, message in read_all(session, journal_stream(partition)):
            if orjson.dumps(SWAP) in message.data:
                inputs = from_rows(orjson.loads(message.data)["inputs"])
                keys.update(key for _, key in swaps(inputs))
                await asyncio.sleep(0)
        bucket = f"KV_{state_bucket(partition)}"
        async for *_, message in read_all(session, bucket, headers_only=True):
            if not message.subject.endswith(f".{key_of(but_by)}"):
                keys.add((message.headers or {}).get("Model", ""))
        return keys

    async def _delete(self, key: str, upload: StoredModel) -> None:
        session, entry = self._session, entry_subject(key)
        await session.purge(_STREAM, entry, upload.revision)
        latest = await session.last(_STREAM, entry)  # it may have been uploaded since
        if not (latest and orjson.loads(latest.data or b"")["nuid"] == upload.chunks):
            chunks = f"$O.{MODELS}.C.{upload.chunks}"
            await session.patiently(session.js.purge_stream, _STREAM, subject=chunks)
