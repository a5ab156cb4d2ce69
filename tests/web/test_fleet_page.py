"""The fleet's page, and a meter's page in a fleet."""

import threading
from contextlib import closing
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from wattsplit.outputs.roll.health import Symptoms
from wattsplit.settings.config import HistorySettings
from wattsplit.store.history.recorder import History
from web.parts import START, hurry, live, note, record, roll_of, serve, steady

pytestmark = pytest.mark.browser

HOMES = 160
CAR = {"answer": "yes", "confidence": 0.93, "evidence": "It drew 7.0 kW for 2 hours."}
NOTHING = {"answer": "no", "confidence": 0.02, "evidence": "Not seen."}
UNHEARD = {"meter": "cellar", "fault": "never_heard", "text": "Nothing has come on cellar/power."}


def day(number, date, start):
    """Every second home has a car, and every tenth has panels: half of those are metered."""
    car_w = [7000 * (number % 2 == 0 and 36 <= step < 40) for step in range(48)]
    car_kwh, base_w = sum(car_w) / 2000, 200 + number
    panels = CAR if number % 10 == 0 else NOTHING
    car = {"ev_charger": {"energy_kwh": car_kwh, "runs": 1, "kind": "ev_charger"}}
    return {
        "date": date,
        "minutes": 1440,
        "held_minutes": 0,
        "start_ts": start,
        "stop_ts": start + 86_400,
        **dict.fromkeys(("load_kwh", "import_kwh"), car_kwh + base_w * 0.024),
        **dict.fromkeys(("other_kwh", "always_on_kwh"), base_w * 0.024),
        **dict.fromkeys(("export_kwh", "generation_kwh"), 0),
        "peak_w": max(car_w) + base_w,
        "peak_ts": start + 18 * 3600,
        "appliances": car if car_kwh else {},
        "curve": {
            "ts": start,
            "step_s": 1800,
            "load_w": [w + base_w for w in car_w],
            "kinds": {"ev_charger": car_w},
        },
        "flags": [],
        "has": {
            "ev_charger": CAR if car_kwh else NOTHING,
            "pv": panels | {"is_registered": number % 20 == 0},
        },
    }


def now(load_w=100, **fields):
    return [live(START + 2 * 86_400, {}, load_w, **fields)]


@pytest.fixture
def history(tmp_path):
    settings = HistorySettings(max_meters=0, max_switched=1)
    with closing(History(tmp_path / "history.sqlite", settings)) as opened:
        yield opened


@pytest.fixture
def forgotten():
    return []


@pytest.fixture
def site(history, page, forgotten):
    roll = roll_of(history)
    for n in range(1, HOMES + 1):
        flags = ("frozen",) if n == 5 else ()
        days = day(n, "2026-01-01", START), day(n, "2026-01-02", START + 86_400)
        note(history, f"home-{n}", [*now(100 + n, flags=flags), *(("day", each) for each in days)])
    roll.on_heard([(f"home-{n}", None, 0) for n in (7, 70, 140)])
    roll.expect("cellar")
    roll.days.flush()
    unheard = UNHEARD | {"is_sure": True, "last_message": None}
    symptoms = Symptoms({"cellar": [unheard]}, {"home-8": 0.041})
    hurry(page)
    given = {"symptoms": lambda: symptoms, "forget": forgotten.append}
    given["model_labels"] = lambda meter: {"unnamed_2": "Tea urn"}
    with serve(history, outlasting=lambda _: ["Backups still hold it."], **given) as server:
        yield server.url


def ids(page):
    return page.locator("#fleet tbody a")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_counts_filter_columns_sort_and_back_gives_the_same_place(page, site):
    page.goto(site)
    expect(page.locator(".title")).to_contain_text("6 need attention161 meters")
    for name, meters, cause in (
        ("Silent 3", ["home-7", "home-70", "home-140"], "It has stopped sending."),
        ("Never heard 1", ["cellar"], UNHEARD["text"]),
        ("Bad signal 1", ["home-5"], "as if frozen"),
        ("Poor fit 1", ["home-8"], "Its drift is 0.041"),
    ):
        press(page, name)
        expect(ids(page)).to_have_text(meters)
        expect(page.locator("#fleet tbody")).to_contain_text(cause)
    press(page, "Poor fit 1")
    expect(page.get_by_role("button", name="Solar panels 16")).to_be_visible()
    press(page, "Unregistered PV 8")
    page.get_by_label("Search by id").fill("E-1")
    expect(ids(page)).to_have_text(["home-10", "home-110", "home-130", "home-150"])
    page.get_by_label("Search by id").fill("")
    press(page, "Electric car 80")
    expect(page.locator(".title")).to_contain_text("80 matching meters")
    press(page, "Peak")
    expect(ids(page).first).to_have_text("home-160")
    press(page, "Next")
    expect(page.locator("#fleet footer")).to_contain_text("51\u201380 of 80 meters")
    expect(ids(page).first).to_be_focused()
    link = page.get_by_role("link", name="home-20", exact=True)
    link.scroll_into_view_if_needed()
    rows, top = ids(page).all_text_contents(), page.evaluate("scrollY")
    link.press("Enter")
    expect(page.locator("h1")).to_have_text("home-20")
    page.go_back()
    expect(link).to_be_focused()
    assert (ids(page).all_text_contents(), page.evaluate("scrollY")) == (rows, top)
    assert top > 900

    page.goto(f"{site}/#health=constructor&sort=x&has=%&date=2026-99-99&page=99")
    expect(page.locator("#fleet footer")).to_contain_text("161 of 161 meters")


