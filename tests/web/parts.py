"""Results to record, a server over them, and a browser."""

import shutil
import time
from contextlib import closing, contextmanager
from math import isnan

import httpx
import orjson
from playwright.sync_api import sync_playwright

from wattsplit.core.meter import Meter
from wattsplit.outputs.roll.roll import Roll
from wattsplit.settings.web import HttpSettings
from wattsplit.store.days.store import DayStore
from wattsplit.web.server import Backend, HttpServer
from wattsplit_models import minutes as m
from wattsplit_models.grid import Timing

START = 1_767_225_600  # Thursday 1 January 2026, 00:00 UTC
TOKEN = "0123456789abcdef"


def results_of(home, model):
    """What the service would publish for this home, leaving the last windows open."""
    meter, results = Meter(model, Timing()), []
    for row in home.minutes.tolist():
        values = {k: v for k, v in zip(m.FIELDS, row[m.POWER_W :], strict=True) if not isnan(v)}
        results += meter.read(row[m.TS], values) + meter.settle()
    return results


def live(ts, watts=None, other_w=100, **fields):
    watts = {"fridge": 60} if watts is None else watts
    load_w = other_w + sum(watts.values())
    states = {name: {"on": w > 0, "power_w": w, "confidence": 0.9} for name, w in watts.items()}
    payload = {"ts": ts, "load_w": load_w, "other_w": other_w, "always_on_w": 0, "grid_w": load_w}
    return "live", payload | {"appliances": states, "flags": ()} | fields


def window(ts, watts=None, other_w=100):
    watts = {"fridge": 60} if watts is None else watts
    return "window", {
        "ts": list(range(ts, ts + 600, 60)),
        "load_w": [other_w + sum(watts.values())] * 10,
        "other_w": [other_w] * 10,
        "appliances": {name: {"power_w": [w] * 10} for name, w in watts.items()},
    }


def steady(start, stop, watts=None, other_w=100, **fields):
    """Live and settled results for a constant load."""
    for ts in range(start, stop, 600):
        yield from (live(t, watts, other_w, **fields) for t in range(ts, ts + 600, 60))
        yield window(ts, watts, other_w)


def roll_of(history):
    """The roll that a service would keep beside it. They are closed together."""
    if not hasattr(history, "roll"):
        days, close = DayStore(history._path.parent), history.close
        history.roll, history.close = Roll(days), lambda: (close(), days.close())
        history.roll.join(history)
    return history.roll


def note(history, meter, results):
    """Tell the roll alone, as of a meter without history."""
    for kind, payload in results:
        if kind == "live":
            roll_of(history).on_heard([(meter, time.time(), 300)])
        roll_of(history).on_results([(meter, kind, orjson.dumps(payload))])


def record(history, meter, results):
    note(history, meter, results := list(results))
    for kind, payload in results:
        history.record(meter, kind, payload)
    history.flush()


def serve(history, settings=None, **given):
    checks = {"metrics": lambda: b"wattsplit_up 1\n", "health": lambda: None, "ready": lambda: None}
    backend = Backend(**checks | given, history=history, roll=roll_of(history))
    return closing(HttpServer(settings or HttpSettings(port=0), backend))


def http_client(base_url=""):
    """It keeps no connection, since the server may close an idle one just as it is used again."""
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(base_url=base_url, trust_env=False, timeout=60, limits=limits)


def hurry(page):
    """Have it ask again after 0.3 s, not 2."""
    script = "const wait = setTimeout; setTimeout = (f, ms) => wait(f, ms == 2000 ? 300 : ms)"
    page.add_init_script(f"{{ {script} }}")


@contextmanager
def chromium():
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--no-first-run", *[f"--disable-{name}" for name in quiet]],
        )
