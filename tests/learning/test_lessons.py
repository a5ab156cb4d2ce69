"""Lessons and discoveries on the simulated home, checked against its appliances' true watts."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit_models.appliance import stretches
from wattsplit_models.catalogue import builtin
from wattsplit_models.discovery.guessing import NO_GUESSES
from wattsplit_models.discovery.labelling import label
from wattsplit_models.discovery.lessons import Discovery, Lesson, parse_kinds
from wattsplit_models.discovery.search import discover
from wattsplit_models.errors import InputError
from wattsplit_models.generation.remix import with_load
from wattsplit_models.minutes import CURRENT_A, POWER_W, TS


def taught(home, *lessons):
    return label(home, home.minutes[:, POWER_W], lessons, builtin(), NO_GUESSES)


def true_w(home, *names):
    return home.power_w[:, [home.names.index(name) for name in names]].sum(axis=1)


def error(found_w, truth_w):
    return np.abs(found_w - truth_w).sum() / truth_w.sum()


def ranges(home, name):
    """The runs that a user would pick: those with nothing else large around them."""
    ts, rest_w = home.minutes[:, TS], home.minutes[:, POWER_W] - true_w(home, name)
    runs = zip(*stretches(true_w(home, name) > 100), strict=True)
    return [(ts[a], ts[b]) for a, b in runs if b - a >= 3 and np.ptp(rest_w[a - 5 : b + 5]) < 200]


def search(home, known=(), explained=()):
    explained_w = home.power_w[:, [home.names.index(name) for name in explained]]
    return discover(home.minutes[:, TS], home.minutes[:, POWER_W], explained_w, builtin(), known)


def test_kinds_are_found_in_the_mains_alone(fortnight, mains):
    result = taught(mains, *parse_kinds("kettle,dishwasher,heat_pump", builtin()))
    for name, found_w in zip(result.home.names, result.real_w.T, strict=True):
        assert error(found_w, true_w(fortnight, name)) < 0.4
        assert result.origins[name].source == "catalogue"


def test_a_kind_that_never_ran_is_drawn_into_the_load_and_says_so(mains):
    result = taught(mains, Lesson(name="car", kind="ev_charger", watts=11_000))
    assert not result.real_w.any()
    assert "no run was found" in result.origins["car"].note
    drawn_w, added = result.home.power_w[:, 0], result.home.minutes - mains.minutes
    assert np.median(drawn_w[drawn_w > 0]) == pytest.approx(11_000, rel=0.05)
    assert added[:, POWER_W] == pytest.approx(drawn_w, abs=0.01)
    assert np.median(added[drawn_w > 0, CURRENT_A]) == pytest.approx(11_000 / 230, rel=0.1)


@pytest.mark.parametrize("way", ["marks", "switches"])
def test_a_few_shown_runs_find_the_rest(fortnight, mains, way):
    shown = ranges(fortnight, "kettle")[:3]
    if way == "switches":  # to the second, as a watching page would time it
        kettle_w, ts = true_w(fortnight, "kettle"), fortnight.minutes[:, TS]
        seconds = [60 * kettle_w[(ts >= a) & (ts < b)].sum() / kettle_w.max() for a, b in shown]
        shown = [
            (a + (b - a - s) / 2, b - (b - a - s) / 2)
            for (a, b), s in zip(shown, seconds, strict=True)
        ]
    result = taught(mains, Lesson(name="brew", **{way: shown}))
    assert error(result.real_w[:, 0], true_w(fortnight, "kettle")) < 0.4
    assert result.origins["brew"].source == "taught"


def test_an_absence_removes_a_run(fortnight, mains):
    span = ranges(fortnight, "kettle")[1]
    is_inside = (mains.minutes[:, TS] >= span[0]) & (mains.minutes[:, TS] < span[1])
    assert taught(mains, Lesson(name="kettle")).real_w[is_inside].any()
    assert not taught(mains, Lesson(name="kettle", absences=[span])).real_w[is_inside].any()


def test_a_lent_plug_stands_and_its_other_days_are_filled(fortnight, mains):
    truth_w, lent = true_w(fortnight, "dishwasher"), 3 * 1440
    plug_w = np.where(np.arange(len(truth_w)) < lent, truth_w, np.nan)
    result = taught(replace(mains, names=("plug",), power_w=plug_w[:, None]), Lesson(name="plug"))
    assert (result.real_w[:lent, 0] == truth_w[:lent]).all()
    assert error(result.real_w[lent:, 0], truth_w[lent:]) < 0.4
    assert result.origins["plug"].source == "partly measured"


def test_a_lesson_with_nothing_in_it_is_refused(mains):
    with pytest.raises(InputError, match="nothing is known of thing"):
        taught(mains, Lesson(name="thing", marks=[(0, 600)]))


def test_a_withheld_appliance_is_proposed_and_can_be_named(fortnight, mains):
    first = search(fortnight, explained=set(fortnight.names) - {"dishwasher"})[0]
    assert first.kind == "dishwasher"
    assert sum(first.hours) == first.runs
    truth_w, ts = true_w(fortnight, "dishwasher"), fortnight.minutes[:, TS]
    assert all(truth_w[(ts >= a) & (ts < b)].mean() > 200 for a, b in first.examples)
    stored = Discovery.model_validate_json(first.model_dump_json())
    assert error(taught(mains, stored.lesson()).real_w[:, 0], truth_w) < 0.4


def test_merged_discoveries_are_one_appliance(fortnight, mains):
    by_kind = {each.kind: each for each in search(fortnight)}
    merged = by_kind["kettle"].lesson("kitchen").merge(by_kind["dishwasher"].lesson())
    result = taught(mains, merged)
    assert result.home.names == ("kitchen",)
    assert error(result.real_w[:, 0], true_w(fortnight, "kettle", "dishwasher")) < 0.4


def test_ids_outlast_new_data_and_a_search_that_misses_them(fortnight):
    def ids(found):
        return {watts: d.id for d in found for watts in (800, 2730) if abs(d.watts - watts) < 80}

    first = search(fortnight.rows(slice(7 * 1440)))
    hidden = search(fortnight, first, explained=fortnight.names)
    assert {each.id for each in first} <= {each.id for each in hidden}
    assert not any(each.runs for each in hidden if each.id in ids(first).values())
    later = search(fortnight.rows(slice(7 * 1440, None)), hidden[::-1])
    assert ids(each for each in later if each.runs) == ids(first) and len(ids(first)) == 2
    assert len({each.id for each in later}) == len(later)


@pytest.mark.parametrize("rows", [1, 90, 3000])
def test_a_short_or_flat_load_has_no_discoveries(rows):
    assert (
        discover(60.0 * np.arange(rows), np.full(rows, 90.0), np.empty((rows, 0)), builtin()) == ()
    )


def test_a_watched_switch_keeps_its_own_watts_and_may_run_for_any_time(fortnight, mains):
    """The home's heat pump, at 800 W, is near enough to draw a search away."""
    rest_w = np.lib.stride_tricks.sliding_window_view(mains.minutes[:, POWER_W], 9)
    row, added_w = int(np.ptp(rest_w, axis=1).argmin()) + 3, np.zeros(len(mains.minutes))
    added_w[row : row + 3] = 900
    home, ts = replace(mains, minutes=with_load(mains.minutes, added_w)), mains.minutes[:, TS]
    result = taught(home, Lesson(name="saw", switches=[(ts[row] - 20, ts[row + 3] + 20)]))
    assert result.real_w[row + 1, 0] == pytest.approx(900, rel=0.03)
    assert result.real_w.sum() < 0.05 * true_w(fortnight, "heat_pump").sum()
    starts, stops = stretches(result.home.power_w[:, 0] > 800)
    assert np.histogram(stops - starts, [0, 6, 20, 200])[0].min() >= 5
