"""The page's queries over a year of one simulated home.

python benchmarks/history.py
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import httpx

from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.config import HistorySettings
from wattsplit.settings.web import HttpSettings, Period, Tariff
from wattsplit.store.days.store import DayStore
from wattsplit.store.history.recorder import History
from wattsplit.web.server import Backend, HttpServer
from wattsplit_models import minutes as m
from wattsplit_models.home import Home
from wattsplit_models.simulate import Plant, simulate_home

DAYS = 365
REPEATS = 5


def results(home: Home) -> Iterator[tuple[str, dict[str, Any]]]:
    """Shaped like the service's, with the true watts in place of estimates."""
    fields = ("grid_w", *m.FIELDS[1:])
    for first in range(0, len(home.minutes), 10):
        minutes = home.minutes[first : first + 10]
        power_w = home.power_w[first : first + 10].astype(float).round(1)
        load_w = minutes[:, m.POWER_W] + minutes[:, m.PV_W :].sum(1)
        window = {
            "ts": minutes[:, m.TS].astype(int).tolist(),
            "load_w": load_w.round(2).tolist(),
            "other_w": (load_w - power_w.sum(1)).round(2).tolist(),
        }
        metered = minutes[:, m.POWER_W :].round(3).tolist()
        for i, watts in enumerate(power_w.tolist()):
            live = {name: values[i] for name, values in window.items()}
            live.update(zip(fields, metered[i], strict=True), always_on_w=60, flags=())
            yield "live", live | appliances(home, watts)
        yield "window", window | appliances(home, power_w.T.tolist())


def appliances(home: Home, watts: list[Any]) -> dict[str, Any]:
    return {"appliances": {n: {"power_w": w} for n, w in zip(home.names, watts, strict=True)}}


def queries(stop: int) -> dict[str, str]:
    def chart(days: float) -> str:
        return f"/home/series?points=1500&start={stop - int(days * m.DAY_S)}"

    return {
        "Now, data quality and model": "/home",
        "Chart, a day": chart(1),
        "Chart, 5 days (the most that reads minutes)": chart(5),
        "Chart, a month": chart(30),
        "Chart, a year": chart(DAYS),
        "Energy and cost by day, a year": f"/home/days?days={DAYS}",
        "A week in words": "/home/week",
        "Recent runs, with nothing revised": f"/home/runs?days={DAYS}&limit=9",
        "The same of an appliance that never ran": f"/home/runs?days={DAYS}&appliance=sauna",
        "CSV of days, a year": f"/home/days.csv?days={DAYS}",
        "CSV of minutes, a month": "/home/minutes.csv?days=30",
    }


def fill(history: History, path: Path) -> None:
    home, spent_s = simulate_home(DAYS, plant=Plant(4, 1, 5)), 0.0
    for first in range(0, len(home.minutes), 1440):
        day = list(results(home.rows(slice(first, first + 1440))))
        began_s = time.process_time()
        for kind, payload in day:
            history.record("home", kind, payload)
        history.flush()
        spent_s += time.process_time() - began_s
    print(f"A year of one meter: {path.stat().st_size / 1e6:.0f} MB")
    print(f"Recording a backlog: {spent_s / len(home.minutes) * 1e6:.0f} µs of CPU a reading")


def time_queries(url: str, stop: int) -> None:
    print(f"\n| Query | Slowest of {REPEATS} |\n|---|---|")
    with httpx.Client(trust_env=False, timeout=120) as client:

        def seconds(query: str) -> float:
            return client.get(f"{url}/api/meters{query}").raise_for_status().elapsed.total_seconds()

        for name, query in queries(stop).items():
            print(f"| {name} | {max(seconds(query) for _ in range(REPEATS)) * 1000:.0f} ms |")
        print(f"\nDownloading a year of minutes: {seconds(f'/home/minutes.csv?days={DAYS}'):.1f} s")


def main() -> None:
    tariff = Tariff(price=0.3, periods=(Period(start="23:00", end="07:00", price=0.1),))
    zone = ZoneInfo("Europe/Berlin")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.sqlite")
        with closing(History(path, HistorySettings(max_meters=1))) as history:
            fill(history, path)
            (roll := Roll(DayStore(Path(folder)))).join(history)
            checks = bytes, lambda: None, lambda: None
            backend = Backend(*checks, history, tariff, lambda _: zone, roll=roll)
            with closing(roll.days), closing(HttpServer(HttpSettings(port=0), backend)) as server:
                time_queries(server.url, history.reader.meter("home")["live"]["ts"])


if __name__ == "__main__":
    main()
