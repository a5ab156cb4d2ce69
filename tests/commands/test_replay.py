import csv
import threading
import time

import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from serve_support import InThread
from support import Listener, Mosquitto, free_port, wait_for, wattsplit, which
from wattsplit.bus import remote
from wattsplit.bus import replay as replaying
from wattsplit.cli import reset
from wattsplit.cli.main import build
from wattsplit.importing.homes import read_home, read_readings
from wattsplit.outputs.observer import Observer
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import POWER_W

IN_LONG_TABLE = {"007": 100, "a/b": 200, "b": 300, "c": 400}


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    """A slow service is not taken for an absent one."""
    monkeypatch.setattr(replaying, "LOOK_FOR_SERVICE_S", remote.PATIENCE_S)
    monkeypatch.setattr(reset, "ANSWER_S", remote.PATIENCE_S)


class Stopper(Observer):
    """Stops its service at the first result."""

    def follows(self, meter):
        return True

    def on_result(self, *_):
        self.served.stop.set()


def first_rows(home_csv, path, count, skip=0):
    header, *lines = home_csv.read_text().splitlines()
    path.write_text("\n".join([header, *lines[skip : skip + count]]))
    return path


def replay(path, url, *flags):
    return wattsplit("replay", path, "--broker", url, "--meter", "a", "--speed", "max", *flags)


def written(path, model_path, stage):
    output = path.with_name(f"{stage}.csv")
    wattsplit("disaggregate", path, "--model", model_path, "--stage", stage, "-o", output)
    with output.open() as file:
        return [{key: float(text) for key, text in row.items()} for row in csv.DictReader(file)]


def test_a_replay_equals_what_disaggregate_writes(broker, home_csv, model_path, tmp_path):
    path = first_rows(home_csv, tmp_path / "evening.csv", 240, skip=1020)
    with InThread(broker.url, tmp_path / "state", model=model_path), Listener(broker.url) as bus:
        replay(path, broker.url)
        live, windows = bus.wait("wattsplit/a/live", 240), bus.wait("wattsplit/a/window", 24)
    assert written(path, model_path, "live") == [
        {"ts": p["ts"], "other": p["other_w"]}
        | {name: a["power_w"] for name, a in p["appliances"].items()}
        for p in live
    ]
    assert len(windows) == 24
    assert written(path, model_path, "settled") == [
        {"ts": ts, "other": p["other_w"][i]}
        | {name: a["power_w"][i] for name, a in p["appliances"].items()}
        for p in windows
        for i, ts in enumerate(p["ts"])
    ]


@pytest.mark.skipif(not which("mosquitto"), reason="Mosquitto is not installed")
def test_full_speed_does_not_overflow_a_default_queue_while_the_service_is_down(
    home_csv, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(replaying, "LOOK_FOR_SERVICE_S", 0.5)
    path, stopper = first_rows(home_csv, tmp_path / "morning.csv", 400), Stopper()
    with (
        Mosquitto(tmp_path, ["allow_anonymous true"]) as broker,
        Listener(broker.url, "wattsplit/+/window") as bus,
    ):
        arguments = path, broker.url, "--meters", 5
        sender = threading.Thread(target=replay, args=arguments)
        with InThread(broker.url, tmp_path / "state", [stopper]) as stopper.served:
            sender.start()
            wait_for(stopper.served.stop.is_set)
        wait_for(lambda: "Waiting for the service" in caplog.text)
        assert sender.is_alive()
        with InThread(broker.url, tmp_path / "state"):
            sender.join()
            wait_for(lambda: len(set(bus.messages)) == 200)
        assert {len(window["ts"]) for window in bus.payloads("#")} == {10}
        assert "dropped" not in broker.log.read_text()


def test_a_meter_past_the_file_is_named_and_can_be_reset(mosquitto, home_csv, tmp_path, caplog):
    short = first_rows(home_csv, tmp_path / "short.csv", 30)
    with InThread(mosquitto.url, tmp_path / "state") as served:
        assert "30 readings" in replay(short, mosquitto.url)
        with pytest.raises(InputError, match=r"meter a is already at .* not in its counters"):
            replay(short, mosquitto.url)
        assert "20 readings" in replay(first_rows(home_csv, tmp_path / "b.csv", 50), mosquitto.url)
        assert "carrying on from there" in caplog.text
        kwh = served.metric("energy_kwh_total", meter="a", part="import")
        wattsplit("reset", "--broker", mosquitto.url, "--meter", "a")
        assert "30 readings" in replay(short, mosquitto.url)
        assert "30 readings" in replay(short, mosquitto.url, "--reset")
        assert served.metric("energy_kwh_total", meter="a", part="import") == kwh > 0


def test_simulated_generation_is_added_back(mosquitto, home_csv, tmp_path):
    path = first_rows(home_csv, tmp_path / "noon.csv", 60, skip=700)
    with InThread(mosquitto.url, tmp_path / "state"), Listener(mosquitto.url) as bus:
        replay(path, mosquitto.url, "--pv-kw", 4, "--wind-kw", 1, "--battery-kwh", 5)
        live = bus.wait("wattsplit/a/live", 60)
    with path.open() as file:
        load_w = [float(row["power_w"]) for row in csv.DictReader(file)]
    assert [p["load_w"] for p in live] == pytest.approx(load_w, abs=0.1)
    assert min(p["pv_w"] for p in live) > 0


def test_an_inverter_with_times_of_its_own_is_replayed(mosquitto, tmp_path):
    path = tmp_path / "parts.csv"
    times = range(1_700_000_400, 1_700_001_000, 60)
    path.write_text("ts,power_w,pv_w\n" + "".join(f"{t - 20},,500\n{t},-200,\n" for t in times))
    with InThread(mosquitto.url, tmp_path / "state"), Listener(mosquitto.url) as bus:
        replay(path, mosquitto.url)
        assert [p["load_w"] for p in bus.wait("wattsplit/a/live", 10)] == [300] * 10


def test_with_no_service_readings_go_out_at_the_speed_asked(
    embedded, home_csv, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(replaying, "LOOK_FOR_SERVICE_S", 0)
    path = first_rows(home_csv, tmp_path / "short.csv", 6)
    with Listener(embedded.url) as bus:
        started = time.monotonic()
        replay(path, embedded.url, "--speed", 300)
        assert time.monotonic() - started > 0.99
        assert len(bus.wait("wattsplit/a/reading", 6)) == 6
    assert "No service" in caplog.text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "cannot reach"),
        (("--speed", "0"), "--speed takes"),
        (("--speed", "fast"), "--speed takes"),
        (("--meter", "a/b"), "a meter id is"),
    ],
)
def test_mistakes_are_named(home_csv, flags, cause):
    with pytest.raises(InputError, match=cause):
        replay(home_csv, f"mqtt://127.0.0.1:{free_port()}", *flags)


