"""From plugs' messages to results, with no broker and no disk."""

from functools import partial

import numpy as np
import orjson
import pandas as pd
import pytest

import wattsplit
from serve_support import START
from wattsplit.core import jobs
from wattsplit.core.fleet import Fleet
from wattsplit.core.intake import Intake
from wattsplit.core.jobs import Job, make_input, numbered
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit_models import minutes as m
from wattsplit_models.builtin import builtin_model
from wattsplit_models.errors import InputError

NOW = START + 400 * m.DAY_S  # for a replay
READING = "wattsplit/home/reading"
# A home of 200 W, and a load that runs for 7 minutes in 20.
PUMP_W = [800.0 + minute if minute % 20 < 7 else 0.0 for minute in range(120)]
LOAD_W = [200.0 + minute % 3 + pump_w for minute, pump_w in enumerate(PUMP_W)]


class Bench:
    """A meter with a plug on the topic `plug/NAME` for each name."""

    def __init__(self, *names, model=None, **source):
        sources = [{"topic": f"plug/{name}", "appliance": name} | source for name in names]
        self.config = config = Config.model_validate({"meters": {"home": {"sources": sources}}})
        self.fleet = partial(Fleet, config, Router.of(config), lambda _: model or builtin_model())
        self.intake = Intake(
            config.limits, Router.of(config), PlugTable(config), lambda _: "key", lambda *_: None
        )
        self.inputs = []

    def send(self, topic, payload, arrival_s=NOW):
        self.inputs += self.intake.inputs(topic, orjson.dumps(payload), arrival_s, False)

    def read(self, minute, power_w, arrival_s=NOW):
        self.send(READING, {"ts": START + 60 * minute, "power_w": power_w}, arrival_s)

    def play(self, load_w, plug_w, name="pump", *, is_after=False, clock_s=0):
        """As a replay. A plug says nothing in a minute of NaN."""
        for minute, (ours_w, theirs_w) in enumerate(zip(load_w, plug_w, strict=True)):
            if is_after:
                self.read(minute, ours_w)
            if not np.isnan(theirs_w):
                self.send(f"plug/{name}", {"ts": START + 60 * minute + clock_s, "power": theirs_w})
            if not is_after:
                self.read(minute, ours_w)
        return self

    def journal(self):
        end = make_input(jobs.COMMAND, "home", NOW, command="settle", id=0)
        rows = orjson.loads(orjson.dumps(jobs.to_rows([*self.inputs, end])))
        return numbered(jobs.from_rows(rows), 1)

    def results(self):
        done, results = self.fleet().work(Job(entries=self.journal())), {}
        assert not done.problems
        for _, kind, data in done.messages:
            results.setdefault(kind, []).append(orjson.loads(data))
        for live in results["live"]:
            parts_w = sum(each["power_w"] for each in live["appliances"].values())
            assert parts_w + live["other_w"] == pytest.approx(live["load_w"], abs=0.02)
        return results

    def measured_w(self, name="pump"):
        parts = [live["appliances"].get(name, {}) for live in self.results()["live"]]
        return [each["power_w"] if each.get("measured") else None for each in parts]


def column(home, name, count):
    return home.power_w[:count, home.names.index(name)].astype(float).round(1).tolist()


@pytest.fixture(scope="module")
def frame(home):
    """A day and its morning after, with the oven on a plug."""
    count = 31 * 60
    power_w = home.minutes[:count, m.POWER_W].round(1)
    columns = {"ts": START + 60 * np.arange(count), "power_w": power_w}
    return pd.DataFrame(columns | {"washer": column(home, "washing_machine", count)}).assign(
        cooler=np.minimum(column(home, "fridge", count), power_w)
    )


def test_every_stage_gives_the_plugs_watts_and_a_file_gives_the_same(frame):
    bench = Bench("Washer", "cooler")
    for minute, row in enumerate(frame.itertuples()):
        bench.send("plug/Washer", {"ts": row.ts, "power_w": row.washer})
        bench.send("plug/cooler", {"ts": row.ts, "power_w": row.cooler})
        bench.read(minute, row.power_w)
    results = bench.results()
    live, settled, revised = (
        wattsplit.disaggregate(frame, plugs="washer,cooler", stage=stage)
        for stage in ("live", "settled", "revised")
    )
    assert list(live) == ["ts", *builtin_model().names, "cooler", "other"]
    day = results["day"][0]["appliances"]
    for name in list(live)[1:-1]:
        assert [each["appliances"][name]["power_w"] for each in results["live"]] == list(live[name])
        windows = [each["appliances"][name]["power_w"] for each in results["window"]]
        assert list(np.concatenate(windows)) == list(settled[name])
        kwh = day.get(name, {"energy_kwh": 0})["energy_kwh"]
        assert kwh == pytest.approx(revised[name][:1440].sum() / 60_000, abs=1e-5)
    for name, truth_w in (("cooler", frame.cooler), ("washing_machine", frame.washer)):
        for stage in (live, settled, revised):
            assert abs(stage[name] - truth_w).sum() <= 0.01 * truth_w.sum()
        counted_kwh = results["window"][-1]["appliances"][name]["energy_kwh"]
        assert counted_kwh == pytest.approx(truth_w.sum() / 60_000, rel=0.01)
    starts = [
        e["ts"] for e in results["event"] if (e["appliance"], e["kind"]) == ("cooler", "start")
    ]
    assert starts == list(frame.ts[np.diff(frame.cooler > 10, prepend=False) & (frame.cooler > 10)])
    # One fridge, not two: what the plug took away is not found again.
    unplugged = wattsplit.disaggregate(frame)
    assert "cooler" not in unplugged
    assert (settled.fridge + settled.cooler).sum() == pytest.approx(
        unplugged.fridge.sum(), rel=0.15
    )


