"""`wattsplit import`, against the running service."""

import sys
import threading
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from past.parts import DAY_MIN, grid_w, history_csv, service, stored, table
from serve_support import START, ask
from support import wait_for, wattsplit
from wattsplit.cli.main import build
from wattsplit.outputs.reviser import Reviser
from wattsplit.past import child, importer, task, upload
from wattsplit.store.history import blocks as b
from wattsplit.store.history.reader import END_OF_TIME, HistoryReader
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError

PART = {"Content-Type": "application/octet-stream"}


def put(s, *words):
    return wattsplit("import", *words, "--meter", "home", "--url", s.url)


def rows(state_dir):
    ts, _, values = HistoryReader(state_dir / "history.sqlite").rows("home", 60, 0, END_OF_TIME)
    return (ts - START) // 60, values, values[:, b.FLAGS].astype(int)


def revised(s):
    wait_for(lambda: not s.served.running.reviser.waiting)


def test_history_has_room_for_its_flags():
    assert np.float32(2 * b.IMPORTED - 1).item() == 2 * b.IMPORTED - 1


def test_an_export_gives_an_unheard_meter_appliances(embedded, tmp_path, home, no_child):
    """With the real child."""
    sensors = {"grid_power": grid_w(home)}
    sensors |= {f"{n}_power": home.power_w[:, home.names.index(n)] for n in home.names}
    path = history_csv(tmp_path / "history.csv", sensors, DAY_MIN, 3 * DAY_MIN - 1)
    with service(embedded, tmp_path / "state", home, learning={"engine": "bphmm"}) as s:
        said = put(s, path)
        assert "Took appliances: fridge (sensor.fridge_power), kettle (sensor.kettle_power)" in said
        assert "filled 1,440 from hourly means" in said
        s.until()
        assert {"fridge", "tumble_dryer"} < set(no_child[0].plugs)
        assert s.learner.meters["home"].minutes == pytest.approx(2 * DAY_MIN, abs=1)
        learned = s.learner.meters["home"].state.learned.model
        reader = HistoryReader(tmp_path / "state" / "history.sqlite")
        wait_for(lambda: (revision := reader.revision("home")) and revision.model == learned)
        revised(s)

        days = s.http.get("days", params={"days": 3}).json()
        true_kwh = grid_w(home).reshape(4, -1)[:3].sum(axis=1) / 60_000
        assert_allclose(days["load_kwh"], true_kwh, atol=0.02)
        fleet = lambda: s.http.get(f"{s.url}/api/fleet/days").json()["load_kwh"]  # noqa: E731
        wait_for(lambda: fleet() == pytest.approx(true_kwh[1:], abs=1.0))
        assert days["other_kwh"][0] == days["load_kwh"][0]
        fridge_kwh = sensors["fridge_power"][DAY_MIN : 3 * DAY_MIN].sum() / 60_000
        assert sum(days["appliances"]["fridge"]["kwh"]) == pytest.approx(fridge_kwh, 0.02)
        assert s.http.get("runs", params={"days": 3, "appliance": "kettle"}).json()["runs"]
        assert reader.minutes("home")[0][0, m.TS] == START + 86_400  # what training is given
        assert not [topic for topic, _ in s.listener.messages if topic.startswith("wattsplit/home")]
        assert not any((tmp_path / "state" / "importing").iterdir())

        s.until()
        before = stored(tmp_path / "state"), s.learner.meters["home"].state
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(task.ReadingProcess, "run", lambda _, asked, progress: child.do(asked))
            assert "Added 0 minutes to home, and filled 0" in put(s, path)
        assert not s.learner.meters["home"].has_news
        assert (stored(tmp_path / "state"), s.learner.meters["home"].state) == before

        s.sent = 3 * DAY_MIN - 1
        assert s.feed(1)["model"] == learned


