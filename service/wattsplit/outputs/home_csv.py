"""Writing a home in the layout of a training CSV."""

from pathlib import Path

import numpy as np

from wattsplit.outputs.tables import write_table
from wattsplit_models.home import Home
from wattsplit_models.minutes import FIELDS, POWER_W, TS


def write_home(home: Home, path: Path) -> None:
    columns = {"ts": home.minutes[:, TS].astype(np.int64)}
    for name, values in zip(FIELDS, home.minutes[:, POWER_W:].T, strict=True):
        if not np.isnan(values).all():
            columns[name] = values
    columns |= dict(zip(home.names, home.power_w.T, strict=True))
    columns |= {f"{name}.current_a": values for name, values in home.current_a.items()}
    columns |= {f"{name}.reactive_var": values for name, values in home.reactive_var.items()}
    write_table(columns, path)
