"""What `wattsplit serve` costs on Mosquitto, with default settings: durable, QoS 1 in and out.

    python benchmarks/fleet.py cost [--profile] [--workers N]
    python benchmarks/fleet.py revision --meters N
    python benchmarks/fleet.py latency [--rate N]
    python benchmarks/fleet.py day --meters N --rate N
    python benchmarks/fleet.py home
    python benchmarks/fleet.py memory [--meters N]
    python benchmarks/fleet.py year [--data FILE]

The homes are simulated, with 8 appliances. They have the built-in model, or `--model`.
"""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC
from pathlib import Path

import numpy as np
import orjson
import paho.mqtt.client as mqtt
import psutil
from relay import mosquitto, relay_unit_s

from wattsplit.bus.client import make_client
from wattsplit.bus.embedded import free_port
from wattsplit.core.jobs import TICK, make_input
from wattsplit.core.member import Member
from wattsplit.core.meter import Meter
from wattsplit.node.admission import BATCH
from wattsplit.node.agenda import JOURNAL_PER_METER
from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.config import HistorySettings
from wattsplit.store.journal import Checkpoint, Journal
from wattsplit.store.model_files import load_model
from wattsplit.store.models import Archive
from wattsplit_models import builtin
from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing
from wattsplit_models.simulate import simulate_home

START = 1_700_000_400  # the start of a window
PHASES = 25  # meters are at this many different points of the simulated weeks
PAST = 300  # minutes that each meter has behind it when the service starts
DUE = (3 * m.DAY_S - START % m.DAY_S + 6 * 3600) // 60  # a day falls due that has all of its past
MAX_TICKS = 200_000  # fills the journal of 10,000 meters, and keeps a larger run short
BACKLOG = 3000  # the sender stays this far ahead, so that the service never waits for it

ROWS = simulate_home(15, seed=1).minutes[:, m.POWER_W : m.PV_W].round(2).tolist()


def values(meter: int, minute: int) -> dict[str, float]:
    return dict(zip(m.FIELDS, ROWS[meter % PHASES * 401 + minute], strict=False))


def reading(meter: int, minute: int) -> bytes:
    return orjson.dumps({"ts": START + 60 * minute, **values(meter, minute)})


def seed(state_dir: Path, model_path: Path, meters: int, past: int) -> None:
    """A state directory as after `past` minutes. Idle ticks fill the journal, so saves are due."""
    model, key = load_model(model_path), Archive(state_dir).add(model_path.read_bytes())
    states = []
    for phase in range(min(meters, PHASES)):
        member = Member("", Timing(), UTC, key, Meter(model, Timing()), seq=0)
        for minute in range(past):
            member.meter.read(START + 60 * minute, values(phase, minute))
            member.meter.revise_all()
        member.meter.settle()
        member.last_ts, member.is_active = START + 60 * (past - 1), True
        states.append(member.save())
    saved = [states[i % PHASES]._replace(meter=f"m{i}") for i in range(meters)]
    with closing(Journal(state_dir)) as journal:
        journal.store(Checkpoint(0, 1, saved))
        ticks = [make_input(TICK, each.meter, START) for each in saved] * (JOURNAL_PER_METER - 1)
        del ticks[MAX_TICKS:]
        for first in range(0, len(ticks), BATCH):
            journal.append(ticks[first : first + BATCH], [])