def test_the_meter_s_own_minutes_and_counters_stay(embedded, tmp_path, home, in_process):
    doubled = home.rows(np.arange(400))
    doubled.minutes[:, m.POWER_W] *= 2
    with service(embedded, tmp_path, home, sent=200) as s:
        s.feed(60)
        window = s.listener.payloads("wattsplit/home/window")[-1]
        heard = len(s.listener.payloads("wattsplit/home/live"))
        assert "Added 230 minutes" in put(s, table(tmp_path / "a.csv", doubled, range(290)))
        assert s.http.get("../home").json()["live"]["ts"] == START + 259 * 60
        s.feed(10)  # these take the place of imported ones
        wait_for(lambda: not (rows(tmp_path)[2][269] & b.IMPORTED))
        minute, values, flags = rows(tmp_path)
        is_own = (minute >= 200) & (minute < 270)
        assert_allclose(values[:, b.GRID_W], grid_w(home)[:290] * (2 - is_own), atol=0.2)
        assert (flags & b.IMPORTED == 0).tolist() == is_own.tolist()
        assert len(s.listener.payloads("wattsplit/home/live")) == heard + 10
        last = s.listener.payloads("wattsplit/home/window")[-1]
        rise_kwh = last["import_kwh"] - window["import_kwh"]
        assert rise_kwh == pytest.approx(sum(last["load_w"]) / 60_000, abs=1e-4)

        said = put(s, table(tmp_path / "b.csv", home, range(100, 150)), "--replace")
        assert "Took out 220 minutes" in said
        minute, values, _ = rows(tmp_path)
        assert minute.tolist() == [*range(100, 150), *range(200, 270)]
        assert_allclose(values[:, b.GRID_W], grid_w(home)[minute], atol=0.1)


def test_finer_minutes_win_in_any_order(embedded, tmp_path, home, in_process):
    hourly = history_csv(tmp_path / "h.csv", {"grid_power": grid_w(home)}, 600, 0)
    slow = table(tmp_path / "slow.csv", home, range(90, 480, 5))
    fine = table(tmp_path / "fine.csv", home, range(150, 330))
    with service(embedded, tmp_path, home) as s:
        for order in ((hourly, slow, fine), (fine, slow, hourly)):
            put(s, order[0], "--replace")
            for path in order[1:]:
                put(s, path)
            minute, values, flags = rows(tmp_path)
            assert minute.tolist() == list(range(600))
            assert_allclose(values[150:330, b.GRID_W], grid_w(home)[150:330], atol=0.1)
            assert np.flatnonzero(flags & m.FILLED == 0)[[0, -1]] == pytest.approx([90, 479], abs=4)
        assert all("Added 0 minutes to home, and filled 0" in put(s, path) for path in order)


def test_a_revision_under_way_brings_back_no_replaced_minute(
    embedded, tmp_path, home, in_process, monkeypatch
):
    is_made, may_write, with_runs = threading.Event(), threading.Event(), Reviser._with_runs

    def slowly(*details):
        is_made.set()
        may_write.wait(60)
        return with_runs(*details)

    monkeypatch.setattr(Reviser, "_with_runs", slowly)
    with service(embedded, tmp_path, home) as s:
        put(s, table(tmp_path / "a.csv", home, range(190)))
        assert is_made.wait(60)
        put(s, table(tmp_path / "b.csv", home, range(100, 190)), "--replace")
        may_write.set()
        revised(s)
    minute, values, _ = rows(tmp_path)
    assert (minute.tolist(), values[0, b.STAGE]) == (list(range(100, 190)), b.REVISED)


def test_it_is_revised_after_a_restart_too(embedded, tmp_path, home, in_process):
    with service(embedded, tmp_path, home) as s:
        put(s, table(tmp_path / "a.csv", home, range(600)))
    with service(embedded, tmp_path, home) as s:
        assert wait_for(lambda: s.http.get("../home").json()["model"])["origin"] == "built-in"
        wait_for(lambda: rows(tmp_path)[1][0, b.STAGE] == b.REVISED)


def test_an_older_export_is_learned_from(embedded, tmp_path, home, in_process, no_child):
    with service(embedded, tmp_path, home, learning={"engine": "bphmm"}) as s:
        s.listener.publish("wattsplit/home/reading", {"ts": START + 90 * 86_400, "power_w": 9})
        ask(s.listener, "home")
        put(s, table(tmp_path / "a.csv", home, range(2000)), "--appliances", "")
        assert s.learner.meters["home"].minutes == 2000


def test_times_that_are_local_old_or_future(embedded, tmp_path, home, in_process):
    zone, path = ZoneInfo("Asia/Tokyo"), tmp_path / "a.csv"
    minutes = [day * DAY_MIN + i for day in (0, 1, 2, 365 * 19) for i in range(30)]
    times = [datetime.fromtimestamp(START + 60 * i, zone).replace(tzinfo=None) for i in minutes]
    path.write_text("\n".join(["ts,power_w", *(f"{t},{300 + t.minute}" for t in times)]))
    with service(embedded, tmp_path, home, timezone=str(zone), history={"retention_days": 1}) as s:
        assert "to 2026-01-03 09:30 Asia/Tokyo" in put(s, path, "--check")
        assert s.http.get("../home").status_code == 404
        said = put(s, path)
        assert "30 minute(s) from 2044-12-27 00:00 UTC are in the future" in said
        assert "are older than the 1 days" in said
        assert rows(tmp_path)[0].tolist() == minutes[30:90]


