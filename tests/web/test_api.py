import csv
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError
from pytest import approx

from wattsplit.settings.web import Tariff
from web.parts import START, live, note, record, results_of, serve, steady, window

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
        "unidentified_share": 0.625,
        "other_share": 0.625,
        "faults": {},
        "flag_minutes": {"held": 1},
    }


def test_runs_come_latest_first_and_by_appliance(history, ask):
    record(history, "home", steady(START, START + 600))
    record(
        history, "home", [live(START + 900, {"kettle": 2000}), live(START + HOUR, {"oven": 900})]
    )
    assert [r["appliance"] for r in ask("/home/runs").json()["runs"]] == ["kettle", "fridge"]
    assert [r["start"] for r in ask("/home/runs", appliance="fridge").json()["runs"]] == [START]
    download = ask("/home/runs.csv", appliance="kettle")
    assert [row["appliance"] for row in rows_of(download)] == ["kettle"]
    assert download.headers["content-disposition"].endswith("home-kettle-runs-2026-01-01.csv")


def test_runs_are_those_of_the_chart_also_after_a_corrected_replay(history, ask):
    def runs():
        found = ask("/home/runs", days=30).json()["runs"]
        return [(each["start"], each["energy_kwh"], each["stage"]) for each in found]

    last = live(START + 20 * DAY, {"fridge": 0})
    record(history, "home", [live(START, {"fridge": 600}), last])
    assert runs() == [(START, 0.01, "live")]
    record(history, "home", [window(START, {"fridge": 0}), *steady(START + 600, START + 1200)])
    record(history, "home", [last])
    assert runs() == [(START + 600, 0.01, "settled")]
    record(history, "home", [*steady(START, START + 1200, {"fridge": 120}), last])
    assert runs() == [(START, 0.04, "settled")]


def test_a_long_gap_shows_in_the_quality_and_in_its_days(history, ask):
    record(history, "home", steady(START, START + 20 * HOUR))
    record(history, "home", steady(START + 45 * HOUR, START + 46 * HOUR, {}, 0, flags=["left_out"]))
    record(history, "home", steady(START + 46 * HOUR, START + 48 * HOUR))
    quality = ask("/home").json()["quality"]
    assert [quality[name] for name in ("minutes", "expected_minutes", "gaps")] == [120, 1440, 1]
    days = ask("/home/days", days=2).json()
    assert (days["minutes"], days["expected_minutes"]) == ([1200, 120], [1440, 1440])


def test_the_parts_and_the_flows_of_a_day_add_up(history, ask):
    for hour, (grid_w, pv_w, battery_w) in enumerate([(-840, 3000, -2000), (60, 0, 100)]):
        fields = {"grid_w": grid_w, "pv_w": pv_w, "battery_w": battery_w, "always_on_w": 70}
        record(history, "home", steady(START + hour * HOUR, START + (hour + 1) * HOUR, **fields))
    [day] = rows_of(ask("/home/days.csv", other=False))
    kwh = {name.removesuffix("_kwh"): float(day[name]) for name in day if name.endswith("kwh")}
    assert kwh == {
        "load": 0.32, "always_on": 0.14, "unidentified": 0.06, "fridge.kwh": 0.12,
        "generation": 3, "import": 0.06, "discharge": 0.1, "export": 0.84, "charge": 2,
    }  # fmt: skip


def test_always_on_is_steady_while_a_guess_takes_too_much(history, ask):
    boiling = live(START + 60, {"kettle": 2000}, other_w=10, always_on_w=10)
    record(history, "home", [live(START, other_w=150, always_on_w=118), boiling])
    assert ask("/home").json()["always_on_w"] == 118


def test_search_is_literal_in_any_case_and_paged(history, ask):
    for meter in ("Flat_1", "flat_2", "flat-3", "flat_4"):
        record(history, meter, [live(START)])
    found = ask("", search="FLAT_", offset=1, limit=1).json()
    assert (found["total"], [meter["id"] for meter in found["meters"]]) == (3, ["flat_2"])
    assert ask("", search="%' OR 1 --").json()["total"] == 0


def test_names_stay_text_in_a_spreadsheet(history, ask):
    name = '=SUM(1,"2")'
    record(
        history,
        "home",
        [*steady(START, START + 600, {name: 60}, grid_w=-5), live(START + HOUR, {})],
    )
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
    note(history, "far", [live(START)])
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
        ("/home/days", {"price": -0.3}, 400, "price"),
        ("/home/week", {"date": "May"}, 400, "date must be"),
        ("/home/days", {"form": 1}, 400, "form"),
        ("", {"limit": 10**6}, 400, "limit"),
    ],
)
def test_a_bad_question_is_told_why(history, ask, path, query, status, cause):
    record(history, "home", [live(START)])
    response = ask(path, **query)
    assert response.status_code == status
    assert cause in response.json()["error"]
