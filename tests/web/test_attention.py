"""What needs attention, in the API and on a page that is held open."""

import time

import pytest
from playwright.sync_api import expect

from serve_support import InThread, ask, send
from support import Listener, free_port, wait_for
from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.recorder import History
from wattsplit.store.snapshot import snapshot
from wattsplit_models.faults import FAULTS
from web.parts import START, hurry, live, note, record, serve, steady


def alert(ts, kind, text):
    return "alert", {"id": f"{kind}-{ts}", "ts": ts, "kind": kind, "appliance": None, "text": text}


def test_a_meter_without_history_shows_a_fault_for_just_as_long_as_it_lasts(tmp_path, http):
    history = History(tmp_path / "history.sqlite", HistorySettings(max_meters=0))
    with serve(history) as server:
        for minute, flags in enumerate([(), ("held", "frozen"), ("held",)]):
            note(history, "far", [live(START + 60 * minute, flags=flags)])
            [meter] = http.get(f"{server.url}/api/meters").json()["meters"]
            faults = [{"fault": "frozen", "text": FAULTS["frozen"]}] * (minute == 1)
            assert (meter["health"], meter["faults"]) == ("bad_signal" if faults else "ok", faults)
    history.close()


def test_alerts_are_kept_once_and_come_latest_first(history, http):
    alerts = [alert(START, "left_on", "On"), alert(START + 9000, "signal", "After the last minute")]
    record(history, "home", [live(START), *alerts, *alerts])
    with serve(history) as server:
        kept = http.get(f"{server.url}/api/meters/home/alerts").json()["alerts"]
    assert kept == [payload for _, payload in alerts[::-1]]


def test_a_slow_meter_is_not_silent_between_its_readings(mosquitto, http, tmp_path):
    with (
        InThread(mosquitto.url, tmp_path, http={"port": 0}) as served,
        Listener(mosquitto.url) as bus,
    ):
        for meter, step_s in (("slow", 900), ("fast", 60)):
            send(bus, meter, [{"ts": START + step_s * i, "power_w": 300 + i} for i in range(12)])
            ask(bus, meter)
            table = served.running.roll.table
            table.records["heard_s"][table.rows[meter]] -= 1000
        meters = http.get(f"{served.running.http_url}/api/meters").json()["meters"]
        assert {each["id"]: each["health"] for each in meters} == {"slow": "ok", "fast": "silent"}
        assert [served.metric("meter_stale", meter=each) for each in ("slow", "fast")] == [0, 1]


@pytest.mark.browser
def test_faults_alerts_plugs_and_time_left(page, history):
    _, now = live(START + 36_000, {"fridge": 90, "dishwasher": 2000, "oven": 900})
    now["appliances"]["fridge"]["measured"] = True
    now["appliances"]["dishwasher"] |= {"remaining_s": 1500, "progress": 0.75}
    now["appliances"]["oven"]["confidence"] = 0.28
    old, new = alert(START, "finished", "Long done"), alert(now["ts"], "left_on", "<i>Iron</i> on")
    record(history, "home", [*steady(START, START + 600), old, new, ("live", now)])
    with serve(history) as server:
        hurry(page)
        page.goto(server.url)
        attention = page.locator("#attention")
        expect(attention).to_have_text("<i>Iron</i> on1 Jan, 10:00Got it")
        expect(page.locator("#alerts")).to_contain_text("Long done")
        for words in ("Fridgemeasured90 W", "about 25 min left", "Oven900 W, perhaps on"):
            expect(page.locator("#now")).to_contain_text(words)
        expect(page.locator("#supplies")).to_contain_text("2 running")
        expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "75")
        page.get_by_role("button", name="Got it").click()
        record(history, "home", [live(now["ts"] + 60, flags=("wrong_unit", "left_out"))])
        expect(attention).to_have_text("Wrong unit" + FAULTS["wrong_unit"].replace("`", ""))
        expect(page.locator("#supplies")).to_contain_text("Home is using\u2013")
        page.set_viewport_size({"width": 375, "height": 700})
        expect(page.get_by_role("link", name="Meters")).to_be_hidden()
        record(history, "flat", [live(START)])
        page.get_by_role("link", name="Meters").click()
        expect(page.locator("#fleet .status.fair")).to_have_text("Bad signal")
        assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.browser
def test_a_page_stays_true_through_a_silence_a_broker_stop_and_a_restart(
    page, mosquitto, http, tmp_path, caplog
):
    hurry(page)
    port = free_port()
    url, status = f"http://127.0.0.1:{port}", page.locator(".title .status")
    heard = lambda: http.get(f"{url}/api/meters/home").json()["heard_ts"]  # noqa: E731
    settings = {"http": {"port": port}, "learning": {"enabled": False}}
    rows = [{"ts": START + 60 * i, "power_w": 1200 + (-1) ** i} for i in range(60)]
    with InThread(mosquitto.url, tmp_path, **settings) as served, Listener(mosquitto.url) as bus:
        send(bus, "home", [{"power_w": None, "note": "<b>"}] * 3)
        page.goto(url)
        expect(page.get_by_label("Sources")).to_contain_text("a reading needs a number in power_w")
        expect(page.locator("pre")).to_have_text('{"power_w": null, "note": "<b>"}')
        assert bus.wait("wattsplit/home/alert")[0]["fault"] == "refused"
        labels = {"meter": "home", "topic": "wattsplit/home/reading", "fault": "refused"}
        assert wait_for(lambda: served.metric("source_fault", **labels)) == 1
        assert caplog.text.count("are refused") == 1

        send(bus, "home", rows)
        ask(bus, "home")
        expect(status).to_contain_text("Updated")
        expect(page.locator("#energy")).to_contain_text("Used1.00 kWh")
        last_heard = heard()
        ask(bus, "home", "settle")  # as the timer would, five minutes on
        expect(page.locator("#attention")).to_contain_text("The meter is silent")
        expect(page.locator("#now")).to_contain_text("Not known while the meter is silent")
        expect(page.locator("#energy")).to_contain_text("Used1.20 kWh")

        mosquitto.stop()
        expect(page.locator("#problem")).to_have_text("Not connected to the broker")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    mosquitto.start()
    with InThread(mosquitto.url, tmp_path, **settings), Listener(mosquitto.url) as bus:
        expect(page.locator("#problem")).to_be_hidden()
        expect(status).to_contain_text("Silent, last heard")
        assert heard() == last_heard
        send(bus, "home", [{"ts": START + 3600, "power_w": 700}])
        expect(page.locator("#supplies")).to_contain_text("Home is using700 W")
        assert wait_for(lambda: last_heard < heard() <= time.time())


def test_the_age_survives_a_crash(mosquitto, http, tmp_path):
    """The copy of a running service's folder is what a crash leaves."""
    still = {"learning": {"enabled": False}}
    with InThread(mosquitto.url, tmp_path / "a", **still) as served, Listener(mosquitto.url) as bus:
        send(bus, "home", [{"ts": START + 60 * i, "power_w": 300 + i} for i in range(3)])
        ask(bus, "home")
        heard_s = served.running.roll.heard_s("home")
        snapshot(tmp_path / "a", tmp_path / "b")
    with InThread(mosquitto.url, tmp_path / "b", http={"port": 0}, **still) as served:
        assert http.get(f"{served.running.http_url}/api/meters/home").json()["heard_ts"] == heard_s
