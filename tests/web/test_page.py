import re
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from support import wait_for
from wattsplit.settings.web import HttpSettings, Tariff
from wattsplit.web.server import STATIC
from wattsplit_models.appliance import Appliance
from wattsplit_models.minutes import FLAG_NAMES
from wattsplit_models.model import Model
from web.parts import START, TOKEN, hurry, live, record, serve, steady

pytestmark = pytest.mark.browser

NOON = START + 12 * 3600
ZOOMED = re.compile(r"04:[23]\d to 1 Jan, 07:[23]\d")
KETTLE_RED = [239, 93, 96]
PALE_GREY = [235, 238, 242]
COUNT_PIXELS = """(canvas, [r, g, b]) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const isNear = (i) => (level, k) => Math.abs(data[i + k] - level) <= 1;
    const isColour = (v, i) => i % 4 == 0 && [r, g, b].every(isNear(i));
    return data.filter(isColour).length;
}"""


def model_with(name, label="", reason=""):
    score = {"error": 0.4, "f1": 0.55, "verdict": "poor", "reason": reason}
    info = {"minutes": 20_160, "last_ts": START, "scores": {"appliances": {name: score}}}
    return replace(Model.blank(), appliances=(Appliance(name, 10, 3, label),), info=info)


@pytest.fixture
def site(history):
    results = []
    for ts in range(START, NOON, 600):
        fridge_w = 100 * (ts == START + 7200)
        watts = {"fridge": fridge_w, "kettle": 1800}
        results += steady(ts, ts + 600, watts, 200 - fridge_w, pv_w=500, grid_w=1500)
    record(history, "home", results)
    model = model_with("kettle", reason="too like the oven")
    tariff, zone = Tariff(currency="EUR", price=0.25), ZoneInfo("Europe/Berlin")
    with serve(history, tariff=tariff, model=lambda _: model, time_zone=lambda _: zone) as server:
        yield server.url


def test_shows_a_home_and_follows_it_live(page, site, history):
    hurry(page)
    page.goto(site)
    expect(page.locator(".title")).to_contain_text("1 Jan 2026, 12:59 (Europe/Berlin)")
    expect(page.locator("#supplies")).to_contain_text("Grid1.50 kWimportingSolar500 W")
    expect(page.locator("#supplies")).to_contain_text("Today so far€4.5024.0 kWh used")
    expect(page.locator("#now")).to_contain_text("Kettle90% sure1.80 kW")
    expect(page.locator("#energy")).to_contain_text("Kettle90%21.6 kWh€5.40")
    expect(page.locator("#energy")).to_contain_text("Net bill€4.50")
    expect(page.locator("#runs")).to_contain_text("Fridge *1 Jan, 03:0010 min")
    expect(page.locator("#model")).to_contain_text("Too like the ovenpoor0.5540%")
    expect(page.locator("#quality")).to_contain_text("Minutes read100%")
    record(history, "home", [live(NOON, {"fridge": 70, "kettle": 0}, flags=("battery_suspected",))])
    expect(page.locator("#now")).to_contain_text("Kettleoff")
    expect(page.locator("#now")).to_contain_text("these estimates are guesses")