def test_a_crash_at_any_time_changes_no_result():
    bench = Bench("pump").play(LOAD_W[:50], PUMP_W[:50], is_after=True)
    bench.inputs.insert(70, make_input(jobs.UNPLUG, "home", 0, appliance="pump"))
    journal, messages, saved = bench.journal(), [], []
    for entry in journal:
        done = bench.fleet().work(Job(saved, [entry], save_before=entry.seq + 1, save_count=1))
        messages, saved = messages + done.messages, done.saved
    whole = bench.fleet().work(Job(entries=journal)).messages
    assert sorted(messages) == sorted(whole)


def test_a_plug_that_reports_just_after_the_meter_is_waited_for():
    assert Bench("pump").play(LOAD_W, PUMP_W, is_after=True).measured_w()[1:] == PUMP_W[1:]


@pytest.mark.parametrize("clock_s", [3600, -7200, -(10**8)])
def test_a_plugs_wrong_clock_is_put_right(clock_s):
    measured_w = Bench("pump").play(LOAD_W, PUMP_W, clock_s=clock_s).measured_w()
    assert measured_w[6:] == PUMP_W[6:]


@pytest.mark.parametrize("is_backlog", [False, True])
def test_reports_on_change_are_averaged_as_a_fast_meter_is(is_backlog):
    bench, last_w = Bench("pump", preset="zigbee2mqtt"), None
    for second in range(0, 3 * 3600, 10):
        pump_w = 900 if 7230 <= second < 9030 else 0
        arrival_s = NOW if is_backlog else START + second + 0.01
        bench.send(READING, {"ts": START + second, "power_w": 200 + second % 7 + pump_w}, arrival_s)
        if pump_w != last_w:
            bench.send("plug/pump", {"power": (last_w := pump_w)}, arrival_s)
    assert bench.measured_w()[1:] == [0] * 119 + [450] + [900] * 29 + [450] + [0] * 29


def test_the_estimate_takes_over_from_a_quiet_plug_and_gives_way_again(home):
    fridge_w, load_w = column(home, "fridge", 400), home.minutes[:400, m.POWER_W].tolist()
    bench = Bench("fridge").play(
        load_w, [*fridge_w[:60], *[np.nan] * 300, *fridge_w[360:]], "fridge"
    )
    parts = [live["appliances"]["fridge"] for live in bench.results()["live"]]
    assert ["measured" in each for each in parts] == [True] * 62 + [False] * 298 + [True] * 40
    guessed_w = sum(each["power_w"] for each in parts[62:360])
    assert guessed_w == pytest.approx(sum(fridge_w[62:360]), rel=0.5)


def test_a_slow_plug_stands_between_its_reports():
    plug_w = [np.nan if minute % 5 else 100.0 + minute for minute in range(120)]
    assert Bench("pump").play([300.0 + i for i in range(120)], plug_w).measured_w()[5:] == [
        100 + minute // 5 * 5 for minute in range(5, 120)
    ]


def test_a_plug_above_the_load_is_not_believed_until_it_falls():
    """Not even while another load would leave room for it."""
    load_w = [200.0] * 10 + [2500.0] * 10 + [200.0] * 10
    measured_w = Bench("pump").play(load_w, [2000.0] * 25 + [0.0] * 5).measured_w()
    assert measured_w == [None] * 25 + [0] * 5


def test_a_stuck_plug_is_not_believed():
    load_w = [300.0 + minute % 5 for minute in range(400)]
    assert Bench("pump").play(load_w, [90.0] * 400).measured_w() == [90] * 361 + [None] * 39


def test_a_plug_is_believed_under_unmetered_panels(frame):
    hours = (frame.ts % m.DAY_S) / 3600
    sun_w = 3000 * np.sin((hours - 6) / 12 * np.pi).clip(lower=0)
    heater_w = np.where(hours.between(11, 12), 1500 + frame.index % 9, 0.0)
    sunny = frame.assign(power_w=frame.power_w + heater_w - sun_w, heater=heater_w)
    parts = wattsplit.disaggregate(sunny, plugs=["heater"], stage="live", details=True)
    assert (sunny.power_w < heater_w)[heater_w > 0].mean() > 0.5
    assert abs(parts.heater - heater_w).sum() < 0.03 * heater_w.sum()


def test_a_plug_that_moves_leaves_its_counter_and_ends_its_run():
    bench = Bench("pump", "fan").play(LOAD_W[:24], PUMP_W[:24])
    bench.inputs.append(make_input(jobs.UNPLUG, "home", 0, appliance="pump"))
    for minute in range(24, 40):
        bench.send("plug/fan", {"ts": START + 60 * minute, "power": 50})
        bench.read(minute, 300 + minute)
    results = bench.results()
    pumped = [each["appliances"]["pump"] for each in results["window"][:3]]
    assert pumped[-1]["energy_kwh"] == pytest.approx(sum(PUMP_W[:24]) / 60_000, abs=1e-6)
    assert [e["kind"] for e in results["event"] if e["appliance"] == "pump"] == ["start", "end"] * 2
    assert list(results["live"][-1]["appliances"]) == [*builtin_model().names, "fan"]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"plugs": "toaster"}, "plugs: no column 'toaster'"),
        ({"plugs": "washer", "adapt": True}, "plugs= out"),
    ],
)
def test_a_file_refuses_plugs_that_cannot_be(frame, options, why):
    with pytest.raises(InputError, match=why):
        wattsplit.disaggregate(frame, builtin_model(), **options)
