"""Shows the demo's live results beside what the simulated appliances really drew."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from wattsplit.outputs.observer import Observer
from wattsplit_models.catalogue import builtin
from wattsplit_models.discovery.guessing import builtin_kind
from wattsplit_models.home import Home
from wattsplit_models.minutes import TS
from wattsplit_models.model import Model

SUPPLIES = {"grid": "grid_w", "PV": "pv_w", "wind": "wind_w", "battery": "battery_w"}


class Terminal(Observer):
    def __init__(self, console: Console, meter: str, home: Home) -> None:
        self.console, self.meter, self.home = console, meter, home
        self.closed = threading.Event()
        self._latest: dict[str, dict[str, Any]] = {}
        self._labels: dict[str, str] = {}
        self._shown: dict[str, Any] | None = None

    def follows(self, meter: str) -> bool:
        return meter == self.meter

    def on_model(self, meter: str, model: Model) -> None:
        self._labels = {appliance.name: appliance.label for appliance in model.appliances}

    def on_result(self, meter: str, kind: str, payload: dict[str, Any]) -> None:
        self._latest[kind] = payload

    @contextmanager
    def showing(self) -> Iterator[Callable[[], None]]:
        """Gives a function that draws the newest result: a table on a terminal, else a line."""
        with Live(console=self.console, auto_refresh=False) as screen:

            def refresh() -> None:
                live = self._latest.get("live")
                if live is None or live is self._shown:
                    return
                self._shown = live
                if self.console.is_terminal:
                    screen.update(self._table(live), refresh=True)
                else:
                    self.console.print(_line(live), soft_wrap=True)

            yield refresh

    def _table(self, live: dict[str, Any]) -> Table:
        supplies = "  ".join(f"{name} {live.get(key, 0):,.0f} W" for name, key in SUPPLIES.items())
        table = Table(title=f"Simulated home, {_clock(live)}", caption=supplies, box=box.SIMPLE)
        table.add_column("Appliance")
        for heading in ("Estimate", "Truth", "Confidence", "Energy"):
            table.add_column(heading, justify="right", min_width=9)
        truth_w = self.home.power_w[np.searchsorted(self.home.minutes[:, TS], live["ts"])]
        window = self._latest.get("window", {"appliances": {}})
        kinds = (builtin_kind(name, builtin()) or name for name in self.home.names)
        truth = dict(zip(kinds, truth_w, strict=True))
        truth["other"] = max(live["load_w"] - sum(truth.get(n, 0) for n in live["appliances"]), 0)
        true_text = defaultdict(str, {name: f"{watts:,.0f} W" for name, watts in truth.items()})
        for name, part in live["appliances"].items():
            if name not in truth and not part["on"]:
                continue
            table.add_row(
                Text(self._labels.get(name) or name),
                f"{part['power_w']:,.0f} W",
                true_text[name],
                f"{part['confidence']:.0%}",
                f"{window['appliances'].get(name, {}).get('energy_kwh', 0):.2f} kWh",
                style="bold green" if part["on"] else "",
            )
        table.add_row(
            "other",
            f"{live['other_w']:,.0f} W",
            true_text["other"],
            "",
            f"{window.get('other_kwh', 0):.2f} kWh",
        )
        return table


def _line(live: dict[str, Any]) -> str:
    parts = [f"{name} {a['power_w']:.0f} W" for name, a in live["appliances"].items() if a["on"]]
    parts.append(f"other {live['other_w']:.0f} W")
    return f"{_clock(live)}  load {live['load_w']:.0f} W = {' + '.join(parts)}"


def _clock(live: dict[str, Any]) -> str:
    return f"{datetime.fromtimestamp(live['ts'], UTC):%a %H:%M}"