class Rig:
    """The service in a process of its own, and one client that plays all meters and listens."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        port: int,
        http_port: int,
        login: BrokerSettings | None = None,
    ) -> None:
        self.process, self._http_port = psutil.Process(process.pid), http_port
        self.latencies_s: list[float] = []
        self.days = 0
        self._sent_s: deque[float] = deque()  # `live` comes in the order of the readings
        self._client = make_client(login or BrokerSettings())
        self._client.max_inflight_messages = 0
        self._client.on_message = self._heard
        self._client.connect("127.0.0.1", port)
        self._client.subscribe([("wattsplit/+/live", 0), ("wattsplit/+/day", 0)])
        while self.metric("connected") != 1:
            if process.poll() is not None:
                raise SystemExit(process.communicate()[1].decode())
            self._client.loop(0.05)

    def send(self, meter: int, payload: bytes, at_s: float = 0) -> None:
        """Latency counts from `at_s`, so a sender that falls behind hides nothing."""
        while len(self._sent_s) > BACKLOG or time.perf_counter() < at_s:
            self._client.loop(max(at_s - time.perf_counter(), 0) if at_s else 1)
        self._sent_s.append(at_s or time.perf_counter())
        self._client.publish(f"wattsplit/m{meter}/reading", payload, qos=1)
        self._client.loop_read()

    def play(self, meters: int, minutes: range, rate: float = 0) -> None:
        """Every meter's readings for these minutes. Returns when all are answered."""
        at_s = time.perf_counter()
        for minute in minutes:
            for meter in range(meters):
                at_s = at_s + 1 / rate if rate else 0
                self.send(meter, reading(meter, minute), at_s)
        self.drain()

    def pile_up(self, meters: int, minutes: range) -> None:
        """Leave these minutes with the broker, and the service paused."""
        self.process.suspend()
        for minute in minutes:
            for meter in range(meters):
                self._sent_s.append(0)
                sent = self._client.publish(
                    f"wattsplit/m{meter}/reading", reading(meter, minute), 1
                )
                self._client.loop_read()
        while not sent.is_published():
            self._client.loop()

    def drain(self) -> None:
        deadline_s = time.monotonic() + 600
        while self._sent_s or self.metric('backlog_messages{queue="windows"}'):
            if time.monotonic() > deadline_s:
                raise SystemExit(f"{len(self._sent_s)} readings were not answered")
            self._client.loop(0.2)

    @property
    def is_waiting(self) -> bool:
        return bool(self._sent_s)

    def listen(self) -> None:
        self._client.loop(0.2)

    def metric(self, name: str) -> float | None:
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self._http_port}/metrics") as page:
                lines = page.read().decode().splitlines()
        except OSError:
            return None
        return next(float(x.split()[1]) for x in lines if x.startswith(f"wattsplit_{name} "))

    def cpu_s(self) -> list[float]:
        """The main process's, then each worker's."""
        return [sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children())]

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def own_megabytes(self) -> float:
        """Without the libraries' files, which the system pages in and out as it likes."""
        info = self.process.memory_info()
        return (info.rss - info.shared) / 1e6

    def _heard(self, _client: mqtt.Client, _: None, message: mqtt.MQTTMessage) -> None:
        if message.topic.endswith("/day"):
            self.days += 1
        else:
            self.latencies_s.append(time.perf_counter() - self._sent_s.popleft())


@contextmanager
def serving(options: argparse.Namespace, meters: int, past: int = PAST) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, mosquitto() as port:
        seed(Path(folder), options.model, meters, past)
        program = (
            [Path(__file__).with_name("sampler.py")] if options.profile else ["-m", "wattsplit"]
        )
        http_port = free_port()
        flags = (
            f"--broker mqtt://127.0.0.1:{port} --http-port {http_port} --workers {options.workers}"
        )
        flags = [*flags.split(), "--model", options.model, "--state-dir", folder]
        process = subprocess.Popen(
            [sys.executable, *program, "serve", *flags], stderr=subprocess.PIPE
        )
        try:
            yield Rig(process, port, http_port)
        finally:
            process.kill()
            process.wait()


def cost(options: argparse.Namespace) -> None:
    """A backlog, as for the relay. Ten minutes hold a window and a save for each meter."""
    unit_s, meters = relay_unit_s(), options.meters
    with serving(options, meters) as rig:
        rig.play(meters, range(PAST, PAST + 1))
        rig.pile_up(meters, range(PAST + 1, PAST + 11))
        mark = (
            (lambda: rig.process.send_signal(signal.SIGUSR1)) if options.profile else lambda: None
        )
        mark()
        before_s, start_s = np.array(rig.cpu_s()), time.perf_counter()
        rig.process.resume()
        rig.drain()
        each_s = (rig.cpu_s() - before_s) / (10 * meters)
        rate = 10 * meters / (time.perf_counter() - start_s)
        mark()
        unit_s = (unit_s + relay_unit_s()) / 2
    cpu_s = each_s.sum()
    print(f"relay unit: {unit_s * 1e6:.0f} µs")
    print(
        f"{meters} meters: {cpu_s * 1e6:.0f} µs of CPU a reading, {cpu_s / unit_s:.2f} relay units"
    )
    print(f"a core: {1 / cpu_s:,.0f} readings a second, {60 / cpu_s:,.0f} one-minute meters")
    print(f"by the clock: {rate:,.0f} readings a second")
    if options.workers > 1:
        print(
            f"in the main process: {each_s[0] * 1e6:.0f} µs, {each_s[0] / unit_s:.2f} relay units"
        )


