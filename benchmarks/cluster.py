"""What a reading costs on three NATS servers, beside its cost on Mosquitto.

    python benchmarks/cluster.py [cost] [--model FILE] [--meters N] [--profile]
    python benchmarks/cluster.py days [--meters N]

`cost`: both services start from the same saved meters and work off the same ten minutes, at QoS 1
in and out. `days`: every meter's day falls due at once, and a fleet process then reads them.
The homes are simulated. They have the built-in model, or `--model`.
"""

import argparse
import asyncio
import os
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import orjson
import psutil
from fleet import DUE, PAST, START, Rig, reading, seed, serving, spread

from wattsplit.bus.remote import Remote
from wattsplit.cluster import layout
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.partition import JOURNAL_PER_METER
from wattsplit.cluster.reader import read_all
from wattsplit.cluster.session import Session
from wattsplit.cluster.states import StateBucket
from wattsplit.core.jobs import TICK, Saved, make_input
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.config import Config
from wattsplit.store.journal import Journal
from wattsplit.store.model_files import load_model
from wattsplit_models import builtin
from wattsplit_models.minutes import DAY_S

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cluster_support import PARTITIONS, Cluster, Worker, await_shares

MINUTES = 10  # these hold a window and a save for each meter
CONNECTIONS = 16
DATES = 20


class ClusterRig(Rig):
    def __init__(self, worker: Worker, login: BrokerSettings) -> None:
        super().__init__(worker.process, login.port, worker.port, login)
        self._login = login

    def pile_up(self, meters: int, minutes: range) -> None:
        """Over several connections, as from a fleet."""

        def send(first: int) -> None:
            with Remote(self._login) as remote:
                for minute, meter in product(minutes, range(first, meters, CONNECTIONS)):
                    remote.publish(f"wattsplit/m{meter}/reading", reading(meter, minute))

        self.process.suspend()
        self._sent_s += [0] * meters * len(minutes)
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(send, range(CONNECTIONS)))


def work_off(rig: Rig, options: argparse.Namespace, servers: list[psutil.Process]) -> list[float]:
    """µs of CPU a reading: the service's, then the servers' on the way in and on the way out."""

    def servers_s() -> float:
        return sum(sum(server.cpu_times()[:2]) for server in servers)

    def mark() -> None:
        if options.profile:
            rig.process.send_signal(signal.SIGUSR1)

    rig.play(options.meters, range(PAST, PAST + 1))
    start_s = servers_s()
    rig.pile_up(options.meters, range(PAST + 1, PAST + 1 + MINUTES))
    piled_s, before_s = servers_s(), sum(rig.cpu_s())
    mark()
    rig.process.resume()
    rig.drain()
    spent_s = sum(rig.cpu_s()) - before_s, piled_s - start_s, servers_s() - piled_s
    mark()
    return [1e6 * each / (MINUTES * options.meters) for each in spent_s]


async def fill(session: Session, config: Config, saved: list[Saved]) -> None:
    """As `seed` does for one machine."""
    await layout.prepare(session, config)
    shares = defaultdict(list)
    places = await layout.locate(session, [each.meter for each in saved])
    for number, each in zip(places, saved, strict=True):
        shares[number].append(each)
    for number, share in shares.items():
        states, records = StateBucket(session, number), JournalStream(session, number, "benchmark")
        for first in range(0, len(share), 500):
            await states.store(share[first : first + 500])
        ticks = [make_input(TICK, each.meter, START) for each in share] * (JOURNAL_PER_METER - 1)
        for first in range(0, len(ticks), 500):
            await records.append(ticks[first : first + 500], 0)


async def stored_bytes(session: Session) -> list[int]:
    """In one replica of all input streams, journals and states."""
    names = layout.input_stream, layout.journal_stream, lambda n: f"KV_{layout.state_bucket(n)}"
    return [
        sum([(await session.js.stream_info(name(n))).state.bytes for n in range(PARTITIONS)])
        for name in names
    ]


@contextmanager
def on_nats(options: argparse.Namespace, past: int) -> Iterator[tuple[Cluster, ClusterRig]]:
    with tempfile.TemporaryDirectory() as name:
        seed(folder := Path(name), options.model, options.meters, past)
        with closing(Journal(folder)) as local:
            saved = list(local.saved())
        with Cluster(folder) as cluster:
            cluster.call(lambda session: fill(session, Config(), saved))
            profiler = [sys.executable, Path(__file__).with_name("sampler.py")] * options.profile
            settings = {"model": str(options.model), "cluster": {"backlog_mb": 256}}
            await_shares(worker := cluster.worker(program=profiler, **settings).ready())
            yield cluster, ClusterRig(worker, BrokerSettings(url=cluster.mqtt_url()))


