"""Models in the object store, each under a digest of its bytes, so that none ever changes."""

import asyncio
import time
from base64 import urlsafe_b64encode
from collections.abc import Awaitable, Callable, Iterable
from functools import lru_cache

from nats.js.errors import APIError, DigestMismatchError, NotFoundError

from wattsplit.cluster.layout import MODELS
from wattsplit.cluster.session import EXPECTED_REVISION, WRONG_SEQUENCE, Outdated, Session, explain
from wattsplit.core.jobs import BLANK
from wattsplit.settings.config import Config
from wattsplit.store.models import Archive
from wattsplit_models import builtin
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model

DOWNLOAD_S = 30
DOWNLOADS_AT_ONCE = 4
BAD_FOR_S = 60  # then it is tried again


def entry_subject(key: str) -> str:
    """Where the object store describes an object."""
    return f"$O.{MODELS}.M.{urlsafe_b64encode(key.encode()).decode()}"


async def upload(session: Session, key: str, data: bytes) -> None:
    """One that is there gets a new revision, which keeps it from being pruned."""
    js, subject = session.js, entry_subject(key)
    objects = await session.patiently(js.object_store, MODELS)

    async def put() -> None:
        while True:
            try:
                entry = await js.get_last_msg(f"OBJ_{MODELS}", subject)
                await asyncio.wait_for(objects.get(key), DOWNLOAD_S)
                headers = {"Nats-Rollup": "sub", EXPECTED_REVISION: str(entry.seq)}
                await js.publish(subject, entry.data or b"", headers=headers)
            except (NotFoundError, DigestMismatchError):
                await objects.put(key, data)
            except APIError as error:
                if error.err_code in WRONG_SEQUENCE:
                    continue
                raise
            return

    await session.patiently(put)


class Models:
    """A worker's copies, on its own disk, where a fleet can load them without waiting."""

    def __init__(self, config: Config, warn: Callable[[str], None]) -> None:
        """Raises InputError if a model that the configuration names is bad."""
        self._archive, self._warn = Archive(config.state_dir / "cluster"), warn
        self._load = lru_cache(2)(self._archive.load)  # partitions share a shared model
        self._has_failed = False
        self._bad_s: dict[str, float] = {}
        self._downloads: dict[str, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(DOWNLOADS_AT_ONCE)
        add = self._archive.add_file
        self.shared = add(config.model or builtin.PATH)
        self.named = {meter: add(own.model) for meter, own in config.meters.items() if own.model}
        self.given = frozenset({BLANK, self.shared, *self.named.values()})  # by the configuration
        self._present = set(self.given)

    async def upload_named(self, session: Session) -> None:
        """Whoever takes over from this worker may need them for a replay."""
        for key in self.given - {BLANK}:
            if not self._archive.path(key).exists():
                self._present.discard(key)
                await self.fetch(session, [key])
            await upload(session, key, self._archive.path(key).read_bytes())

    async def keep_only(self, listing: Awaitable[Iterable[str]]) -> None:
        """Delete the other copies. One that comes meanwhile is newer than the listing."""
        copies = list(self._archive.path(self.shared).parent.glob("*"))
        kept = {*await listing, *self.given}
        for path in copies:
            if (key := path.name.strip(".").partition(".")[0]) not in kept:  # or a draft of one
                self._present.discard(key)
                path.unlink(missing_ok=True)

    def is_bad(self, key: str) -> bool:
        return key in self._bad_s and time.monotonic() - self._bad_s[key] < BAD_FOR_S

    async def fetch(self, session: Session, keys: Iterable[str]) -> None:
        """Afterwards each can be loaded, or is bad."""
        missing = [key for key in set(keys) - self._present if not self.is_bad(key)]
        for key in missing:
            if key not in self._downloads:
                self._downloads[key] = asyncio.create_task(self._download(session, key))
        await asyncio.gather(*[asyncio.shield(self._downloads[key]) for key in missing])

    def load(self, key: str) -> Model:
        try:
            return self._load(key)
        except InputError:
            self._has_failed |= key not in self._bad_s
            self._present.discard(key)
            raise

    def check(self) -> None:
        """Call this after a job. If our own copy of a model failed it, its results are wrong."""
        if self._has_failed:
            self._has_failed = False
            raise Outdated("a copy of a model was damaged, and is fetched again")

    async def _download(self, session: Session, key: str) -> None:
        async def get() -> bytes:
            objects = await session.js.object_store(MODELS)
            return (await asyncio.wait_for(objects.get(key), DOWNLOAD_S)).data or b""

        try:
            async with self._turns:
                if not await asyncio.to_thread(self._has_copy, key):
                    # On a thread: a first model of its engine compiles kernels.
                    await asyncio.to_thread(self._archive.add, await session.patiently(get))
            self._present.add(key)
            self._bad_s.pop(key, None)
        except (NotFoundError, DigestMismatchError, InputError) as error:
            self._bad_s[key] = time.monotonic()
            cause = "it is missing" if isinstance(error, NotFoundError) else explain(error)
            self._warn(f"model {key} in the object store: {cause}; assign it again")
        finally:
            del self._downloads[key]

    def _has_copy(self, key: str) -> bool:
        try:
            self._archive.load(key)
        except InputError:
            return False
        return True
