"""Each server is killed in turn, under load. With -s it prints counts and times.

KILL_METERS and KILL_ROUNDS make the run larger. KILL_IN_FLIGHT lets meters send without waiting.
"""

import os
import threading
import time
from itertools import cycle, islice, pairwise

import orjson
import paho.mqtt.client as mqtt
import pytest

from cluster_support import await_shares
from serve_support import ask, readings, results_of, unbroken
from support import wait_for

pytestmark = pytest.mark.cluster

METERS, ROUNDS = int(os.environ.get("KILL_METERS", 12)), int(os.environ.get("KILL_ROUNDS", 1))
IN_FLIGHT, EVERY_S = int(os.environ.get("KILL_IN_FLIGHT", 1)), 0.2


class Sender(threading.Thread):
    """A meter that sends at QoS 1 to whichever server answers, until it is acknowledged."""

    def __init__(self, cluster, number, rows):
        super().__init__(name=f"m{number}", daemon=True)
        self.rows, self.sent, self.acknowledged, self.is_ending = rows, 0, 0, False
        self._servers = islice(cycle(cluster.servers), number, None)
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.max_inflight_messages = IN_FLIGHT
        client.username_pw_set(*cluster.login("operator"))
        client.on_publish = lambda *_: setattr(self, "acknowledged", self.acknowledged + 1)

    def run(self):
        client, next_s = self._client, 0
        while not self.is_ending or self.acknowledged < self.sent:
            if not client.socket():
                time.sleep(0.2)
                host, port = next(self._servers).mqtt.split(":")
                try:
                    client.connect(host, int(port))
                except OSError:
                    continue
            client.loop(EVERY_S)
            is_due = self.sent - self.acknowledged < IN_FLIGHT and time.monotonic() >= next_s
            if is_due and client.is_connected() and not self.is_ending:
                reading = orjson.dumps(self.rows[self.sent])
                self.sent, next_s = self.sent + 1, time.monotonic() + EVERY_S
                client.publish(f"wattsplit/{self.name}/reading", reading, 1)
        client.disconnect()


@pytest.mark.timeout(300 * ROUNDS)
def test_no_acknowledged_reading_is_lost_with_a_server(start_cluster, home, model, model_path):
    def all_are_acknowledged():
        marks = [each.sent + 2 for each in senders]
        wait_for(lambda: all(x.acknowledged > n for x, n in zip(senders, marks, strict=True)))

    settings = {"model": str(model_path), "cluster": {"backlog_mb": 64}}
    with start_cluster() as cluster:
        workers = [cluster.worker(n, **settings) for n in range(2)]
        await_shares(*[each.ready() for each in workers])
        cluster.listener(client_id="results").close()  # its session collects them meanwhile
        senders = [Sender(cluster, n, readings(home, 4000, skip=7 * n)) for n in range(METERS)]
        try:
            for each in senders:
                each.start()
            all_are_acknowledged()
            for last, server in pairwise([None, *cluster.servers * ROUNDS]):
                if last:
                    last.start()
                    cluster.await_recovery(last)
                start_s = time.monotonic()
                server.kill()
                all_are_acknowledged()
                print(f"without {server.name}, all go on after {time.monotonic() - start_s:.0f} s")
        finally:
            for each in senders:
                each.is_ending = True
        wait_for(lambda: not any(each.is_alive() for each in senders))

        with cluster.listener(client_id="results") as bus:
            for each in senders:
                ask(bus, each.name, "settle")
                # Every minute once, in order, and with the counters of an unbroken run.
                assert results_of(bus, each.name) == unbroken(model, each.rows[: each.sent]), (
                    each.name
                )
        late = sum(each.metric("readings_total", outcome="late") for each in workers)
        total = sum(each.acknowledged for each in senders)
        print(f"{total} acknowledged and counted; {late:.0f} repeats of them were dropped")
        assert [each.get("/healthz")[0] for each in workers] == [200, 200]
