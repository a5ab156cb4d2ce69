"""The week's sums, against plain loops over the minutes that were recorded."""

import random
import statistics
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect
from pytest import approx

from wattsplit.settings.config import HistorySettings
from wattsplit.settings.web import Tariff
from wattsplit.store.history.recorder import History
from wattsplit.web import shifting
from wattsplit_models.appliance import Appliance
from wattsplit_models.model import Model
from web.parts import record, serve, steady

ZONE = ZoneInfo("Europe/Berlin")  # its clocks go back on the week's last day
FIRST, MONDAY, END = (int(datetime(2026, 10, day, tzinfo=ZONE).timestamp()) for day in (5, 19, 26))
NIGHT = {"start": "23:00", "end": "06:00", "price": 0.12}
TARIFF = Tariff(currency="EUR", price=0.3, export_price=0.05, periods=[NIGHT])
NAMES = "dishwasher", "microwave", "oven"
SCORES = {
    "appliances": {"oven": {"verdict": "poor", "reason": "too like dishwasher: 60% of its error"}}
}
MODEL = replace(
    Model.blank(), appliances=tuple(Appliance(n, 10, 3) for n in NAMES), info={"scores": SCORES}
)


def local(ts):
    return datetime.fromtimestamp(ts, ZONE)


def price(ts):
    return 0.3 if 6 <= local(ts).hour < 23 else 0.12


def paid(ts, grid_w):
    return grid_w / 60_000 * (price(ts) if grid_w > 0 else 0.05)


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    """Three weeks with holes. In the last, the dishwasher runs each evening, not every third."""
    draw, minutes = random.Random(1), {}
    with closing(History(tmp_path_factory.mktemp("weeks") / "h", HistorySettings())) as history:
        for ts in range(FIRST, END, 600):
            at, base_w = local(ts), 130 if ts >= MONDAY else 100
            is_due = at.hour == 19 and (ts >= MONDAY or at.day % 3 == 0)
            if draw.random() < 0.05 and not 9 <= at.hour <= 19:
                continue
            watts = {"dishwasher": 1500 * is_due, "microwave": 900 * is_due, "oven": 800 * is_due}
            other_w, pv_w = base_w + draw.randrange(200), 3000 * (11 <= at.hour < 13 and at.day % 2)
            load_w = other_w + sum(watts.values())
            fields = {"grid_w": load_w - pv_w, "pv_w": pv_w, "always_on_w": base_w}
            for result in steady(ts, ts + 600, watts, other_w, **fields):
                history.record("home", *result)
            minutes |= dict.fromkeys(range(ts, ts + 600, 60), watts | fields | {"load": load_w})
        record(history, "home", [])
        given = {"model": lambda _: MODEL, "time_zone": lambda _: ZONE}
        with serve(history, tariff=TARIFF, **given) as priced, serve(history, **given) as plain:
            yield minutes, priced.url, plain.url


@pytest.fixture
def week(weeks, http):
    return http.get(f"{weeks[1]}/api/meters/home/week", params={"date": "2026-10-21"}).json()


def test_the_change_is_over_the_minutes_that_both_have(weeks, week):
    minutes, earlier = weeks[0], defaultdict(list)
    slot = lambda ts: local(ts).strftime("%a %H:%M")  # noqa: E731
    for ts in (ts for ts in minutes if ts < MONDAY):
        earlier[slot(ts)].append(ts)
    now = [ts for ts in minutes if ts >= MONDAY and earlier[slot(ts)]]

    def compared(name, cost):
        figures = {}
        for key, of in (("kwh", lambda ts: minutes[ts][name] / 60_000), ("cost", cost)):
            figures[key] = sum(map(of, now))
            figures[f"usual_{key}"] = sum(
                statistics.fmean(map(of, earlier[slot(ts)])) for ts in now
            )
        return approx(figures, abs=1e-3)

    assert week["date"] == "2026-10-19"
    assert week["change"] == {
        "minutes": len(now),
        "weeks": 2,
        "load": compared("load", lambda ts: paid(ts, minutes[ts]["grid_w"])),
        # Nothing is said of the microwave and the oven, which are found badly.
        "appliances": {
            "dishwasher": compared("dishwasher", lambda ts: paid(ts, minutes[ts]["dishwasher"]))
        },
    }


