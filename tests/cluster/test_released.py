"""Streams that a release made must carry on. Never remake them: add a file for each new format.

In format 1, three meters drew 600 W. The worker was killed after 25 minutes of each, with those in
a state, in the journal, or in both. Ten more minutes wait in the input streams, at QoS 0 and 1.
"""

from base64 import b64decode
from pathlib import Path

import orjson
import pytest

from cluster_support import await_shares
from serve_support import START, ask, send
from support import wait_for

pytestmark = pytest.mark.cluster

HERE = Path(__file__).parent


def test_format_1_carries_on_with_nothing_lost(start_cluster):
    async def restore(session):
        for line in (HERE / "released/format-1.jsonl").read_bytes().splitlines():
            stream = orjson.loads(line)
            config = stream["config"] | {"num_replicas": 1}
            await session.ask(f"STREAM.CREATE.{config['name']}", config)
            for subject, headers, data in stream["messages"]:
                await session.patiently(
                    session.js.publish, subject, b64decode(data), 60, headers=headers or None
                )

    rows = [{"ts": START + 60 * minute, "power_w": 600} for minute in range(50)]
    with start_cluster() as cluster:
        cluster.call(restore)
        with cluster.listener() as bus:
            worker = cluster.in_thread(
                model=str(HERE.parent / "core/released/format-1/hybrid.model")
            )
            await_shares(worker.ready())
            for meter in ("saved", "journalled", "both"):
                send(bus, meter, rows[35:])
                ask(bus, meter, "settle")
                minutes = {live["ts"] for live in bus.payloads(f"wattsplit/{meter}/live")}
                assert minutes == {row["ts"] for row in rows[25:]}
                last = bus.payloads(f"wattsplit/{meter}/window")[-1]
                assert last["import_kwh"] == pytest.approx(0.5)
            assert worker.metric("readings_total", outcome="late") == 0
            feeds = lambda: cluster.call(lambda s: s.ask("CONSUMER.LIST.$MQTT_msgs"))  # noqa: E731
            wait_for(lambda: not any(each["num_ack_pending"] for each in feeds()["consumers"]))
