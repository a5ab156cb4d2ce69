"""Which worker serves which partition: keys in a bucket whose entries expire."""

from contextlib import suppress

from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from wattsplit.cluster.layout import LEASES
from wattsplit.cluster.session import Session


class Leases:
    """A method that gets no answer raises, and does not try again."""

    def __init__(self, session: Session, bucket: KeyValue, worker: str, lease_s: float) -> None:
        self.lease_s = lease_s
        self._js, self._bucket, self._worker = session.js, bucket, worker
        self._revisions: dict[int, int] = {}

    @classmethod
    async def open(cls, session: Session, worker: str = "") -> "Leases":
        """This one waits for an answer."""
        bucket = await session.patiently(session.js.key_value, LEASES)
        return cls(session, bucket, worker, (await session.patiently(bucket.status)).ttl or 1)

    async def attend(self) -> None:
        await self._bucket.put(f"worker.{self._worker}", b"")

    async def survey(self) -> tuple[set[str], set[int]]:
        """The workers that attend, and the partitions that are held."""
        info = await self._js.stream_info(f"KV_{LEASES}", subjects_filter=f"$KV.{LEASES}.*.*")
        keys = [subject.split(".")[2:] for subject in info.state.subjects or ()]
        workers = {name for kind, name in keys if kind == "worker"}
        return workers, {int(name) for kind, name in keys if kind == "partition"}

    async def hold(self, partition: int) -> bool:
        """Take or renew a lease. False if another worker has it."""
        key, mine = f"partition.{partition}", self._worker.encode()
        for _ in range(2):
            with suppress(KeyWrongLastSequenceError):
                revision = self._revisions.get(partition, 0)
                self._revisions[partition] = await self._bucket.update(key, mine, revision)
                return True
            # It may have expired, or a write of ours may have got through unanswered.
            self._revisions.pop(partition, None)
            with suppress(KeyNotFoundError):
                entry = await self._bucket.get(key)
                if entry.value != mine:
                    return False
                self._revisions[partition] = entry.revision or 0
        return False

    async def release(self, partition: int) -> None:
        """Only up to our own revision: a later one is another worker's."""
        if revision := self._revisions.pop(partition, None):
            subject = f"$KV.{LEASES}.partition.{partition}"
            await self._js.purge_stream(f"KV_{LEASES}", seq=revision + 1, subject=subject)

    async def leave(self) -> None:
        await self._js.purge_stream(f"KV_{LEASES}", subject=f"$KV.{LEASES}.worker.{self._worker}")


def fair_share(partitions: int, workers: list[str], worker: str) -> int:
    each, left = divmod(partitions, len(workers))
    return each + (workers.index(worker) < left)
