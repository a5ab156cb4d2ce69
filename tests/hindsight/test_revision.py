"""A meter's past: when days fall due, what they may see, and that nothing else matters."""

from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.errors import InputError
from wattsplit_models.hindsight.days import local_day
from wattsplit_models.hindsight.work import complete
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model
from wattsplit_models.revision import Past, revise, with_kinds

LONDON = ZoneInfo("Europe/London")


def due_days(past, model):
    days = []
    while past.is_due:
        days.append(complete(past.revise_next(model)))
    return days


def all_days(model, minutes, zone=UTC):
    past = Past(zone)
    past.add(minutes)
    past.finish()
    return due_days(past, model)


def assert_balanced(revised, minutes):
    watts = revised.estimate[..., WATTS]
    assert (watts >= 0).all() and (revised.other_w >= 0).all()
    assert ((revised.estimate[..., CONFIDENCE] - 0.5) ** 2 <= 0.25).all()
    np.testing.assert_allclose(watts.sum(axis=1) + revised.other_w, minutes[:, m.LOAD_W], 0, 0.51)


@pytest.fixture(scope="module")
def revised(kinds_model, plain_home):
    return revise(kinds_model, plain_home.minutes)


def test_a_plain_home_is_split_with_no_training(revised, plain_home):
    truth_w = np.zeros((len(plain_home.minutes), len(KINDS)))
    truth_w[:, [KINDS.index(name) for name in plain_home.names]] = plain_home.power_w
    assert np.abs(revised.estimate[..., WATTS] - truth_w).sum() < 0.2 * truth_w.sum()
    assert_balanced(revised, plain_home.minutes)


def test_a_kind_is_found_once_it_has_run(kinds_model, plain_home):
    minutes = plain_home.minutes[:2880].copy()
    minutes[:1440, m.LOAD_W] -= plain_home.power_w[:1440, 1]
    first, second = all_days(kinds_model, minutes)
    assert first.found == ("kettle", "fridge")
    assert second.found == ("kettle", "dishwasher", "fridge")


def test_what_the_user_says_wins(kinds_model, plain_home):
    model = with_kinds(kinds_model, {}, has=["ev_charger"], lacks=["kettle"])
    (day,) = all_days(model, plain_home.minutes[:1440])
    assert "ev_charger" in day.found and "kettle" not in day.found
    assert not day.revised.estimate[:, KINDS.index("kettle"), [WATTS, STATE]].any()


def test_a_served_meter_equals_the_file(kinds_model, plain_home, revised):
    """One minute at a time, with restarts, and with work put off, interleaved and abandoned."""
    past, days, work = Past(), [], None
    for t in range(len(plain_home.minutes)):
        past.add(plain_home.minutes[t : t + 1])
        if t == 1900:
            next(past.revise_next(kinds_model))
            complete(past.provisional(kinds_model))
        if t % 700 == 0 and not work:
            past = Past.from_bytes(past.to_bytes())
        if work or past.is_urgent:
            work = work or past.revise_next(kinds_model)
            try:
                next(work)
            except StopIteration as end:
                days.append(end.value)
                work = None
    assert len(days) == 3 and len(past.to_bytes()) < 6000
    past.finish()
    days += due_days(past, kinds_model)
    assert np.array_equal(np.concatenate([day.revised.estimate for day in days]), revised.estimate)


def test_a_day_is_due_six_hours_after_its_end(kinds_model, plain_home):
    past = Past()
    past.finish()
    past.add(plain_home.minutes[:1799])
    with pytest.raises(ValueError, match="no day is due"):
        next(past.revise_next(kinds_model))
    past.add(plain_home.minutes[1799:1800])
    assert past.is_due and not past.is_urgent


def test_a_day_is_given_only_once(kinds_model, plain_home, monkeypatch):
    monkeypatch.setattr("wattsplit_models.hindsight.work.SLICE_S", 0)
    past = Past()
    past.add(plain_home.minutes)
    next(slow := past.revise_next(kinds_model))
    complete(past.revise_next(Model.blank()))
    with pytest.raises(ValueError, match="meanwhile"):
        complete(slow)


def test_provisional_days_are_those_of_a_file_that_ends_there(kinds_model, plain_home):
    past = Past()
    past.add(plain_home.minutes[:1500])
    before = past.to_bytes()
    days = complete(past.provisional(kinds_model))
    assert past.to_bytes() == before and not past.is_due
    expected = revise(kinds_model, plain_home.minutes[:1500]).estimate
    assert np.array_equal(np.concatenate([day.revised.estimate for day in days]), expected)


