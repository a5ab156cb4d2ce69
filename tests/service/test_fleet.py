"""The fleet's core, with no broker and no disk."""

from dataclasses import replace

import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_support import START, readings, unbroken
from wattsplit.core import jobs
from wattsplit.core.fleet import Fleet
from wattsplit.core.intake import Intake
from wattsplit.core.jobs import Job, make_input, numbered
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit_models.errors import InputError


def make_fleet(load=None, **settings):
    config = Config.model_validate(settings)
    return Fleet(config, Router.of(config), load)


def reading(meter, row):
    values = {name: value for name, value in row.items() if name != "ts"}
    return jobs.Input(jobs.READING, Sample(meter, row["ts"], values, 0.0))


def swap(meter, key):
    return make_input(jobs.SWAP, meter, 0, model=key)


def of(messages, meter):
    return [(kind, data) for name, kind, data in messages if name == meter]


@settings(max_examples=25)
@given(st.data())
def test_batching_deferring_and_restoring_change_no_result(home, model, data):
    rows = {"a": readings(home, 45, skip=400), "b": readings(home, 45, skip=1100)}
    inputs = [swap(meter, "key") for meter in rows]
    inputs += [reading(meter, rows[meter][i]) for i in range(45) for meter in rows]
    journal = numbered(inputs + [make_input(jobs.SILENCE, m, 0) for m in rows], 1)
    fleet, messages, stored, place, needed = make_fleet(lambda _: model), [], {}, 0, 1
    while place < len(journal):
        batch = journal[place : place + data.draw(st.integers(1, 12))]
        place += len(batch)
        settle_s, save_count = data.draw(st.tuples(st.integers(0, 1), st.integers(0, 2)))
        done = fleet.work(Job([], batch, settle_s, place, save_count))
        messages += done.messages
        stored |= {saved.meter: saved for saved in done.saved}
        needed = min(done.first_unsaved, place + 1)
        if data.draw(st.booleans()):  # a crash; what the replay says again was confirmed before
            fleet = make_fleet(lambda _: model)
            fleet.work(Job(list(stored.values()), journal[needed - 1 : place]))
    for meter in rows:
        assert list(dict.fromkeys(of(messages, meter))) == unbroken(model, rows[meter])


def test_a_window_waits_behind_live(home, model):
    fleet = make_fleet(lambda _: model)
    inputs = [swap("a", "key"), *[reading("a", row) for row in readings(home, 20)]]
    done = fleet.work(Job(entries=numbered(inputs, 0)))
    assert (done.windows_due, done.counts["results", "window"]) == (1, 0)
    assert [kind for _, kind, _ in fleet.work(Job(settle_s=1)).messages] == ["window"]


def test_models_load_on_use_within_their_memory(home, model):
    loads = []
    fleet = make_fleet(lambda key: loads.append(key) or replace(model))
    fleet._models._limit_bytes = 1  # room for one only
    rows, messages = readings(home, 30), []
    inputs = [swap(meter, meter) for meter in "abc"]
    inputs += [reading(meter, row) for row in rows for meter in "abc"]
    inputs += [make_input(jobs.SILENCE, meter, 0) for meter in "abc"]
    sizes = set()
    for entry in numbered(inputs, 0):
        done = fleet.work(Job(entries=[entry]))
        messages += done.messages
        sizes.add(done.model_bytes)
    assert len(sizes) == 1
    assert all(of(messages, meter) == unbroken(model, rows) for meter in "abc")
    saved = fleet.work(Job(save_before=1000, save_count=3)).saved
    loads.clear()
    make_fleet(loads.append).work(Job(restore=saved))
    assert loads == []


def test_no_minute_is_lost_when_a_meter_is_parked_within_a_batch(home, model):
    fleet = make_fleet(lambda key: replace(model))
    one_bytes = fleet.work(Job(entries=numbered([swap("a", "a")], 0))).model_bytes
    fleet._models._limit_bytes, rows = 2 * one_bytes, readings(home, 30)
    inputs = [swap(meter, meter) for meter in "bc"]
    inputs += [reading(meter, row) for row in rows for meter in "abc"]
    inputs += [make_input(jobs.SILENCE, meter, 0) for meter in "abc"]
    done = fleet.work(Job(entries=numbered(inputs, 1)))
    assert done.model_bytes == 2 * one_bytes
    assert all(of(done.messages, meter) == unbroken(model, rows) for meter in "abc")


def test_a_meter_that_fails_stops_no_other(home, model):
    class Faulty:
        arrays, start = model.engine.arrays, model.engine.start

    def load(key):
        if key == "gone":
            raise InputError("no such file")
        return replace(model, engine=Faulty) if key == "faulty" else model

    inputs = [swap(key, key) for key in ("faulty", "gone", "fine")]
    inputs += [reading(meter, readings(home, 1)[0]) for meter in ("faulty", "gone", "fine")]
    done = make_fleet(load).work(Job(entries=numbered(inputs, 0)))
    assert [(p.kind, p.meter) for p in done.problems] == [("model", "gone"), ("meter", "faulty")]
    assert [meter for meter, kind, _ in done.messages if kind == "live"] == ["gone", "fine"]


def test_timers_close_a_fast_sources_minutes_and_then_settle_once():
    fleet, log = make_fleet(period_s=10), []
    inputs = [reading("a", {"ts": START + 20, "power_w": 600})]
    for clock_s in range(1000):
        done = fleet.work(
            Job(entries=[jobs.Entry(clock_s, *each) for each in inputs], clock_s=clock_s)
        )
        inputs = done.timers
        log += [(clock_s - 1, kind) for _, kind, _ in done.messages]
    # Each minute closes 5 s after its end while the value holds (180 s). Silence takes 300 s.
    assert log == [(45, "live"), (105, "live"), (165, "live"), (225, "live"), (300, "window")]


_JSON = st.recursive(
    st.none() | st.floats() | st.integers(-(2**63), 2**63) | st.sampled_from(["reset", "", "é"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["command", "id"]), inner),
)


@given(st.text(max_size=4), st.binary() | _JSON.map(orjson.dumps))
def test_any_command_is_answered_or_counted(meter, payload):
    config, rejected = Config(), []
    intake = Intake(
        config.limits,
        Router.of(config),
        PlugTable(config),
        lambda _: "",
        lambda *why: rejected.append(why),
    )
    for name in (meter, "a"):
        inputs = intake.inputs(f"wattsplit/{name}/command", payload, START, False)
        entries = numbered(jobs.from_rows(orjson.loads(orjson.dumps(jobs.to_rows(inputs)))), 0)
        done = make_fleet().work(Job(entries=entries))
        assert len(done.messages) + len(rejected) == 1
        rejected.clear()
