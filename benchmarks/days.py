"""The fleet's queries, start-up, erasure and export, over a simulated store of days.

    python benchmarks/days.py [METERS [DAYS [KEPT]]]

The days of 40 simulated homes are revised as the service would, and copied in bulk. The full size
takes about 15 GB. In a folder KEPT the store stays, and the next run of that size uses it again.
"""

import random
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from datetime import date, timedelta
from itertools import count
from pathlib import Path
from subprocess import run

import httpx
import numpy as np
import orjson
import psutil

from wattsplit.core.meter import Meter
from wattsplit.node.workers import collect_garbage_rarely
from wattsplit.outputs.roll.health import HEALTHS
from wattsplit.outputs.roll.roll import Roll
from wattsplit.outputs.roll.search import SORTS
from wattsplit.outputs.roll.table import HAS
from wattsplit.settings.config import HistorySettings
from wattsplit.settings.web import HttpSettings
from wattsplit.store.days.figures import day_of, key_of
from wattsplit.store.days.folder import FOLDER
from wattsplit.store.days.month import Month
from wattsplit.store.days.part import DayPart
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.web.server import Backend, HttpServer
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.grid import Timing
from wattsplit_models.simulate.population import random_home

HOMES, REPEATS = 40, 5
LAST = date(2025, 12, 31)
DAYS_A_SECOND = 100  # 100,000 meters give 1.2


def simulate(seed: int) -> tuple[dict, bytes]:
    """A home's whole day, and its last `live`."""
    meter, last = Meter(builtin_model(), Timing()), {}
    minutes = random_home(3 * 1440, seed, zone_hours=0).minutes
    for ts, power_w in minutes[:, [m.TS, m.POWER_W]].tolist():
        last |= (meter.read(ts, {"power_w": power_w}) or []) + meter.revise_all()
    return orjson.loads(orjson.dumps(last["day"])), orjson.dumps(last["live"])


def on_date(payload: dict, when: date) -> dict:
    shift_s = (when - date.fromisoformat(payload["date"])).days * m.DAY_S
    times = {name: payload[name] + shift_s for name in ("start_ts", "stop_ts", "peak_ts")}
    curve = payload["curve"] | {"ts": payload["curve"]["ts"] + shift_s}
    return payload | times | {"date": when.isoformat(), "curve": curve}


def hear(roll: Roll, meters: list[str], live: bytes) -> None:
    now_s = time.time()
    roll.on_heard([(meter, now_s, 86_400) for meter in meters])
    roll.on_results([(meter, "live", live) for meter in meters])


def build(folder: Path, meters: list[str], days: int, homes: list[tuple[dict, bytes]]) -> None:
    """The last date goes the service's way. The others are copies of it."""
    with closing(DayStore(folder)) as store, closing(Roll(store)) as roll:
        began_s, rows = time.process_time(), []
        for number, meter in enumerate(meters):
            roll.take_day(meter, on_date(homes[number % HOMES][0], LAST))
            if number % 1000 == 0:
                store.secure()
        store.secure()
        spent_s = time.process_time() - began_s
        print(f"Storing a day: {spent_s / len(meters) * 1e6:.0f} µs of CPU")
        for number, (_, live) in enumerate(homes):
            hear(roll, meters[number::HOMES], live)
        [fleet] = store.folder.sums(range(day_of(LAST), day_of(LAST) + 1))
    tails = [DayPart.of("", on_date(payload, LAST)).pack()[12:] for payload, _ in homes]
    for number, key in enumerate(map(key_of, meters)):
        rows.append((key, key.to_bytes(8, "little"), tails[number % HOMES]))
    for day in range(day_of(LAST) - days + 1, day_of(LAST)):
        with closing(Month(store.folder.path_of(day))) as month:
            copy_date(month, day, rows, fleet)


def copy_date(
    month: Month, day: int, rows: list[tuple[int, bytes, bytes]], fleet: np.ndarray
) -> None:
    db, stamp = month.db, day.to_bytes(4, "little")
    fleet["totals"]["day"] = day
    db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
    month.put_sums(day, fleet)
    [(last,)] = db.execute("SELECT coalesce(max(cell), 0) FROM cells")
    cells = [(key + stamp + tail,) for _, key, tail in rows]
    db.executemany("INSERT INTO cells (data) VALUES (?)", cells)
    keys = orjson.dumps([key for key, _, _ in rows]).decode()
    given = {"day": day, "first": last + 1, "keys": keys}
    new = "(SELECT value AS key, :first + key AS cell FROM json_each(:keys))"
    db.execute(f"INSERT OR IGNORE INTO numbers SELECT key, cell FROM {new}", given)
    places = f"SELECT :day, number, cell FROM {new} CROSS JOIN numbers USING (key)"
    db.execute(f"INSERT INTO places {places}", given)
    db.commit()
    db.execute("PRAGMA journal_mode = WAL")


def chill(folder: Path) -> None:
    """Take the files out of the kernel's cache."""
    for path in folder.rglob("*.sqlite"):
        # In another process: closing a file here would drop this one's locks on it.
        script = "import os; os.fsync(0); os.posix_fadvise(0, 0, 0, os.POSIX_FADV_DONTNEED)"
        run(["sh", "-c", '"$0" -S -c "$1" < "$2"', sys.executable, script, path], check=True)