def test_a_long_table(embedded, tmp_path, home, in_process):
    lines = ["Time zone: Asia/Tokyo", "Meter ID;Zeit;Leistung", ";;kW"]
    for id, kw in (("007", "0,6"), ("a/b", "1,2"), ("b", "1,8"), ("c", "2,4")):
        lines += [f"{id};2026-01-01 09:{minute:02};{kw}" for minute in range(20)]
    (path := tmp_path / "long.csv").write_text("\n".join(lines))
    with service(embedded, tmp_path / "state", home, history={"max_meters": 2}) as s:
        result = CliRunner().invoke(build(("import",)), ["import", str(path), "--url", s.url])
        assert result.exit_code == 3
        assert "meter 'a/b' failed: a meter id is" in result.stderr
        assert "meter c failed: meter c keeps no history" in result.stderr
        for id, kwh in (("007", 14.4), ("b", 43.2)):
            read = "Read 20 minutes, 2026-01-01 00:00 to 2026-01-01 00:20 UTC, with a load of"
            assert f"{id}:\n{read} {kwh}" in result.stdout
            assert f"Added 20 minutes to {id}," in result.stdout
        assert "43.2 kWh" in wattsplit("import", path, "--url", s.url, "--meter", "b", "--check")


def test_refusals(embedded, tmp_path, home, in_process, monkeypatch):
    good = table(tmp_path / "good.csv", home, range(30))
    (junk := tmp_path / "junk.csv").write_bytes(bytes(range(256)) * 9)
    (empty := tmp_path / "empty.csv").touch()
    (token := tmp_path / "token").write_text("0123456789abcdef")
    settings = {"http": {"port": 0, "token_file": token}, "history": {"max_meters": 1}}
    with service(embedded, tmp_path / "state", home, **settings) as s:

        def refused(why, *words, meter="home"):
            with pytest.raises(InputError, match=why):
                wattsplit("import", *words, "--meter", meter, "--url", s.url, "--token-file", token)

        with pytest.raises(InputError, match="needs its token"):
            put(s, good)
        refused("^junk.csv", junk)
        refused("empty.csv is empty", empty)
        refused("no column 'nothing'", good, "--column", "power_w=nothing")
        refused("a meter id is", good, meter="../x")
        put(s, good, "--token-file", token)
        refused("keeps no history: switch that on", good, meter="second")

        def begin(name="a.csv", size=4):
            body = {"meter": "home", "files": [{"name": name, "size": size}]}
            return s.http.post(f"{s.api}/begin", json=body)

        assert "an import takes 500" in begin(size=upload.MAX_BYTES + 1).text
        assert {begin(name).status_code for name in ("../a.csv", "..", "a\0")} == {400}
        about = {"id": begin().json()["id"]}
        refused("an import into home is under way", good)
        part = f"{s.api}/part/{about['id']}/0"
        for offset, data, status in ((2, b"12", 400), (0, b"12345", 400), (0, b"12", 200)):
            assert s.http.post(f"{part}/{offset}", content=data, headers=PART).status_code == status
        assert s.http.post(f"{part}/2", data={"a": "b"}).status_code == 415
        assert "not all arrived" in s.http.post(f"{s.api}/read", json=about).text
        assert s.http.post(f"{s.api}/store", json=about).status_code == 409
        monkeypatch.setattr(importer, "STALLED_S", 0)
        put(s, good, "--token-file", token)
        assert "another took its place" in s.http.post(f"{s.api}/read", json=about).text


def test_readings_go_on_while_the_child_hangs_and_dies(embedded, tmp_path, home, monkeypatch):
    hanging = sys.executable, "-c", "import sys; sys.stdin.read()"
    monkeypatch.setattr(task.ReadingProcess, "command", hanging)
    with service(embedded, tmp_path, home) as s:
        importing = s.served.running.importer

        def interfere():
            process = wait_for(lambda: importing.job and importing.job.process.child)
            try:
                s.feed(3)
            finally:
                process.kill()

        (thread := threading.Thread(target=interfere)).start()
        with pytest.raises(InputError, match="out of memory"):
            put(s, table(tmp_path / "a.csv", home, range(30)))
        thread.join()
        assert s.feed(1)["ts"] == START + 180
