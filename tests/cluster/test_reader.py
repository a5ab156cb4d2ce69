"""A replicated consumer can say that a request has ended before its messages come."""

import asyncio

import pytest

pytestmark = pytest.mark.cluster
reader = pytest.importorskip("wattsplit.cluster.reader")


@pytest.mark.parametrize(("count", "fetch_bytes"), [(40, 1 << 20), (500, 20_000), (500, 1 << 20)])
def test_a_backlog_is_read_with_no_new_start(cluster, monkeypatch, count, fetch_bytes):
    monkeypatch.setattr(reader, "FETCH_BYTES", fetch_bytes)
    monkeypatch.setattr(reader, "REQUEST_S", 20)
    name, sent = f"backlog-{count}-{fetch_bytes}", [b"%0500d" % n for n in range(130)]

    async def read(session):
        await session.ask(f"STREAM.CREATE.{name}", {"name": name, "num_replicas": 3})
        config = {"durable_name": "feed", "ack_policy": "all", "max_ack_pending": -1}
        await session.ask(f"CONSUMER.CREATE.{name}.feed", {"stream_name": name, "config": config})
        for data in sent:
            await session.patiently(session.js.publish, name, data)
        feed = reader.StreamReader(session, name, 0, durable="feed")
        async with asyncio.timeout(30):
            taken = [*await feed.fetch(count)]
            resets = await session.client.subscribe(f"$JS.API.CONSUMER.RESET.{name}.feed")
            while len(taken) < len(sent):
                taken += await feed.fetch(count)
        await session.ask(f"STREAM.DELETE.{name}")
        return [each.message.data for each in taken], resets.pending_msgs

    assert cluster.call(read) == (sent, 0)
