"""Files that earlier releases stored must open whole. They come from the simulated home.

Never remake them: add a folder for each new format.
"""

import json
import shutil
from pathlib import Path

import pytest

from serve_support import START, InThread, ask, get, send
from support import Listener
from wattsplit.core.meter import Meter
from wattsplit.outputs.reviser import Reviser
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
    assert meter.clock.ts == stored["open_minutes"][-1]  # or a step back would lock it out
    windows = [payload for kind, payload in meter.silence() if kind == "window"]
    assert [ts for window in windows for ts in window["ts"]] == stored["open_minutes"]
    # Another processor rounds differently, so the watts are close rather than equal.
    other_w = [watts for window in windows for watts in window["other_w"]]
    assert sum(other_w) == pytest.approx(stored["open_other_w"], rel=0.02)


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("released/*/state")), ids=lambda p: p.parent.name
)
def test_a_killed_services_state_folder_opens_whole(folder, embedded, tmp_path, monkeypatch):
    """`home` learned from discoveries, a mark and a plug. `flat` has a model file of its own."""
    monkeypatch.setattr(Reviser, "on_connect", lambda self: None)  # to see it as it was stored
    stored = json.loads(folder.with_suffix(".json").read_text())
    state_dir = shutil.copytree(folder, tmp_path / "state")
    settings = {
        "broker": {"protocol": "3.1.1"},
        "http": {"port": 0},
    }
    with Listener(embedded.url) as listener, InThread(embedded.url, state_dir, **settings) as s:

        def api(path):
            return json.loads(get(f"{s.running.http_url}/api/meters/home/{path}")[1])

        span = f"start={START}&stop={START + 4 * 86_400}"
        days, runs = api(f"days?{span}"), api(f"runs?{span}")["runs"]
        assert not any(days.pop("revised_minutes"))
        del days["expected_minutes"], days["unidentified_kwh"]
        assert {run.pop("stage") for run in runs} == {"live"}
        assert numbers(days) == pytest.approx(numbers(stored["days"]), abs=0.02)
        assert runs[5:] == stored["runs"][5:]  # the last are made again
        now, then = api("learning"), stored["learning"]
        assert [each["text"] for each in now["lessons"]] == [
            "Tea urn ran from 1 Jan, 13:25 to 13:30",
            "Unnamed 2 is called Tea urn",
            "Unnamed 1 is dismissed",
            "Unnamed 1 is counted without a name",
            "Oven has a plug on plugs/7",
        ]
        for each in (*now["appliances"], *then["appliances"]):
            (each["plug"] or {}).pop("text", None)  # what it reads at present
            each.pop("last_week", None)
        for key in ("appliances", "review", "drift"):
            assert now[key] == then[key]
        assert now["appliances"][0]["plug"] == {"topic": "plugs/7", "minutes": 2880}

        for meter, window in stored["windows"].items():
            send(listener, meter, stored["next"][meter])
            ask(listener, meter)
            last = listener.payloads(f"wattsplit/{meter}/window")[-1]
            last["appliance_kwh"] = {n: a["energy_kwh"] for n, a in last["appliances"].items()}
            for key in ("ts", "model", "import_kwh"):
                assert last[key] == window[key]
            for key in ("other_kwh", "appliance_kwh"):
                assert last[key] == pytest.approx(window[key], abs=0.02)
        assert [s.metric("errors_total", kind=kind) for kind in ("state", "model")] == [0, 0]


def numbers(node, place=()):
    """Every value in some JSON, by its place."""
    if not isinstance(node, dict | list):
        return {place: node}
    items = node.items() if isinstance(node, dict) else enumerate(node)
    return {k: v for key, item in items for k, v in numbers(item, (*place, key)).items()}
