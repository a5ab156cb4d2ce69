"""How messages reach a partition.

Its input stream listens on its subjects, but hears nothing while it has no leader. So it also has a
feed from the stream in which the MQTT listener stores a message before it acknowledges it. That one
keeps only what a durable consumer has yet to acknowledge, and each feed is such a consumer. The
worker reads it: as a stream's source, NATS 2.15 can skip messages after an election.
"""

import asyncio
from collections import defaultdict
from itertools import combinations

from nats.js.errors import APIError, NotFoundError

from wattsplit.bus.topics import without_overlaps
from wattsplit.cluster.layout import input_stream, label, locate
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.session import Json, Session, explain
from wattsplit.cluster.subjects import INPUT, KEPT, subjects_of
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit_models.errors import InputError

KEPT_STREAM = "$MQTT_msgs"
_UNFED = "wattsplit.unfed_until"


def unfed_until(stream: Json) -> int:
    """The last message that a stream with this configuration took before it had a feed."""
    return int(stream.get("metadata", {}).get(_UNFED, 0))


async def connect(session: Session, config: Config, count: int) -> dict[str, int]:
    """Have each input stream take in its meters' topics, and give it a feed of them.

    Gives the partition of each meter that the configuration names.
    """
    meters = list(config.meters)
    places = dict(zip(meters, await session.patiently(locate, session, meters), strict=True))
    wanted = _subjects(config, places, count)
    listener = Publisher(config, session.warn)
    await listener.send()  # NATS makes its stream for the first client
    listener.close()
    kept = (await session.stream(KEPT_STREAM))["config"]
    try:
        if kept["num_replicas"] < config.cluster.replicas:  # NATS counts the routes that resolve
            await session.update(kept, num_replicas=config.cluster.replicas)
        # A topic that moves must leave one stream before it can join another.
        await asyncio.gather(*[_narrow(session, *each) for each in wanted.items()])
        await asyncio.gather(*[_widen(session, *each, label(count)) for each in wanted.items()])
    except APIError as error:
        raise InputError(f"the input streams cannot take their topics: {explain(error)}") from error
    return places


async def ensure_feed(session: Session, stream: str, subjects: list[str]) -> None:
    filters = sorted(KEPT + subject for subject in subjects)
    try:
        config = (await session.ask(f"CONSUMER.INFO.{KEPT_STREAM}.{stream}"))["config"]
    except NotFoundError:
        config = {
            "durable_name": stream,
            # What is there already is some subscriber's backlog.
            "deliver_policy": "by_start_sequence",
            "opt_start_seq": (await session.stream(KEPT_STREAM))["state"]["last_seq"] + 1,
            "ack_policy": "all",
            "ack_wait": 3600 * 10**9,  # its reader asks for a repeat when it needs one
            "max_ack_pending": -1,
        }
    # Even with no change: this is answered only once the consumer runs, and INFO is sooner.
    request = {"stream_name": KEPT_STREAM, "config": config | {"filter_subjects": filters}}
    try:
        await session.ask(f"CONSUMER.CREATE.{KEPT_STREAM}.{stream}", request)
    except APIError:  # unless another worker has just made it, with another start
        found = await session.ask(f"CONSUMER.INFO.{KEPT_STREAM}.{stream}")
        if found["config"].get("filter_subjects") != filters:
            raise


async def keep_apart(session: Session, stream: Json) -> None:
    """Direct copies stand in for the feed, so one server must not lead both streams."""
    ours, theirs = (each.get("cluster", {}) for each in (stream, await session.stream(KEPT_STREAM)))
    has_heir = any(each["current"] for each in ours.get("replicas", ()))
    if has_heir and "leader" in ours and ours["leader"] == theirs.get("leader"):
        await session.ask(f"STREAM.LEADER.STEPDOWN.{stream['config']['name']}")


def _subjects(config: Config, places: dict[str, int], count: int) -> dict[str, set[str]]:
    """By input stream."""
    router, plugs = Router.of(config), PlugTable(config)
    filters: dict[int, list[str]] = defaultdict(list)
    for meter, number in places.items():
        filters[number] += router.topics_of(meter) + plugs.topics_of(meter)
    filters = {number: without_overlaps(own) for number, own in filters.items()}
    for ours, theirs in combinations(filters.values(), 2):
        kept = set(without_overlaps(ours + theirs))
        if shared := (set(ours) & set(theirs)) or {*ours, *theirs} - kept:
            raise InputError(
                f"{min(shared)} feeds meters in two partitions, and a message can reach only one: "
                "give each meter a topic of its own"
            )
    return {
        input_stream(n): {f"{INPUT}.{n}.>"}.union(*map(subjects_of, filters.get(n, [])))
        for n in range(count)
    }


async def _narrow(session: Session, stream: str, subjects: set[str]) -> None:
    config = (await session.stream(stream))["config"]
    await session.update(config, subjects=[each for each in config["subjects"] if each in subjects])


async def _widen(session: Session, stream: str, subjects: set[str], description: str) -> None:
    await keep_apart(session, await session.stream(stream))
    await ensure_feed(session, stream, sorted(subjects))
    info = await session.stream(stream)  # only now: whatever comes later, the consumer has too
    config = info["config"]
    changes: Json = {"subjects": sorted(subjects)}
    if _UNFED not in config.get("metadata", {}):
        changes |= {
            "description": description,
            "metadata": config.get("metadata", {}) | {_UNFED: str(info["state"]["last_seq"])},
        }
    await session.update(config, **changes)
