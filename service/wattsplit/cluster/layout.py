"""Finds out how the server partitions meters, and makes the streams and buckets."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from nats.js.errors import APIError, NotFoundError

from wattsplit.cluster.session import Session, explain
from wattsplit.cluster.subjects import INPUT, subject_of
from wattsplit.settings.config import Config
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

FORMAT = 2  # in 1, input streams have no feed, and buckets no list of known meters
LEASES, MODELS, DAYS = "wattsplit-leases", "wattsplit-models", "wattsplit-days"
MAX_MESSAGE_BYTES = 1 << 20
_PROBES = [str(number) for number in range(4096)]  # these reach each of up to 256 partitions


def input_stream(partition: int) -> str:
    return f"{INPUT}-{partition}"


def journal_stream(partition: int) -> str:
    return f"wattsplit-journal-{partition}"


def state_bucket(partition: int) -> str:
    return f"wattsplit-state-{partition}"


def label(count: int, version: int = FORMAT) -> str:
    return f"wattsplit format {version}, {count} partitions"


async def locate(session: Session, meters: Sequence[str]) -> list[int]:
    """Each meter's partition. A mapping like that of readings sends our questions back to us."""
    client, found = session.client, []
    mark = client.new_inbox().rpartition(".")[2]
    answers = await client.subscribe(f"wattsplit-at.{mark}.>")
    for first in range(0, len(meters), len(_PROBES)):
        part = meters[first : first + len(_PROBES)]
        for meter in part:
            await client.publish(f"wattsplit-where.{subject_of(meter)}.{mark}")
        for _ in range(2):  # nats-py's first ping may overtake what it has yet to send
            await client.flush()
        if answers.pending_msgs < len(part):
            raise InputError(
                "the NATS server does not map meters to partitions: give this user's account "
                "the mappings of deploy/nats/nats.conf"
            )
        found += [int((await answers.next_msg(None)).subject.split(".")[2]) for _ in part]
    await answers.unsubscribe()
    return found


async def prepare(session: Session, config: Config) -> int:
    """Make what is missing, and apply the settings that are given. Gives the partitions' number."""
    count = 1 + max(await session.patiently(locate, session, _PROBES))
    js, settings = session.js, config.cluster

    async def ensure(name: str, create: Any, **given: Any) -> None:
        """`given` has, by setting, what it asks of a stream that is there."""
        try:
            found = (await session.stream(name))["config"]
        except NotFoundError:
            await session.patiently(create, description=label(count))
            return
        if (mark := found.get("description")) not in (label(count), label(count, 1)):
            raise InputError(
                f"stream {name} is marked {mark!r}, and this is {label(count)!r}: "
                "restore the mappings and the version that made it"
            )
        given["replicas"] = {"num_replicas": settings.replicas}
        changes: dict[str, Any] = {}
        for setting in settings.model_fields_set | config.limits.model_fields_set:
            changes |= given.get(setting, {})
        await session.update(found, **changes)

    def stream(name: str, subject: str, given: dict[str, Any], **more: Any) -> Any:
        more |= {"name": name, "subjects": [subject], "num_replicas": settings.replicas}
        return ensure(name, partial(js.add_stream, **more), **given)

    def bucket(name: str, given: dict[str, Any], **more: Any) -> Any:
        more |= {"bucket": name, "replicas": settings.replicas}
        return ensure(f"KV_{name}", partial(js.create_key_value, **more), **given)

    size, age_s = settings.backlog_mb << 20, round(settings.backlog_days * DAY_S)
    backlog = {"max_bytes": size, "max_age": age_s, "max_msg_size": MAX_MESSAGE_BYTES}
    limits = {"backlog_mb": {"max_bytes": size}, "backlog_days": {"max_age": age_s * 10**9}}
    kept_s = config.limits.day_months * 31 * DAY_S
    retention = {"day_months": {"max_age": kept_s * 10**9}}
    lease = dict.fromkeys(("max_age", "duplicate_window"), int(settings.lease_s * 1e9))
    objects = partial(js.create_object_store, bucket=MODELS, replicas=settings.replicas)
    try:
        await bucket(LEASES, {"lease_s": lease}, ttl=settings.lease_s)
        await ensure(f"OBJ_{MODELS}", objects)
        await stream(DAYS, f"{DAYS}.>", retention, max_age=kept_s)
        for number in range(count):
            await asyncio.gather(
                stream(input_stream(number), f"{INPUT}.{number}.>", limits, **backlog),
                stream(journal_stream(number), journal_stream(number), {}),
                bucket(state_bucket(number), {}),
            )
    except APIError as error:
        raise InputError(
            f"JetStream refuses wattsplit's streams ({explain(error)}): "
            "check cluster.replicas and cluster.backlog_mb"
        ) from error
    return count
