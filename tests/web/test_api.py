import csv
from datetime import datetime
from zoneinfo import ZoneInfo

import orjson
import pytest
from pydantic import ValidationError
from pytest import approx

from wattsplit.settings.web import Tariff
from web.parts import START, live, record, results_of, run, serve, steady

HOUR, DAY = 3600, 86_400


@pytest.fixture
def ask(history, http):
    """`ask(path, **query)`; `ask.zone` is the meter's time zone."""
    night = {"start": "23:00", "end": "7", "price": 0.1, "days": ["Thursday"]}
    tariff = Tariff(price=0.3, export_price=0.05, periods=[night])

    def get(path, **query):
        return http.get(f"{server.url}/api/meters{path}", params=query)

    get.zone = "UTC"
    with serve(history, tariff=tariff, time_zone=lambda _: ZoneInfo(get.zone)) as server:
        yield get


def rows_of(response):
    return list(csv.DictReader(response.text.splitlines()))


def test_the_days_add_up_to_the_published_counters(history, ask, home, model):
    results = results_of(home.rows(slice(1200, 2000)), model)
    record(history, "home", results)
    last = [payload for kind, payload in results if kind == "window"][-1]
    days = ask("/home/days", days=7).json()
    assert len(days["date"]) == 2
    assert sum(days["other_kwh"]) == approx(last["other_kwh"], abs=2e-4)
    assert sum(days["import_kwh"]) == approx(last["import_kwh"], abs=2e-4)
    for name, counter in last["appliances"].items():
        assert sum(days["appliances"][name]["kwh"]) == approx(counter["energy_kwh"], abs=2e-4)


@pytest.mark.parametrize(
    ("zone", "date", "hours"),
    [
        ("Europe/Berlin", "2026-03-29", 23),
        ("America/New_York", "2026-11-01", 25),
        ("Asia/Kathmandu", "2026-01-02", 24),
        ("Australia/Lord_Howe", "2026-04-05", 24.5),
    ],
)
def test_days_are_those_of_the_meters_time_zone(history, ask, zone, date, hours):
    ask.zone = zone
    start = int(datetime.fromisoformat(f"{date}T00:00Z").timestamp())
    record(history, "home", steady(start - DAY, start + 2 * DAY, {"heater": 900}))
    days = ask("/home/days", days=5).json()
    assert days["load_kwh"][days["date"].index(date)] == approx(hours)
    assert ask("/home/days", stop=f"{date}T12:00").json()["date"] == [date]
    times = [datetime.fromisoformat(row["ts"]) for row in rows_of(ask("/home/minutes.csv", days=5))]
    assert [t.timestamp() for t in times] == list(range(start - DAY, start + 2 * DAY, 60))
    assert all(t.utcoffset() == t.astimezone(ZoneInfo(zone)).utcoffset() for t in times)


def test_cost_follows_the_time_of_use_and_credits_export(history, ask):
    record(history, "home", steady(START, START + 2 * DAY, {"heater": 900}))
    record(
        history, "home", steady(START + 2 * DAY, START + 2 * DAY + HOUR, grid_w=-2000, pv_w=2160)
    )
    days = ask("/home/days", days=3).json()
    thursday, friday = 23 * 0.3 + 0.1, 7 * 0.1 + 17 * 0.3
    assert days["cost"] == approx([thursday, friday, -2 * 0.05])
    assert days["appliances"]["heater"]["cost"] == approx([0.9 * thursday, 0.9 * friday, 0])
    assert (days["export_kwh"], days["generation_kwh"]) == ([0, 0, 2], [0, 0, 2.16])
    assert ask("/home/days", days=3, price=1).json()["cost"][0] == approx(24)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"price": 1, "periods": [{"start": "07:10", "price": 1}]}, "quarter hour"),
        ({"periods": [{"price": 1}]}, "need a `price`"),
    ],
)
def test_a_bad_tariff_is_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Tariff(**settings)


