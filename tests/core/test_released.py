"""Files that earlier releases stored must open whole. They come from the simulated home.

Never remake them: add a folder for each new format.
"""

import json
from pathlib import Path

import pytest

from wattsplit.core.meter import Meter
from wattsplit.store.model_files import load_model
from wattsplit_models.grid import Timing


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("released/*/*.model")), ids=lambda path: path.stem
)
def test_a_stored_meter_carries_on_with_its_model(path):
    stored = json.loads(path.with_suffix(".json").read_text())
    model = load_model(path)
    meter = Meter.restore(path.with_suffix(".state").read_bytes(), model, Timing())
    assert (model.id, list(model.names)) == (stored["id"], list(stored["appliance_kwh"]))
    assert meter.counters.appliance_kwh == stored["appliance_kwh"]
    windows = [payload for kind, payload in meter.silence() if kind == "window"]
    assert [ts for window in windows for ts in window["ts"]] == stored["open_minutes"]
    # Another processor rounds differently, so the watts are close rather than equal.
    other_w = [watts for window in windows for watts in window["other_w"]]
    assert sum(other_w) == pytest.approx(stored["open_other_w"], rel=0.02)
