"""Two workers, and all that can befall them. With -s it prints the times."""

import signal
import time
from contextlib import contextmanager

import orjson
import pytest

from cluster_support import await_shares
from serve_support import ask, readings, results_of, unbroken
from support import wait_for

pytestmark = pytest.mark.cluster

METERS = [*(f"m{n}" for n in range(15)), "aa:bb"]
ROUND = 13  # minutes; so each failure meets the windows at another point


@contextmanager
def timed(what):
    start_s = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - start_s:.1f} s")


def test_no_failure_changes_a_result(cluster, bus, home, model, model_path):
    rows = {meter: readings(home, 7 * ROUND, skip=97 * n) for n, meter in enumerate(METERS)}
    rounds = iter(range(0, 7 * ROUND, ROUND))
    settings = {"model": str(model_path)}

    def feed():
        first = next(rounds)
        for minute in range(first, first + ROUND):
            for meter in METERS:
                payload = orjson.dumps(rows[meter][minute])
                bus.client.publish(f"wattsplit/{meter}/reading", payload, 1)

    def amid_work():
        heard = len(bus.messages)
        feed()
        wait_for(lambda: len(bus.messages) > heard + 3 * len(METERS))

    first, second = cluster.worker(0, **settings), cluster.worker(1, **settings)
    await_shares(first.ready(), second.ready())
    assert set(first.series("partition_meters")) == first.owned()
    feed()
    print()

    amid_work()
    second.process.send_signal(signal.SIGSTOP)
    with timed("a paused worker's partitions are served again after"):
        feed()
        await_shares(first)
    amid_work()
    second.process.send_signal(signal.SIGCONT)
    await_shares(first, second)

    amid_work()
    first.kill()
    with timed("a killed worker's partitions are served again after"):
        feed()
        await_shares(second)
    wait_for(lambda: b"offline" in bus.raw("wattsplit/status"))
    bus.wait_online()

    third = cluster.in_thread(**settings).ready()
    with timed("a new worker has its share after"):
        feed()
        await_shares(second, third)
    for meter in METERS:
        ask(bus, meter, "settle")
        assert results_of(bus, meter) == unbroken(model, rows[meter])
    wait_for(lambda: not any(third.series("partition_lag_messages").values()))
    assert second.get("/healthz")[0] == third.get("/healthz")[0] == 200