def test_a_series_has_means_and_shows_gaps(history, ask):
    record(history, "home", steady(START, START + 1800, {"fridge": 0}))
    record(history, "home", steady(START + 1800, START + HOUR, {"fridge": 100}))
    record(history, "home", [*steady(START + 2 * HOUR, START + 3 * HOUR), live(START + 3 * HOUR)])
    hours = ask("/home/series", start=START, stop=START + 3 * HOUR, points=3).json()
    assert hours["ts"] == [START, START + HOUR, START + 2 * HOUR]
    assert hours["appliances"] == {"fridge": [50, None, 60]}
    assert "pv_w" not in hours
    minutes = ask("/home/series").json()
    assert (minutes["step_s"], len(minutes["ts"]), minutes["load_w"][-1]) == (60, 181, 160)
    assert minutes["settled_until"] == START + 3 * HOUR
    assert ask("/home/series", stop=START - DAY).json()["appliances"] == {}


def test_quality_counts_gaps_and_flags(history, ask):
    record(history, "home", [live(START), live(START + 60, flags=("held",)), live(START + 240)])
    assert ask("/home").json()["quality"] == {
        "minutes": 3,
        "expected_minutes": 5,
        "gaps": 1,
        "other_share": 0.625,
        "faults": {},
        "flag_minutes": {"held": 1},
    }


def test_runs_come_latest_first_and_by_appliance(history, ask):
    record(history, "home", [live(START + HOUR), run(START), run(START + 900, "kettle")])
    assert [r["appliance"] for r in ask("/home/runs").json()["runs"]] == ["kettle", "fridge"]
    assert [r["start"] for r in ask("/home/runs", appliance="fridge").json()["runs"]] == [START]


def test_search_is_literal_in_any_case_and_paged(history, ask):
    for meter in ("Flat_1", "flat_2", "flat-3", "flat_4"):
        record(history, meter, [live(START)])
    found = ask("", search="FLAT_", offset=1, limit=1).json()
    assert (found["total"], [meter["id"] for meter in found["meters"]]) == (3, ["flat_2"])
    assert ask("", search="%' OR 1 --").json()["total"] == 0


def test_names_stay_text_in_a_spreadsheet(history, ask):
    name = '=SUM(1,"2")'
    record(history, "home", [*steady(START, START + 600, {name: 60}, grid_w=-5), run(START, name)])
    minute = rows_of(ask("/home/minutes.csv"))[0]
    assert (minute[f"'{name}"], minute["power_w"], minute["current_a"]) == ("60.0", "-5.0", "")
    assert rows_of(ask("/home/days.csv"))[0][f"'{name}.kwh"] == "0.01"
    assert rows_of(ask("/home/runs.csv"))[0]["appliance"] == f"'{name}"


def test_exported_minutes_can_be_read_again(history, ask, home, model, tmp_path):
    from wattsplit.importing.homes import read_home

    record(history, "home", results_of(home.rows(slice(600)), model))
    path = tmp_path / "export.csv"
    path.write_bytes(ask("/home/minutes.csv").content)
    again, (minutes, names, _) = read_home([path]), history.reader.minutes("home")
    assert again.names == names
    assert again.minutes == approx(minutes, abs=1e-3, nan_ok=True)


def test_a_meter_without_history_has_empty_answers(history, ask):
    for n in range(100):
        history.keeps(f"near-{n}")
    history.note("far", "live", orjson.dumps(live(START)[1]))
    history.flush()
    assert ask("/far").json()["quality"]["minutes"] == 0
    assert ask("/far/days").json()["date"] == []
    assert all(rows_of(ask(f"/far/{name}.csv")) == [] for name in ("minutes", "days", "runs"))


@pytest.mark.parametrize(
    ("path", "query", "status", "cause"),
    [
        ("/nobody", {}, 404, "nobody"),
        ("/home/series", {"start": "yesterday"}, 400, "start must be Unix seconds"),
        ("/home/series", {"stop": START * 1000}, 400, "stop must be Unix seconds"),
        ("/home/series", {"start": START + DAY}, 400, "before stop"),
        ("/home/series", {"start": 0}, 400, "at most 3660 days"),
        ("/home/series", {"points": 0}, 400, "points"),
        ("/home/days", {"price": "nan"}, 400, "price"),
        ("/home/days", {"form": 1}, 400, "form"),
        ("", {"limit": 10**6}, 400, "limit"),
    ],
)
def test_a_bad_question_is_told_why(history, ask, path, query, status, cause):
    record(history, "home", [live(START)])
    response = ask(path, **query)
    assert response.status_code == status
    assert cause in response.json()["error"]