def test_the_chart_draws_hides_zooms_and_exports(page, site):
    page.goto(site)
    canvas, caption = page.locator("#power canvas").first, page.locator("#power > .note")
    expect(caption).to_contain_text("1 Jan, 01:00 to 1 Jan, 13:00")
    assert canvas.evaluate(COUNT_PIXELS, KETTLE_RED) > 50_000
    page.locator("#power .u-over").first.hover()
    expect(page.locator("#power .tip").first).to_contain_text("Kettle1.80 kW")
    page.locator("#power").get_by_role("button", name="Kettle").click()
    assert canvas.evaluate(COUNT_PIXELS, KETTLE_RED) == 0

    box = page.locator("#power .u-over").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 3.5 / 12, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 6.5 / 12, box["y"] + 50, steps=3)
    page.mouse.up()
    expect(caption).to_contain_text(ZOOMED)

    page.get_by_role("button", name="1 Jan, 03:00").click()
    expect(caption).to_contain_text("02:45 to 1 Jan, 03:25")
    with page.expect_download() as download:
        page.locator("#power").get_by_role("button", name="CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 40
    page.get_by_role("button", name="Now", exact=True).click()
    expect(caption).to_contain_text("12:20 to 1 Jan, 13:00")


def test_any_day_week_or_month_can_be_picked(page, history):
    day_s = 86_400
    for day, hours in ((0, 24), (2, 2), (35, 1)):
        start = START + day * day_s
        record(history, "home", steady(start, start + hours * 3600, {"oven": 900}))
    with serve(history) as server:
        page.goto(server.url)
        energy = page.locator("#energy")
        expect(energy).to_contain_text(re.compile(r"2\W+8 Feb 2026Used1.00 kWh"))
        energy.get_by_role("button", name="Month").click()
        energy.get_by_role("button", name="Earlier").click()
        expect(energy).to_contain_text(re.compile(r"1\W+31 Jan 2026Used26.0 kWh"))
        expect(energy).to_contain_text("pale: 3 Jan (8%). Nothing was read on 1 day.")
        with page.expect_download() as download:
            energy.get_by_role("button", name="CSV").click()
        assert download.value.suggested_filename == "home-days-2026-01-01-to-2026-01-31.csv"
        energy.get_by_role("button", name="Day").click()
        energy.get_by_label("Date").fill("2026-01-02")
        expect(energy).to_contain_text("No readings in this time")
        page.locator("#power").get_by_label("Date").fill("2026-01-03")
        expect(page.locator("#power > .note")).to_contain_text("3 Jan, 00:00 to 4 Jan, 00:00")


def test_fits_a_phone_in_dark_and_light(page, site):
    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(site)
    expect(page.locator("#energy canvas")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    plot, touch = page.locator("#power .u-over").first, page.context.new_cdp_session(page)
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    for kind, hour in (("Start", 3.5), ("Move", 5), ("Move", 6.5), ("End", None)):
        points = [{"x": box["x"] + box["width"] * hour / 12, "y": box["y"] + 50}] if hour else []
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(page.locator("#power > .note")).to_contain_text(ZOOMED)
    page.mouse.move(box["x"] + box["width"] * 0.35, box["y"] + 50)
    tip = page.locator("#power .tip").first
    expect(tip).to_be_visible()
    assert 0 <= tip.bounding_box()["x"] <= 375 - tip.bounding_box()["width"]
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 18, 25)")
    page.locator("#theme").click()
    bars = page.locator("#energy canvas")
    wait_for(lambda: bars.evaluate(COUNT_PIXELS, PALE_GREY))  # dark grey would not give it
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(243, 245, 248)")


def test_from_the_token_to_a_first_reading_to_a_lost_service(page, history):
    hurry(page)
    with serve(history, HttpSettings(port=0, token=TOKEN)) as server:
        page.goto(f"{server.url}/#token=wrong")
        expect(page.locator("main")).to_contain_text("not accepted")
        assert "token" not in page.url
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("Waiting for the first reading")
        record(history, "home", [live(START, {})])
        for words in (
            "once it has been seen in hindsight",
            "No energy yet",
            "No runs yet",
        ):
            expect(page.get_by_text(words)).to_be_visible()
        expect(page.locator("#model")).to_contain_text("Its file cannot be used")
        record(history, "home", steady(START, START + 3600, {}, other_w=1000))
        page.get_by_label("Price per kWh").fill("0,40")
        expect(page.locator("#energy")).to_contain_text("Cost0.40")
        page.get_by_label("Price per kWh").fill("-0.3")
        expect(page.locator("#energy")).to_contain_text("Type a price such as 0.30")
        expect(page.locator("#energy .figures")).not_to_contain_text("Cost")
        page.get_by_label("Price per kWh").fill("0.4")
        page.locator("#model").scroll_into_view_if_needed()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    settings = HttpSettings(port=server.port, token=TOKEN)
    with serve(history, settings, tariff=Tariff(currency="GBP", price=2)):
        expect(page.locator("#energy")).to_contain_text("Cost£2.00")
        record(history, "a flat", [live(START)])
        page.goto(f"{server.url}/#token=old&meter=a%20flat")
        expect(page.locator("h1")).to_have_text("a flat")
        assert page.url.endswith("/#meter=a%20flat")
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("main")).to_contain_text("This page needs its token")


def test_users_text_stays_text(page, history):
    text = "<i>x & y#?"
    record(history, text, [*steady(START, START + 600, {text: 60}), live(START + 3600, {text: 0})])
    with serve(history, model=lambda _: model_with(text, text, text)) as server:
        page.goto(f"{server.url}/#search=")
        page.get_by_role("link", name=text).click()
        for part in ("h1", "#now", "#power", "#energy", "#runs", "#model"):
            expect(page.locator(part)).to_contain_text(text)
        expect(page.locator("i")).to_have_count(0)


def test_another_site_cannot_read_the_api(browser, site, history):
    with serve(history) as other, browser.new_page(bypass_csp=True) as page:
        page.goto(f"{other.url}/healthz")
        for mode in ("cors", "no-cors"):
            script = "([url, mode]) => fetch(url, {mode}).then(() => 'read', () => 'refused')"
            assert page.evaluate(script, [f"{other.url}/api/meters", mode]) == "read"
            assert page.evaluate(script, [f"{site}/api/meters", mode]) == "refused"


def test_every_flag_has_plain_words():
    source = (STATIC / "names.js").read_text()
    assert [flag for flag in FLAG_NAMES if f"  {flag}: [" not in source] == []
