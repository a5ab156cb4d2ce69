"""Starts the demo's parts, feeds them, and stops them."""

import math
import signal
import tempfile
import threading
import time
import webbrowser
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from rich.console import Console

from wattsplit.bus.embedded import embedded_broker, free_port
from wattsplit.bus.remote import Remote
from wattsplit.bus.replay import Replay, as_readings
from wattsplit.core.meter import Meter
from wattsplit.demo.neighbours import Neighbours
from wattsplit.demo.terminal import Terminal
from wattsplit.node.assembly import Running, run
from wattsplit.settings.config import Config
from wattsplit.store.history.recorder import History
from wattsplit_models.arrays import Array
from wattsplit_models.builtin import builtin_model
from wattsplit_models.grid import Timing
from wattsplit_models.minutes import DAY_S, FIELDS, TS
from wattsplit_models.model import Model
from wattsplit_models.simulate import Plant, simulate_home

METER = "simulated-home"
PLANT = Plant(pv_kw=4, wind_kw=1, battery_kwh=5)
HISTORY_DAYS = 8  # there from the start, so that revising and fitting need not wait
DAYS_BEHIND = 7  # the home starts in the past, since the service refuses readings from the future
DAYS = 60
BACKLOG_MINUTES = 12 * 60  # sent at once, so that the chart has something to show
SPEED = 120


def run_demo(seconds: float | None, http_port: int, meters: int, *, open_browser: bool) -> None:
    console = Console(highlight=False)
    start_ts = (time.time() // DAY_S - DAYS_BEHIND) * DAY_S
    first_ts = start_ts - HISTORY_DAYS * DAY_S
    console.print("Splitting a simulated home's last week with the built-in model.")
    whole = simulate_home(HISTORY_DAYS + DAYS, 2, first_ts, PLANT)
    home = whole.rows(whole.minutes[:, TS] >= start_ts)

    neighbours = Neighbours(meters - 1, start_ts)

    stop = threading.Event()
    with (
        tempfile.TemporaryDirectory(prefix="wattsplit-demo-") as folder,
        embedded_broker(free_port()) as url,
        ThreadPoolExecutor(1) as pool,
    ):
        config = _config(url, Path(folder), http_port)
        record_history(config, builtin_model(), whole.minutes[whole.minutes[:, TS] < start_ts])
        terminal = Terminal(console, METER, home)
        feeding: list[Future[None]] = []

        def on_ready(service: Running) -> None:
            console.print(f"Dashboard  {service.http_url}")
            console.print(f"Broker     {url}  (topics wattsplit/{METER}/#)")
            if meters > 1:
                console.print("The other homes join one by one, each with its last three days.")
            feeding.append(pool.submit(_feed, config, neighbours, terminal, seconds, stop))
            if open_browser:
                view = "/#sort=id" if meters > 1 else ""  # the fleet's, before it has two meters
                page = f"{service.http_url}{view}"
                threading.Thread(target=webbrowser.open, args=[page]).start()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: terminal.closed.set())
        try:
            run(config, stop, observers=[terminal], on_ready=on_ready)
        finally:
            terminal.closed.set()
        for future in feeding:
            future.result()


def _config(url: str, folder: Path, http_port: int) -> Config:
    """Nothing comes from the environment: the demo must not touch a real broker or state."""
    return Config.model_validate(
        {
            "broker": {"url": url, "protocol": "3.1.1"},
            "state_dir": folder,
            "http": {"port": http_port},
            "results": {"qos": 0},  # acknowledging a fleet's would swamp the embedded broker
            "history": {"max_meters": 1},
            "tariff": {"currency": "EUR", "price": 0.30, "export_price": 0.08},
        }
    )


def record_history(config: Config, model: Model, minutes: Array) -> None:
    """Write the history that the service would have kept of these minutes."""
    meter = Meter(model, Timing())
    with closing(History(config.state_dir / "history.sqlite", config.history)) as history:
        for ts, *values in as_readings(minutes).tolist():
            for result in meter.read(ts, dict(zip(FIELDS, values, strict=True))) or []:
                history.record(METER, *result)
        for result in meter.silence():
            history.record(METER, *result)


def _feed(
    config: Config,
    neighbours: Neighbours,
    terminal: Terminal,
    seconds: float | None,
    stop: threading.Event,
) -> None:
    rows = as_readings(terminal.home.minutes)
    try:
        with Remote(config.broker) as remote, terminal.showing() as refresh:
            replay = Replay(remote, [METER])
            for _ in replay.play(rows[:BACKLOG_MINUTES], math.inf):
                if terminal.closed.is_set():
                    return
            remote.order([METER], "status")
            deadline = time.monotonic() + (math.inf if seconds is None else seconds)
            for done in replay.play(rows[BACKLOG_MINUTES:], SPEED):
                neighbours.send(remote, rows[BACKLOG_MINUTES + done - 1, 0])
                refresh()
                if terminal.closed.is_set() or time.monotonic() >= deadline:
                    return
    finally:
        stop.set()
