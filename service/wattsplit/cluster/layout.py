"""Finds out how the server partitions meters, and makes the streams and buckets."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from nats.js.api import StreamConfig
from nats.js.errors import APIError, NotFoundError

from wattsplit.bus.topics import without_overlaps
from wattsplit.cluster.session import Session, explain
from wattsplit.cluster.subjects import INPUT
from wattsplit.settings.config import Config
from wattsplit.sources.router import Router
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import DAY_S

FORMAT = 1
LEASES, MODELS = "wattsplit-leases", "wattsplit-models"
MAX_MESSAGE_BYTES = 1 << 20
_PROBES = [str(number) for number in range(4096)]  # these reach each of up to 256 partitions


def input_stream(partition: int) -> str:
    return f"{INPUT}-{partition}"


def journal_stream(partition: int) -> str:
    return f"wattsplit-journal-{partition}"


def state_bucket(partition: int) -> str:
    return f"wattsplit-state-{partition}"


async def locate(session: Session, meters: Sequence[str]) -> list[int]:
    """Each meter's partition. A mapping like that of readings sends our questions back to us."""
    client, found = session.client, []
    mark = client.new_inbox().rpartition(".")[2]
    answers = await client.subscribe(f"wattsplit-at.{mark}.>")
    for first in range(0, len(meters), len(_PROBES)):
        part = meters[first : first + len(_PROBES)]
        for meter in part:
            await client.publish(f"wattsplit-where.{session.subjects.of_topic(meter)}.{mark}")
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
    """Make what is missing. Gives the number of partitions."""
    count = 1 + max(await session.patiently(locate, session, _PROBES))
    js, settings = session.js, config.cluster
    label = f"wattsplit format {FORMAT}, {count} partitions"

    async def ensure(stream: str, create: Any, **wanted: Any) -> None:
        try:
            found = (await js.stream_info(stream)).config.description
        except NotFoundError:
            await create(description=label, **wanted)
            return
        if found != label:
            raise InputError(
                f"stream {stream} is marked {found!r}, and this is {label!r}: "
                "restore the mappings and the version that made it"
            )

    def stream(name: str, subject: str, **more: Any) -> Any:
        more |= {"name": name, "subjects": [subject], "num_replicas": settings.replicas}
        return session.patiently(ensure, name, js.add_stream, **more)

    def bucket(name: str, **more: Any) -> Any:
        more |= {"bucket": name, "replicas": settings.replicas}
        return session.patiently(ensure, f"KV_{name}", js.create_key_value, **more)

    backlog = {
        "max_bytes": settings.backlog_mb << 20,
        "max_age": round(settings.backlog_days * DAY_S),
        "max_msg_size": MAX_MESSAGE_BYTES,
    }
    objects = {"bucket": MODELS, "replicas": settings.replicas}
    try:
        await bucket(LEASES, ttl=settings.lease_s)
        await session.patiently(ensure, f"OBJ_{MODELS}", js.create_object_store, **objects)
        for number in range(count):
            await asyncio.gather(
                stream(input_stream(number), f"{INPUT}.{number}.>", **backlog),
                stream(journal_stream(number), journal_stream(number)),
                bucket(state_bucket(number)),
            )
    except APIError as error:
        raise InputError(
            f"JetStream refuses wattsplit's streams ({explain(error)}): "
            "check cluster.replicas and cluster.backlog_mb"
        ) from error
    return count


async def route_sources(session: Session, config: Config, count: int) -> None:
    """Have each partition's input stream take in the topics of its meters' devices."""
    router, meters = Router.of(config), list(config.meters)
    filters: dict[int, list[str]] = defaultdict(list)
    for meter, number in zip(meters, await session.patiently(locate, session, meters), strict=True):
        filters[number] += router.topics_of(meter)
    filters = {number: without_overlaps(own) for number, own in filters.items()}
    for ours, theirs in combinations(filters.values(), 2):
        kept = set(without_overlaps(ours + theirs))
        if shared := (set(ours) & set(theirs)) or {*ours, *theirs} - kept:
            raise InputError(
                f"{min(shared)} feeds meters in two partitions, and a message can reach only one: "
                "give each meter a topic of its own"
            )

    wanted: dict[int, tuple[StreamConfig, set[str]]] = {}
    for number in range(count):
        stream = (await session.patiently(session.js.stream_info, input_stream(number))).config
        devices = (s for each in filters.get(number, []) for s in session.subjects.of_filter(each))
        wanted[number] = stream, {f"{INPUT}.{number}.>", *devices}
    # A topic that moves must leave one stream before it can join another.
    for is_adding in (False, True):
        for stream, subjects in wanted.values():
            present = set(stream.subjects or ())
            if (new := subjects if is_adding else subjects & present) != present:
                stream.subjects = sorted(new)
                try:
                    await session.patiently(session.js.update_stream, stream)
                except APIError as error:
                    raise InputError(
                        f"stream {stream.name} cannot take its devices' topics: {explain(error)}"
                    ) from error
