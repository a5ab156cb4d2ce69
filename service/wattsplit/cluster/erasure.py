"""Where NATS holds anything of a meter, but for the journal, and how that is erased."""

import asyncio
import time
from functools import partial

from wattsplit.cluster import days
from wattsplit.cluster.feeds import KEPT_STREAM
from wattsplit.cluster.layout import DAYS, input_stream, state_bucket
from wattsplit.cluster.pruning import Pruner, stored_models
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.reader import read_all
from wattsplit.cluster.session import Session
from wattsplit.cluster.shared import Shared
from wattsplit.cluster.states import key_subject
from wattsplit.cluster.subjects import (
    INPUT,
    KEPT,
    RETAINED,
    RETAINED_STREAM,
    subject_of,
    subjects_of,
    topic_of,
)
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router

ASSIGNING_S = 2  # from a model's upload to its first assignment

Traces = dict[tuple[str, str], int]  # by stream and subject: the last message


async def traces(session: Session, config: Config, partition: int, meter: str) -> Traces:
    name = subject_of(meter)
    sent, results = f"{INPUT}.{partition}.{name}.>", f"wattsplit.{name}.>"
    topics = Router.of(config).topics_of(meter) + PlugTable(config).topics_of(meter)
    inputs = [sent, *(subject for topic in topics for subject in subjects_of(topic))]
    subjects = {
        input_stream(partition): inputs,
        # Another meter's readings may wait on a device's topic. Ours leave as they are read.
        KEPT_STREAM: [KEPT + sent, KEPT + results],
        RETAINED_STREAM: [RETAINED + sent, RETAINED + results],
        DAYS: [days.day_subject(meter)],
        f"KV_{state_bucket(partition)}": [
            key_subject(partition, kind, meter) for kind in ("known", "topics", "state", "model")
        ],
    }
    places = [(stream, subject) for stream, each in subjects.items() for subject in each]
    lasts = await asyncio.gather(*[session.last(*place) for place in places])
    return {place: last.seq or 0 for place, last in zip(places, lasts, strict=True) if last}


async def erase(shared: Shared, partition: int, meter: str, found: Traces) -> None:
    """Each step needs only what the later ones delete, so it can be cut short and run again."""
    session = shared.session
    await _delete_models(shared, partition, meter)
    await _clear_retained(shared, meter)
    await days.erase(session, meter, found.get((DAYS, days.day_subject(meter)), 0))
    for (stream, subject), last in found.items():
        await session.purge(stream, subject, last)
    await session.patiently(session.js.publish, days.FORGOTTEN, days.digest(meter))


async def _delete_models(shared: Shared, partition: int, meter: str) -> None:
    session, bucket, keys = shared.session, f"KV_{state_bucket(partition)}", set[str]()
    for kind in ("state", "model"):
        if last := await session.last(bucket, key_subject(partition, kind, meter)):
            keys.add((last.headers or {}).get("Model", ""))
    if keys := keys - shared.models.given:
        own = {key: each for key, each in (await stored_models(session)).items() if key in keys}
        uploaded_s = max((each.stored_s for each in own.values()), default=0.0)
        await asyncio.sleep(min(uploaded_s - time.time(), 0) + ASSIGNING_S)
        await Pruner(session, range(shared.count)).delete_unused(own, but_by=meter)


async def _clear_retained(shared: Shared, meter: str) -> None:
    """Over MQTT, since each server has them in memory too. The clearings name the meter as well."""
    session, results = shared.session, f"wattsplit.{subject_of(meter)}.>"
    retained = read_all(session, RETAINED_STREAM, RETAINED + results)
    if subjects := [each.message.subject.removeprefix(RETAINED) async for each in retained]:
        publisher = Publisher(shared.config, partial(shared.metrics.warn, "mqtt"))
        try:
            await publisher.send((topic_of(subject), b"", 1, True) for subject in subjects)
        finally:
            publisher.close()
        for stream, prefix in ((RETAINED_STREAM, RETAINED), (KEPT_STREAM, KEPT)):
            await session.patiently(session.js.purge_stream, stream, subject=prefix + results)
