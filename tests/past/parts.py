"""Exports of the simulated home, and a service to import them into."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from serve_support import START
from teaching.parts import learning_service
from wattsplit_models import minutes as m

DAY_MIN = 1440


def grid_w(home):
    return home.minutes[:, m.POWER_W].round(1)


def stamp(minute, late_s=0.0):
    moment = datetime.fromtimestamp(START + 60 * minute + late_s, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def table(path, home, rows, *names):
    """Our own layout, for a range of minutes."""
    columns = [grid_w(home), *(home.power_w[:, home.names.index(name)] for name in names)]
    lines = [",".join([str(START + 60 * i), *(f"{c[i]:.1f}" for c in columns)]) for i in rows]
    path.write_text("\n".join([",".join(["ts", "power_w", *names]), *lines]))
    return path


def history_csv(path, sensors, hourly_min, stop_min):
    """Home Assistant's: each sensor's hourly means, and then its states."""
    lines = ["entity_id,state,last_changed"]
    for entity, values in sensors.items():
        for i in range(0, hourly_min, 60):
            lines.append(f"sensor.{entity},{values[i : i + 60].mean():.4f},{stamp(i)}")
        for i in range(hourly_min, stop_min + 1):
            if i in (hourly_min, stop_min) or values[i] != values[i - 1]:
                lines.append(f"sensor.{entity},{values[i]:.4f},{stamp(i, 0.001)}")
    path.write_text("\n".join(lines))
    return path


def stored(state_dir):
    """Every block of minutes."""
    with closing(sqlite3.connect(state_dir / "history.sqlite")) as db:
        return db.execute("SELECT * FROM blocks ORDER BY key, step_s, start").fetchall()


@contextmanager
def service(broker, state_dir, home, sent=0, **settings):
    """It has no history, and does not learn unless `learning` says so."""
    settings = {"learning": {"enabled": False}} | settings
    with learning_service(broker, state_dir, home, sent, **settings) as opened:
        opened.api = f"{opened.url}/api/import"
        yield opened
