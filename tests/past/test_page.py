"""Importing in a real browser, on a phone, into a service that has heard no meter."""

import pytest
from playwright.sync_api import expect

from past.parts import grid_w, history_csv, service
from wattsplit.past import upload
from web.parts import hurry

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("in_process")]

DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
MARKUP = "<img src=x onerror=alert(1)>.csv"


def test_a_question_is_answered_and_the_meter_appears(page, embedded, tmp_path, home, monkeypatch):
    monkeypatch.setattr(upload, "PART_BYTES", 20_000)
    sensors = {"house": grid_w(home) / 1000, "fridge_power": home.power_w[:, 0]}
    sensors["tv_power"] = home.power_w[:, 0] / 2
    path = history_csv(tmp_path / "history.csv", sensors, 360, 900)
    page.set_viewport_size({"width": 375, "height": 700})
    card = page.locator("#import")

    def press(name):
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        card.get_by_role("button", name=name, exact=True).click()

    with service(embedded, tmp_path, home) as s:
        hurry(page)
        page.goto(s.url)
        expect(card.get_by_label("Meter id")).to_have_value("home")
        card.get_by_label("Drop files here").set_input_files(path)
        card.get_by_label("What sensor.house is").select_option("Grid, or its import")
        press("Read again")
        expect(card).to_contain_text("may be kW")
        expect(card).not_to_contain_text("--unit")
        card.get_by_label("What sensor.tv_power is").select_option("Leave out")
        card.get_by_label("Unit of sensor.house").select_option("kW")
        press("Read again")
        expect(card).to_contain_text("Grid: sensor.house")
        expect(card).to_contain_text("Fridge: sensor.fridge_power")
        expect(card).not_to_contain_text("Tv:")
        assert s.http.get("../home").status_code == 404
        card.get_by_text("Not right?").click()
        card.get_by_label("Dates").select_option("Day first")
        expect(card.get_by_role("button", name="Import")).to_be_disabled()
        press("Read again")
        press("Import")

        expect(page.get_by_role("heading", level=1)).to_have_text("home")
        expect(card).to_contain_text("Filled the totals of 360 minutes")
        [load_kwh] = s.http.get("days").json()["load_kwh"]
        assert load_kwh == pytest.approx(grid_w(home)[:901].sum() / 60_000, abs=0.02)
        press("Done")
        expect(card).to_contain_text("Drop files here")

        page.evaluate(DROP, [MARKUP, "no times here"])
        expect(card).to_contain_text(MARKUP)
        expect(card.get_by_role("button", name="Read again")).to_be_visible()
        assert page.locator("main img").count() == 0