def cost(options: argparse.Namespace) -> None:
    meters = options.meters
    with serving(options, meters) as single:
        single_us = work_off(single, options, [])[0]
    print(f"Mosquitto: {single_us:.0f} µs of the service's CPU a reading")
    with on_nats(options, PAST) as (cluster, rig):
        servers = [psutil.Process(server.process.pid) for server in cluster.servers]
        own_us, in_us, out_us = work_off(rig, options, servers)
        readings, journals, states = cluster.call(stored_bytes)
        cluster.workers[0].kill()
        heir = cluster.worker(model=str(options.model))
        await_shares(heir.ready())
        opening_s = max(heir.series("partition_opening_seconds").values())
    print(f"NATS: {own_us:.0f} µs of the worker's CPU a reading")
    print(f"the three servers together: {in_us:.0f} µs on the way in, {out_us:.0f} µs after that")
    print(
        f"stored, a replica: {readings / (MINUTES + 1) / meters:.0f} bytes a reading; "
        f"{states / meters / 1000:.1f} KB of state and "
        f"{journals / meters / 1000:.1f} KB of journal a meter"
    )
    print(f"replay after a kill: {opening_s / meters * 1000:.1f} ms a meter, by the clock")
    print(f"{meters} meters: NATS costs {own_us / single_us:.2f} times as much")


def days(options: argparse.Namespace) -> None:
    """One more meter is read throughout."""
    meters = options.meters
    with on_nats(options, DUE - 2) as (cluster, rig):
        rig.play(meters, range(DUE - 2, DUE - 1))
        rig.pile_up(meters, range(DUE - 1, DUE))
        rig.process.resume()
        rig.drain()
        rig.latencies_s.clear()
        before_s, start_s, minute = sum(rig.cpu_s()), time.monotonic(), 0
        left = meters - rig.metric('results_total{kind="day"}')
        while rig.metric('results_total{kind="day"}') < meters:
            rig.send(meters, reading(0, minute := minute + 1))
            while rig.is_waiting:
                rig.listen()
            time.sleep(0.25)
        each_us = 1e6 * (sum(rig.cpu_s()) - before_s) / left / 1440
        print(f"revising: {each_us:.0f} µs a reading, {time.monotonic() - start_s:.0f} s in all")
        print(f"meanwhile, {spread(rig.latencies_s)}")
        stream = cluster.call(lambda session: session.stream(layout.DAYS))["state"]
        print(f"stored, a replica: {stream['bytes'] / stream['messages']:.0f} bytes a day")
        cluster.call(repeat_days)
        print(f"a fleet process reads {read_days(cluster, meters * DATES):,.0f} days a second")


async def repeat_days(session: Session) -> None:
    """Under earlier dates."""
    messages = [each.message async for each in read_all(session, layout.DAYS)]
    for back in range(1, DATES):
        copies = []
        for message in messages:
            day = orjson.loads(message.data)
            day["date"] = date.fromisoformat(day["date"]) - timedelta(back)
            day["curve"]["ts"] -= back * DAY_S
            day |= {name: day[name] - back * DAY_S for name in ("start_ts", "stop_ts", "peak_ts")}
            copies.append(session.js.publish(message.subject, orjson.dumps(day), 60))
        await asyncio.gather(*copies)


def read_days(cluster: Cluster, count: int) -> float:
    """By the clock, from its first answer over HTTP, onto an empty disk."""
    fleet = cluster.worker(command="fleet", cluster={"backlog_mb": 256}).ready("/healthz")
    start_s = time.monotonic()
    fleet.ready("/api/meters")
    return count / (time.monotonic() - start_s)


def main() -> None:
    runs = {run.__name__: run for run in (cost, days)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run", nargs="?", choices=runs, default="cost")
    parser.add_argument("--model", type=Path, default=builtin.PATH)
    parser.add_argument("--meters", type=int, default=1500)
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    options.workers = 1
    # Only one machine keeps these for its first meters, which in a small fleet would flatter NATS.
    os.environ |= {"WATTSPLIT_HISTORY__ENABLED": "false", "WATTSPLIT_METRICS__MAX_METERS": "0"}
    load_model(options.model)
    start_s = time.process_time()
    model = load_model(options.model)
    load_ms = (time.process_time() - start_s) * 1000
    print(
        f"{model.engine_name} model: {options.model.stat().st_size / 1e6:.2f} MB stored, "
        f"{sum(each.nbytes for each in model.arrays.values()) / 1e6:.2f} MB loaded, "
        f"{load_ms:.1f} ms to load"
    )
    runs[options.run](options)


if __name__ == "__main__":
    main()