def test_minutes_may_follow_a_finish(plain_home):
    past = Past()
    past.add(plain_home.minutes[:100])
    past.finish()
    past.add(plain_home.minutes[100:1800])
    assert [len(day.revised.minutes) for day in due_days(past, Model.blank())] == [100, 1340]


@pytest.mark.parametrize(
    ("start", "lengths"), [((2026, 3, 28), [1440, 1380, 180]), ((2026, 10, 24), [1440, 1500, 60])]
)
def test_days_follow_the_clocks(plain_home, start, lengths):
    minutes = plain_home.minutes[:3000].copy()
    minutes[:, m.TS] += datetime(*start, tzinfo=LONDON).timestamp() - minutes[0, m.TS]
    days = all_days(Model.blank(), minutes, LONDON)
    assert [len(day.revised.minutes) for day in days] == lengths
    assert [day.date.day - start[2] for day in days] == [0, 1, 2]


@pytest.mark.parametrize("name", ["America/Santiago", "America/Havana", "Asia/Beirut"])
def test_clocks_may_change_at_midnight(name):
    zone = ZoneInfo(name)
    for ts in range(1_767_225_600, 1_798_761_600, 3600):
        day = local_day(ts, zone)
        before, after = (datetime.fromtimestamp(day.end_ts + s, zone).date() for s in (-1, 0))
        assert before == day.date < after


def test_a_long_day_sees_only_thirty_hours_ahead(kinds_model, plain_home):
    minutes = plain_home.minutes[:2000].copy()
    minutes[:, m.TS] += datetime(2026, 10, 25, tzinfo=LONDON).timestamp() - minutes[0, m.TS]
    changed = minutes.copy()
    changed[1800:, m.LOAD_W] += 2000
    first, second = (all_days(kinds_model, rows, LONDON)[0].revised for rows in (minutes, changed))
    assert len(first.minutes) == 1500 and np.array_equal(first.estimate, second.estimate)


@pytest.mark.parametrize(
    "rows",
    [np.r_[:0], np.r_[1439], np.r_[1439:1500], np.r_[:5, 700:720, 4400:4500], np.r_[:1440:15]],
)
def test_any_minutes_are_revised(kinds_model, model, plain_home, rows):
    minutes = plain_home.minutes[rows]
    minutes[3:4, m.LOAD_W], minutes[4:5, m.LOAD_W] = 360_000, 0
    for each in (kinds_model, model, Model.blank()):
        assert_balanced(revise(each, minutes), minutes)


def test_an_appliance_with_no_kind_is_as_the_engine_settles_it(model, home):
    minutes = home.minutes[:2000].copy()
    minutes[:, m.POWER_W] = minutes[:, m.POWER_W].round()
    live, settled = decode(model, minutes)
    miss_w = revise(model, live.minutes).estimate[..., WATTS] - settled.estimate[..., WATTS]
    assert np.abs(miss_w).sum() < 0.02 * settled.estimate[..., WATTS].sum()


def test_one_appliance_may_have_a_kind(model, plain_home, revised):
    named = Model.from_bytes(with_kinds(model, {model.names[0]: "dishwasher"}).to_bytes())
    (day,) = all_days(named, plain_home.minutes[:1440])
    assert day.found == model.names
    is_on = revised.estimate[:1440, KINDS.index("dishwasher"), STATE]
    assert (day.revised.estimate[:, 0, STATE] == is_on).mean() > 0.98
    assert named.id != model.id == replace(named, hindsight={}).id


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"kinds": {"sauna": "kettle"}}, "no appliance 'sauna'"),
        ({"kinds": {"kettle": "sauna"}}, "unknown kind 'sauna'"),
        ({"kinds": {"kettle": "fridge", "fridge": "fridge"}}, "same kind"),
        ({"kinds": {}, "has": ["fridge"], "lacks": ["fridge"]}, "both have and lack"),
    ],
)
def test_bad_kinds_are_refused(kinds_model, options, text):
    with pytest.raises(InputError, match=text):
        with_kinds(kinds_model, **options)


@pytest.mark.parametrize("data", [b"", bytes(4), Past().to_bytes()[:-1]])
def test_a_damaged_past_is_refused(data):
    with pytest.raises(InputError, match="damaged"):
        Past.from_bytes(data)