@contextmanager
def writing(roll: Roll, meters: list[str], homes: list[tuple[dict, bytes]]) -> Iterator[None]:
    """A reading a minute from every meter, and new days, which are secured every second."""
    stop, when = threading.Event(), LAST + timedelta(1)

    def write() -> None:
        for tick in count():
            if stop.wait(0.01):
                return
            day, live = homes[tick % HOMES]
            hear(roll, random.sample(meters, len(meters) // 6000 + 1), live)
            for meter in random.sample(meters, DAYS_A_SECOND // 100):
                roll.take_day(meter, on_date(day, when))
            if tick % 100 == 0:
                began_s = time.perf_counter()
                roll.days.secure()
                waits_s.append(time.perf_counter() - began_s)

    waits_s: list[float] = []
    (thread := threading.Thread(target=write)).start()
    yield
    stop.set()
    thread.join()
    print(
        f"Securing days: median {np.median(waits_s) * 1000:.0f} ms, most {max(waits_s) * 1000:.0f}"
    )


def time_queries(url: str, folder: Path, roll: Roll, meters: list[str], homes: list) -> None:
    queries = [
        "meters",
        f"meters?offset={len(meters) - 50}",
        "meters?search=987",
        "meters?has_history=true",
        *(f"meters?has={name}" for name in HAS[::3]),
        *(f"meters?health={name}" for name in HEALTHS),
        *(f"meters?sort=-{name}" for name in SORTS),
        "meters?search=e&has=ev_charger&health=ok&sort=-day_kwh",
        "meters?limit=1000",
        f"meters/{meters[7]}",
        f"meters/{meters[7]}/days?start=2025-01-01&stop=2026-01-01",
        "fleet/day",
        f"fleet/day?date={LAST - timedelta(3)}",
        "fleet/days?days=365",
    ]
    with httpx.Client(base_url=f"{url}/api", trust_env=False) as client:
        client.get("nothing")

        def slowest_ms(query: str, repeats: int = REPEATS) -> float:
            answers = (client.get(query).raise_for_status() for _ in range(repeats))
            return max(answer.elapsed.total_seconds() for answer in answers) * 1000

        def cpu_ms(query: str) -> float:
            """With the client's."""
            began_s = time.process_time()
            slowest_ms(query)
            return (time.process_time() - began_s) / REPEATS * 1000

        cold = [chill(folder) or slowest_ms(query, 1) for query in queries]
        warm = [slowest_ms(query, 1) and slowest_ms(query) for query in queries]
        cpu = list(map(cpu_ms, queries))
        with writing(roll, meters, homes):
            busy = [slowest_ms(query, 3 * REPEATS) for query in queries]
    print("\n| Query | CPU | Cold | Warm, slowest | While writing, slowest |\n" + "|---" * 5 + "|")
    for query, *times_ms in zip(queries, cpu, cold, warm, busy, strict=True):
        print(f"| `{query}` |", *(f"{each:.0f} ms |" for each in times_ms))


@contextmanager
def timed(what: str) -> Iterator[None]:
    stop, process = threading.Event(), psutil.Process()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not stop.wait(0.1):
            sizes.append(process.memory_info().rss)

    (thread := threading.Thread(target=watch)).start()
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    yield
    wall_s, cpu_s = time.perf_counter() - began_s, time.process_time() - began_cpu_s
    stop.set()
    thread.join()
    print(
        f"{what}: {wall_s:.2f} s, {cpu_s:.2f} s of CPU, {(max(sizes) - sizes[0]) / 1e6:.0f} MB more"
    )


def measure(folder: Path, meters: list[str], homes: list[tuple[dict, bytes]]) -> None:
    with closing(DayStore(folder)) as store:
        tracemalloc.start()
        roll = Roll(store)
        hear(roll, meters, homes[0][1])
        store.flush()
        print(f"Memory: {tracemalloc.get_traced_memory()[0] / len(meters):.0f} bytes a meter")
        tracemalloc.stop()
        began_s = time.thread_time()
        hear(roll, meters, homes[0][1])
        print(f"A reading: {(time.thread_time() - began_s) / len(meters) * 1e6:.2f} µs of CPU")
    chill(folder)
    with timed("Start-up, cold"):
        roll = Roll(DayStore(folder, fsync=True))
    hear(roll, meters, homes[0][1])
    collect_garbage_rarely()  # as `serve` does
    history = History(folder, HistorySettings(enabled=False))
    backend = Backend(bytes, lambda: None, lambda: None, history, roll=roll)
    with closing(HttpServer(HttpSettings(port=0), backend)) as server:
        time_queries(server.url, folder, roll, meters, homes)
        for name in ("month.parquet", "month.csv"):
            with timed(f"Export to {name}"):
                words = "export", "-o", folder / name, "--from", "2025-12-01", "--url", server.url
                run([sys.executable, "-m", "wattsplit", *words], check=True)
            print(f"{name}: {(folder / name).stat().st_size / 1e6:.0f} MB")
            (folder / name).unlink()
    chill(folder)
    with timed("Erasing a meter, cold"):
        roll.on_forget(leaver := random.choice(meters[10:]))
        roll.days.erase(leaver)
    with timed("Shutting down"):
        roll.close()
        roll.days.close()


def main(size: str = "100000", days: str = "365", kept: str | None = None) -> None:
    meters = [f"home-{number}" for number in range(int(size))]
    random.Random(0).shuffle(meters)
    homes = [simulate(seed) for seed in range(HOMES)]
    with nullcontext(kept) if kept else tempfile.TemporaryDirectory() as parent:
        folder = Path(parent) / f"{size}-meters-{days}-days"
        if not (built := folder / "built").exists():
            build(folder, meters, int(days), homes)
            built.touch()
        for path in folder.glob(f"{FOLDER}/{LAST.year + 1}-*"):  # what the last run wrote
            path.unlink()
        stored = sum(path.stat().st_size for path in (folder / FOLDER).iterdir())
        each = stored / len(meters) / int(days)
        print(f"On disk: {stored / 1e9:.2f} GB, {each:.0f} bytes a meter-day")
        measure(folder, meters, homes)


if __name__ == "__main__":
    main(*sys.argv[1:])
