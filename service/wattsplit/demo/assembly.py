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
from wattsplit.demo.terminal import Terminal
from wattsplit.node.assembly import Running, run
from wattsplit.outputs.progress import progress_bar
from wattsplit.settings.config import Config
from wattsplit.store.history.recorder import History
from wattsplit.store.model_files import save_model
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.arrays import Array
from wattsplit_models.grid import Timing
from wattsplit_models.home import Home
from wattsplit_models.minutes import DAY_S, FIELDS, TS
from wattsplit_models.model import Model
from wattsplit_models.simulate import Plant, simulate_home
from wattsplit_models.training import train

METER = "simulated-home"
PLANT = Plant(pv_kw=4, wind_kw=1, battery_kwh=5)
TRAINING_DAYS = 14
UNMETERED = "kettle"  # left out of the model, to be discovered and named
HISTORY_DAYS = 8  # there from the start, so that the search need not wait
DAYS_BEHIND = 7  # the home starts in the past, since the service refuses readings from the future
DAYS = 60
BACKLOG_MINUTES = 12 * 60  # sent at once, so that the chart has something to show
SPEED = 120
EFFORT = 0.3


def run_demo(seconds: float | None, http_port: int, *, open_browser: bool) -> None:
    console = Console(highlight=False)
    start_ts = (time.time() // DAY_S - DAYS_BEHIND) * DAY_S
    first_ts = start_ts - HISTORY_DAYS * DAY_S
    console.print("Training on a simulated home.")
    past = simulate_home(TRAINING_DAYS, 1, first_ts - TRAINING_DAYS * DAY_S, PLANT)
    metered = {n: w for n, w in zip(past.names, past.power_w.T, strict=True) if n != UNMETERED}
    with progress_bar("Training") as progress:
        model = train(with_columns(past, metered), progress=progress, effort=EFFORT)
    whole = simulate_home(HISTORY_DAYS + DAYS, 2, first_ts, PLANT)
    home = whole.rows(whole.minutes[:, TS] >= start_ts)

    stop = threading.Event()
    with (
        tempfile.TemporaryDirectory(prefix="wattsplit-demo-") as folder,
        embedded_broker(free_port()) as url,
        ThreadPoolExecutor(1) as pool,
    ):
        save_model(model, Path(folder, "demo.model"))
        config = _config(url, Path(folder), http_port)
        record_history(config, model, whole.minutes[whole.minutes[:, TS] < start_ts])
        terminal = Terminal(console, home)
        feeding: list[Future[None]] = []

        def on_ready(service: Running) -> None:
            console.print(f"Dashboard  {service.http_url}")
            console.print(f"Broker     {url}  (topics wattsplit/{METER}/#)")
            console.print(
                f"The model lacks the {UNMETERED}. It will turn up on the page, to be named."
            )
            feeding.append(pool.submit(_feed, config, home, terminal, seconds, stop))
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[service.http_url]).start()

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
            "meters": {METER: {"model": folder / "demo.model"}},
            "learning": {"effort": EFFORT},
            "state_dir": folder,
            "http": {"port": http_port},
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
    config: Config, home: Home, terminal: Terminal, seconds: float | None, stop: threading.Event
) -> None:
    rows = as_readings(home.minutes)
    try:
        with Remote(config.broker) as remote, terminal.showing() as refresh:
            replay = Replay(remote, [METER])
            for _ in replay.play(rows[:BACKLOG_MINUTES], math.inf):
                if terminal.closed.is_set():
                    return
            remote.order([METER], "status")
            deadline = time.monotonic() + (math.inf if seconds is None else seconds)
            for _ in replay.play(rows[BACKLOG_MINUTES:], SPEED):
                refresh()
                if terminal.closed.is_set() or time.monotonic() >= deadline:
                    return
    finally:
        stop.set()