def test_a_short_file_waits_with_the_broker_for_a_stopped_service(
    mosquitto, home_csv, tmp_path, monkeypatch
):
    class Informed(remote.Remote):
        """Has heard the retained status, as it would have while it looked for the service."""

        def __enter__(self):
            super().__enter__()
            wait_for(lambda: self.status)
            return self

    monkeypatch.setattr(remote, "Remote", Informed)
    monkeypatch.setattr(replaying, "LOOK_FOR_SERVICE_S", 0)
    with InThread(mosquitto.url, tmp_path / "state"):
        pass
    replay(first_rows(home_csv, tmp_path / "short.csv", 30), mosquitto.url)
    with Listener(mosquitto.url) as bus, InThread(mosquitto.url, tmp_path / "state"):
        assert len(bus.wait("wattsplit/a/window", 3)) == 3


def test_a_long_table_goes_out_under_each_row_s_id(mosquitto, tmp_path):
    start, path = 1_700_000_400, tmp_path / "long.csv"
    cells = {id: f"{w - 50},50" if id == "c" else f"{w}," for id, w in IN_LONG_TABLE.items()}
    rows = (f"{id},{start + 60 * t},{own}\n" for id, own in cells.items() for t in range(10))
    path.write_text("Meter ID,ts,power_w,pv_w\n" + "".join(rows))
    words = ["replay", str(path), "--broker", mosquitto.url, "--speed", "max"]
    with InThread(mosquitto.url, tmp_path / "state"), Listener(mosquitto.url) as bus:
        assert "10 readings" in wattsplit(*words, "--meter", "b")
        result = CliRunner().invoke(build(("replay",)), words)
        assert result.exit_code == 3
        assert "meter 'a/b' failed: a meter id is" in result.stderr
        assert "meter b failed: is already at" in result.stderr
        for id in ("007", "b", "c"):
            loads_w = [p["load_w"] for p in bus.wait(f"wattsplit/{id}/live", 10)]
            assert loads_w == [IN_LONG_TABLE[id]] * 10
        times = [p["ts"] for p in bus.wait("wattsplit/+/reading", 30)[10:]]
        assert times == sorted(times)


def test_a_reversed_fast_file_is_replayed_as_it_is_disaggregated(tmp_path):
    path = tmp_path / "reversed.csv"
    rows = (f"{1_700_000_400 + 20 * t},{-300 - t % 7 * 40}\n" for t in range(6000))
    path.write_text("ts,power_w\n" + "".join(rows))
    minutes = read_readings([path]).minutes()
    assert_array_equal(minutes, read_home([path]).minutes)
    assert (minutes[:, POWER_W] > 0).all()
