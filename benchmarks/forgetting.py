"""Forgets one meter of a large fleet, and measures how long the others wait for results.

    python benchmarks/forgetting.py [--meters 100000] [--history-days 365]

Every meter has the saved state of a simulated home after two days, and 15 inputs in the journal.
The first 100 have history. benchmarks/days.py times the erasure of a year of days.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from forget.parts import GONE, SETTINGS, forget
from serve_support import START, InThread, ask, readings, send
from support import Listener, Mosquitto, wait_for
from wattsplit.core.jobs import READING, make_input
from wattsplit.store.copies import Copies
from wattsplit.store.days.store import DayStore
from wattsplit.store.erasing import mentions
from wattsplit.store.history.database import connect
from wattsplit.store.journal import Checkpoint, Journal
from wattsplit_models.minutes import DAY_S
from wattsplit_models.simulate import simulate_home

DAYS = 2


def multiply(folder: Path, meters: list[str]) -> None:
    """The probe's first input is not saved, and so keeps the whole journal."""
    with closing(Journal(folder, fsync=False)) as journal:
        [saved] = journal.saved()
        first = journal.append([make_input(READING, "probe", START, power_w=1.0)], [])[0].seq
        for minute in range(15):
            ts = START + 60 * minute
            for at in range(0, len(meters), 500):
                batch = [make_input(READING, m, ts, power_w=321.5) for m in meters[at : at + 500]]
                journal.append(batch, [])
        for at in range(0, len(meters), 5000):
            states = [saved._replace(meter=m, seq=journal.last) for m in meters[at : at + 5000]]
            journal.store(Checkpoint(journal.last, first, states))
    with closing(Copies(folder)) as copies:
        [copy] = copies.all()
        copies.put(copy._replace(meter=meter) for meter in meters)
    with closing(DayStore(folder)) as days:
        [(_, record)] = days.records()
        line = days.lines([GONE])[GONE]._replace(record=record)
        for meter in meters:
            days.put_line(meter, line)


def lengthen_history(folder: Path, others: list[str], days: int) -> None:
    with closing(connect(folder / "history.sqlite")) as db, db:
        db.execute("BEGIN")
        db.execute("CREATE TEMP TABLE own AS SELECT * FROM blocks")
        for meter in others:
            db.execute("INSERT INTO meters (id) VALUES (?)", [meter])
            db.execute("INSERT INTO kept (meter) VALUES (?)", [meter])
        for day in range(0, days, DAYS):
            copies = "SELECT kept.key, step_s, start - ?, names, data FROM own CROSS JOIN kept"
            db.execute(f"INSERT OR IGNORE INTO blocks {copies}", [day * DAY_S])


def answer_times(bus: Listener, minutes: Iterator[int], is_over: Callable[[], bool]) -> str:
    """Of another meter's readings, one after the other."""
    waits_s = []
    while not is_over():
        bus.messages.clear()
        reading = {"ts": START + 60 * next(minutes), "power_w": random.uniform(100, 200)}
        sent_s = time.monotonic()
        bus.publish("wattsplit/probe/reading", reading)
        wait_for(lambda: bus.messages, every_s=0.001)
        waits_s.append(time.monotonic() - sent_s)
        time.sleep(0.02)
    return f"{len(waits_s)} results, median {median(waits_s):.3f} s, longest {max(waits_s):.3f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=100_000)
    parser.add_argument("--history-days", type=int, default=365)
    options = parser.parse_args()
    others = [f"home-{number}" for number in range(1, options.meters)]
    settings = SETTINGS | {"fsync": True, "learning": {"enabled": False}}
    settings["limits"] = {"max_meters": options.meters + 1}
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(Path(name)) as broker,
        ThreadPoolExecutor() as pool,
    ):
        folder = Path(name, "state")
        with InThread(broker.url, folder, **settings), Listener(broker.url) as bus:
            send(bus, GONE, readings(simulate_home(DAYS, 0, START), DAYS * 1440))
            ask(bus, GONE, "settle")
        multiply(folder, [GONE, *others])
        lengthen_history(folder, others[:99], options.history_days)
        for path in folder.rglob("*.sqlite"):
            print(f"{path.name}: {path.stat().st_size / 1e6:,.0f} MB")
        served = InThread(broker.url, folder, **settings)
        served.patience_s = 3600
        with served, Listener(broker.url, "wattsplit/probe/live") as bus:
            wait_for(lambda: not len(served.service.link.outbox), 600)
            print(f"{served.metric('journal_inputs'):,.0f} inputs in the journal")
            minutes, until_s = count(1), time.monotonic() + 5
            print("Before:", answer_times(bus, minutes, lambda: time.monotonic() > until_s))
            start_s, start_cpu_s = time.monotonic(), time.process_time()
            answer = pool.submit(forget, served.running.http_url)
            print("Meanwhile:", answer_times(bus, minutes, answer.done))
            took_s, cpu_s = time.monotonic() - start_s, time.process_time() - start_cpu_s
            print(f"{answer.result().status_code} after {took_s:.1f} s, {cpu_s:.1f} s of CPU")
            until_s = time.monotonic() + 3
            print("After:", answer_times(bus, minutes, lambda: time.monotonic() > until_s))
            files = filter(Path.is_file, folder.rglob("*"))
            left = [path for path in files if mentions(path, GONE.encode())]
            print(f"Files with its id: {len(left)}")


if __name__ == "__main__":
    main()