def revision(options: argparse.Namespace) -> None:
    """Every meter's day falls due at once, and one more meter is read throughout."""
    unit_s, meters = relay_unit_s(), options.meters
    with serving(options, meters, DUE - 2) as rig:
        rig.play(meters, range(DUE - 2, DUE - 1))
        before_s, sizes, minute = sum(rig.cpu_s()), [], 0
        rig.pile_up(meters, range(DUE - 1, DUE))
        rig.process.resume()
        while rig.days < meters:
            rig.send(meters, reading(0, minute := minute + 1))
            while rig.is_waiting:
                rig.listen()
            sizes.append(rig.megabytes())
            time.sleep(0.25)
        each_s = (sum(rig.cpu_s()) - before_s) / meters / 1440
    print(f"revising: {each_s * 1e6:.0f} µs a reading, {each_s / unit_s:.2f} relay units")
    print(f"meanwhile, {spread(rig.latencies_s[2 * meters + 1 :])}; {max(sizes):.0f} MB")


def latency(options: argparse.Namespace) -> None:
    """Ten minutes of every meter at a steady rate. All windows fall due in the same one."""
    with serving(options, options.meters) as rig:
        rig.play(options.meters, range(PAST, PAST + 2))
        rig.latencies_s.clear()
        rig.play(options.meters, range(PAST + 2, PAST + 12), options.rate)
    print(f"{options.meters} meters at {options.rate} readings a second: {spread(rig.latencies_s)}")


def day(options: argparse.Namespace) -> None:
    """All 1,440 minutes of every meter at a steady rate, with all days falling due in the first.

    These meters stand for as many as send that rate, so only the same share of them keeps history.
    """
    meters = options.meters
    share = math.ceil(HistorySettings().max_meters * meters / (60 * options.rate))
    os.environ.setdefault("WATTSPLIT_HISTORY__MAX_METERS", str(share))
    with serving(options, meters, DUE - 3) as rig:
        rig.play(meters, range(DUE - 3, DUE - 1))
        rig.latencies_s.clear()
        before_s, start_s, revised_min = sum(rig.cpu_s()), time.perf_counter(), None
        for minute in range(1440):
            at_s = start_s + minute * meters / options.rate
            for meter in range(meters):
                rig.send(meter, reading(meter, DUE - 1 + minute), at_s + meter / options.rate)
            if revised_min is None and rig.days == meters:
                revised_min = minute
        rig.drain()
        took_s = time.perf_counter() - start_s
        busy, megabytes = (sum(rig.cpu_s()) - before_s) / took_s, rig.megabytes()
    rate = 1440 * meters / took_s
    print(f"{meters} meters for a day, at {rate:,.0f} readings a second: {spread(rig.latencies_s)}")
    print(f"{rig.days} days came, the last after {revised_min} simulated minutes")
    print(f"{busy:.0%} of a core; {megabytes:.0f} MB; the rate of {60 * rate:,.0f} meters")


def home(options: argparse.Namespace) -> None:
    with serving(options, 1) as rig:
        rig.play(1, range(PAST, PAST + 500), rate=20)
        print(f"one home: {spread(rig.latencies_s)}; {rig.megabytes():.0f} MB")


def memory(options: argparse.Namespace) -> None:
    """Resident memory at its daily peak: 33 hours wait to be revised, and 19 minutes to settle."""
    sizes = []
    for meters in (1, options.meters):
        with serving(options, meters, DUE - 22) as rig:
            rig.play(meters, range(DUE - 22, DUE - 1))
            sizes.append(rig.own_megabytes())
            whole = rig.megabytes()
    each_kb = (sizes[1] - sizes[0]) * 1000 / options.meters
    print(f"{options.meters} meters: {whole:.0f} MB, {each_kb:.1f} KB a meter over one home's")


def year(options: argparse.Namespace) -> None:
    from wattsplit.importing.homes import read_home

    minutes = (read_home([options.data]) if options.data else simulate_home(350, 1, 1e9)).minutes
    with serving(options, 0) as rig:
        for part in np.array_split(minutes, 7):
            for row in part.tolist():
                fields = dict(zip(m.FIELDS, row[m.POWER_W :], strict=True))
                rig.send(0, orjson.dumps({"ts": row[m.TS], **fields}))
            rig.drain()
            print(f"day {len(rig.latencies_s) / 1440:.0f}: {rig.megabytes():.0f} MB")


def spread(latencies_s: list[float]) -> str:
    median, p99, most = np.percentile(latencies_s, [50, 99, 100]) * 1000
    return f"reading to live {median:.1f} ms median, {p99:.1f} ms p99, {most:.0f} ms at most"


def main() -> None:
    runs = {run.__name__: run for run in (cost, revision, latency, day, home, memory, year)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run", choices=runs)
    parser.add_argument("--model", type=Path, default=builtin.PATH)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--rate", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    print(f"engine: {load_model(options.model).engine_name}")
    runs[options.run](options)


if __name__ == "__main__":
    main()