def test_the_list_is_in_natural_order_and_uses_the_names_that_were_given(page, site, history):
    note(history, "home-2", [live(START + 2 * 86_400, {"unnamed_2": 2800})])
    page.goto(f"{site}/#search=home")
    expect(ids(page)).to_have_text([f"home-{n}" for n in range(1, 51)])
    expect(page.locator("#fleet tbody tr").nth(1)).to_contain_text("Tea urn")


def test_a_click_and_a_selection_outlast_a_redraw(page, site, history):
    page.goto(f"{site}/#sort=-load")
    first = page.locator("#fleet tbody tr").first
    expect(first).to_contain_text("260 W")
    first.locator("a").select_text()
    note(history, "home-160", now(258))
    expect(first).to_contain_text("258 W")
    assert page.evaluate("getSelection().toString()") == "home-160"
    page.evaluate("getSelection().empty()")
    expect(ids(page).first).to_have_text("home-159")

    ids(page).first.hover()
    page.mouse.down()
    note(history, "home-159", now(250))
    expect(first).to_contain_text("250 W")
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("home-159")


def test_the_fleets_day_its_peak_and_its_export_on_a_phone(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site)
    expect(page.locator("#load")).to_contain_text("by 160 metersPeak604.9 kWat 18:00")
    expect(page.locator("#peak")).to_contain_text("EV charger93%560.0 kW")
    expect(page.locator("#peak a").first).to_have_attribute("href", "#meter=home-160")
    expect(ids(page)).to_have_count(50)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    with page.expect_download() as download:
        press(page, "CSV")
    assert download.value.suggested_filename == "fleet-days-2026-01-01-to-2026-01-02.csv"
    assert len(download.value.path().read_text().splitlines()) == 1 + 2 * HOMES
    press(page, "Later")
    expect(page.locator("#load")).to_contain_text("No meter has this day")
    press(page, "Latest")
    expect(page.get_by_label("Date")).to_have_value("2026-01-02")


def test_a_meter_is_switched_to_history_and_back_and_forgotten(page, site, history, forgotten):
    page.goto(f"{site}/#meter=home-8")
    expect(page.locator("#attention")).to_contain_text("Poor fitIts drift is 0.041")
    expect(page.locator("#has")).to_contain_text(f"Yes 93% likely to be there{CAR['evidence']}")
    expect(page.locator("#energy")).to_contain_text("EV charger74%28.0 kWh")
    press(page, "Keep history")
    expect(page.locator("#stored")).to_contain_text("It keeps every minute from now on.")
    record(history, "home-8", steady(START + 2 * 86_400, START + 2 * 86_400 + 600))
    expect(page.locator("#power canvas").first).to_be_visible()
    expect(page.locator("#energy")).to_contain_text("28.0 kWh")

    page.goto(f"{site}/#meter=home-9")
    expect(page.locator("#stored")).to_contain_text("No more than 1 can be switched")
    page.go_back()
    press(page, "Stop history…")
    press(page, "Stop, and keep its minutes")
    expect(page.locator("#stored")).to_contain_text("from 3 Jan 2026, are still stored")
    expect(page.get_by_role("button", name="Keep history")).to_be_focused()
    press(page, "Forget this meter…")
    page.keyboard.press("Enter")  # on Cancel
    expect(page.get_by_text("This cannot be undone")).to_be_hidden()
    assert not forgotten
    press(page, "Forget this meter…")
    press(page, "Forget it for good")
    expect(page.locator("main")).to_contain_text("deleted. Backups still hold it.")
    assert forgotten == ["home-8"]


def test_a_slow_forgetting_is_not_called_done_and_its_failure_shows(page, history):
    note(history, "home", now())
    asked, may_fail = threading.Event(), threading.Event()

    def forget(meter):
        roll_of(history).on_forget(meter)
        asked.set()
        may_fail.wait(30)
        raise OSError("it is not all forgotten yet")

    hurry(page)
    with serve(history, forget=forget) as server:
        page.goto(f"{server.url}/#meter=home")
        press(page, "Forget this meter…")
        press(page, "Forget it for good")
        assert asked.wait(30)
        for _ in range(2):  # refreshes
            page.wait_for_event("response")
        expect(page.locator("h1")).to_have_text("home")
        may_fail.set()
        expect(page.locator("main")).to_contain_text("no meter “home”It is not all forgotten yet")


def test_a_meter_that_is_not_there_says_so_once(page, site):
    page.goto(f"{site}/#meter=cellar")
    expect(page.get_by_text(UNHEARD["text"])).to_have_count(1)
    for odd in (".", "..", "%", "a b", "<i>x</i>", "home-1/days", "../fleet/day", "a\\b", "?#"):
        page.goto(f"{site}/#meter={quote(odd, safe='%')}")
        expect(page.locator("main strong")).to_have_text(f"There is no meter “{odd}”")
        expect(page.locator("#problem")).to_be_hidden()
