"""What a reading costs on three NATS servers, beside its cost on Mosquitto.

    python benchmarks/cluster.py [--model FILE] [--meters N] [--profile]

Both services start from the same saved meters and work off the same ten minutes, at QoS 1 in and
out. The homes are simulated. Without `--model`, the default engine is trained first.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path

import psutil
from fleet import PAST, START, Rig, reading, seed, serving

from wattsplit.bus.remote import Remote
from wattsplit.cluster import layout
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.partition import JOURNAL_PER_METER
from wattsplit.cluster.session import Session
from wattsplit.cluster.states import StateBucket
from wattsplit.core.jobs import TICK, Saved, make_input
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.config import Config
from wattsplit.store.journal import Journal
from wattsplit.store.model_files import load_model, save_model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cluster_support import PARTITIONS, Cluster, Worker, await_shares

MINUTES = 10  # these hold a window and a save for each meter
CONNECTIONS = 16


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


def on_nats(options: argparse.Namespace, folder: Path) -> float:
    meters = options.meters
    seed(folder, options.model, meters, PAST)
    with closing(Journal(folder)) as local:
        saved = list(local.saved())
    with Cluster(folder) as cluster:
        cluster.call(lambda session: fill(session, Config(), saved))
        profiler = [sys.executable, Path(__file__).with_name("sampler.py")] * options.profile
        worker = cluster.worker(program=profiler, model=str(options.model))
        await_shares(worker.ready())
        rig = ClusterRig(worker, BrokerSettings(url=cluster.mqtt_url()))
        servers = [psutil.Process(server.process.pid) for server in cluster.servers]
        own_us, in_us, out_us = work_off(rig, options, servers)
        readings, journals, states = cluster.call(stored_bytes)
        worker.kill()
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
    return own_us


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model", type=Path)
    parser.add_argument("--meters", type=int, default=1500)
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    options.workers = 1
    # Only one machine keeps these for its first meters, which in a small fleet would flatter NATS.
    os.environ |= {"WATTSPLIT_HISTORY__ENABLED": "false", "WATTSPLIT_METRICS__MAX_METERS": "0"}
    with tempfile.TemporaryDirectory() as folder:
        if not options.model:
            from wattsplit_models.simulate import simulate_home
            from wattsplit_models.training import train

            options.model = Path(folder, "home.model")
            save_model(train(simulate_home(14)), options.model)
        load_model(options.model)
        start_s = time.process_time()
        model = load_model(options.model)
        load_ms = (time.process_time() - start_s) * 1000
        print(
            f"{model.engine_name} model: {options.model.stat().st_size / 1e6:.2f} MB stored, "
            f"{sum(each.nbytes for each in model.arrays.values()) / 1e6:.2f} MB loaded, "
            f"{load_ms:.1f} ms to load"
        )
        with serving(options, options.meters) as rig:
            single_us = work_off(rig, options, [])[0]
        print(f"Mosquitto: {single_us:.0f} µs of the service's CPU a reading")
        ratio = on_nats(options, Path(folder)) / single_us
        print(f"{options.meters} meters: NATS costs {ratio:.2f} times as much")


if __name__ == "__main__":
    main()