def test_always_on_and_the_cost_of_a_run(week):
    year_kwh = 0.130 * 24 * 365
    assert week["always_on"] == {
        "trend_w": [None] * 9 + [100, 100, 130],
        "year_kwh": approx(year_kwh),
        "year_cost": approx(year_kwh * (17 * 0.3 + 7 * 0.12) / 24, abs=1e-3),
    }
    assert week["runs"] == {"dishwasher": {"runs": 7, "kwh": 1.5, "cost": 0.45}}


def test_the_saving_is_what_the_whole_bill_would_have_lost(weeks, week):
    grid_w = {ts: each["grid_w"] for ts, each in weeks[0].items() if ts >= MONDAY}
    before, moved = sum(map(paid, grid_w, grid_w.values())), set()
    for start in (ts for ts in list(grid_w) if local(ts).strftime("%H:%M") == "19:00"):
        for ts in range(start, start + 3600, 60):
            grid_w[ts] -= 1500
        hours = (range(t, t + 3600, 60) for t in range(start - 43_200, start + 43_201, 900))
        best = min(
            (hour for hour in hours if all(ts in grid_w and ts not in moved for ts in hour)),
            key=lambda hour: sum(paid(ts, grid_w[ts] + 1500) - paid(ts, grid_w[ts]) for ts in hour),
        )
        moved.update(best)
        for ts in best:
            grid_w[ts] += 1500
    [(name, move)] = week["moves"].items()
    assert (name, move["runs"], move["sun_runs"], move["sun_kwh"]) == ("dishwasher", 7, 4, 6)
    assert move["saved_cost"] == approx(before - sum(map(paid, grid_w, grid_w.values())), abs=1e-3)


def test_two_runs_cannot_take_the_same_surplus_and_a_flat_price_moves_nothing():
    grid, a, b = np.full((3, 600), [[0.001], [0], [0]])
    a[300:330] = b[420:450] = 0.02
    grid += a + b
    minutes = shifting.Minutes(grid, {"a": a, "b": b}, np.zeros(600, bool), np.full(600, 0.3))
    runs = [("a", 300, 30), ("b", 420, 30)]
    assert list(shifting.moves(minutes, runs, 0.05)) == []
    grid[60:90] = -0.02
    [move] = shifting.moves(minutes, runs, 0.05)
    assert move == ("a", 300, 60, approx(0.6), approx(0.6 * 0.25), approx(0.6))


def test_with_no_price_there_is_no_money_and_with_no_past_no_change(weeks, http):
    ask = lambda date: http.get(f"{weeks[2]}/api/meters/home/week?date={date}")  # noqa: E731
    assert "cost" not in ask("2026-10-19").text
    assert ask("2026-10-19").json()["moves"]["dishwasher"]["runs"] == 4
    assert ask("2026-10-05").json()["change"] is None
    nothing = {"minutes": 0, "change": None, "always_on": None, "runs": {}, "moves": {}}
    assert ask("2020-01-01").json() == nothing | {"movable_runs": 0, "date": "2019-12-30"}


@pytest.mark.browser
def test_the_page_says_it_in_words_and_money(page, weeks, week):
    page.goto(weeks[1])
    for words in (
        "more than usual. The bill was €",
        "Dishwasher: 6.75 kWh more (+€2.03)",
        "130 W never goes off. Over a year that is 1,139 kWh, or €281.85.",
        "It is 30 W more than 2 weeks before.",
        "Dishwasher7€0.45",
        "4 runs into your own surplus and 3 runs into the cheap hours",
        f"would have saved €{week['moves']['dishwasher']['saved_cost']:.2f}",
    ):
        expect(page.locator("#week")).to_contain_text(words)
    expect(page.locator("#model")).to_contain_text("Too like Dishwasher")
