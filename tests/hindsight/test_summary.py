"""What is remembered of a home, and the labels that come of it."""

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.hindsight import exemplars, habits, presence
from wattsplit_models.hindsight.guess import Guess, View
from wattsplit_models.hindsight.labelling import label
from wattsplit_models.hindsight.said import HAS, LACKS, say
from wattsplit_models.hindsight.shared import new_summary
from wattsplit_models.kinds import KINDS


def block(kind, rows, watts, log_odds=5.0):
    """A day's guess of one run."""
    guess = Guess(np.full((1440, len(KINDS)), -12.0), np.zeros((1440, len(KINDS))))
    guess.log_odds[rows, KINDS.index(kind)], guess.watts[rows, KINDS.index(kind)] = log_odds, watts
    return guess


def first_day(home):
    return View(home.minutes[:1440], slice(0, 1440))


def test_the_usual_power_and_hour_are_favoured(plain_home):
    known, view = new_summary()["habits"], first_day(plain_home)
    usual = block("kettle", np.s_[480:484], 2800)
    assert np.abs(habits.familiarity(known, view, usual)).max() < 1e-9
    for _ in range(100):  # enough to fill the counts
        habits.learn(known, view, usual)
    guesses = usual, block("kettle", np.s_[480:484], 2200), block("kettle", np.s_[180:184], 2800)
    same, weaker, earlier = (habits.familiarity(known, view, g)[g.log_odds > 0][0] for g in guesses)
    assert same > 0 > weaker and same > earlier


def test_a_stated_power_counts_as_seen(plain_home):
    known, view = new_summary()["habits"], first_day(plain_home)
    habits.state_power(known, 0, 3000)
    near, far = (habits.familiarity(known, view, block("kettle", 9, w))[9, 0] for w in (2900, 2000))
    assert near > 0 > far


def test_a_wavering_kind_is_taken_to_be_absent_unless_the_user_has_it():
    known = new_summary()["presence"]
    presence.weigh(known, block("dishwasher", np.s_[:30], 2000))
    presence.weigh(known, block("space_heater", np.s_[:30], 2000, log_odds=0.2))
    dishwasher, heater = KINDS.index("dishwasher"), KINDS.index("space_heater")
    assert presence.inferred(known, say())[[dishwasher, heater]].tolist() == [HAS, LACKS]
    assert presence.inferred(known, say(["space_heater"]))[heater] == HAS


def test_a_clear_run_is_kept_whole_and_a_doubtful_one_is_not(plain_home):
    known, view, every = new_summary()["exemplars"], first_day(plain_home), np.ones(12, bool)
    rows = np.flatnonzero(plain_home.power_w[:1440, 1])
    watts = plain_home.power_w[rows, 1]
    exemplars.collect(known, view, block("dishwasher", rows, watts, log_odds=0.5))
    assert not len(exemplars.context(known, every))
    exemplars.collect(known, view, block("dishwasher", rows, watts))
    load_w = exemplars.context(known, every)[:, 5] * 3000
    assert (load_w > 2000).sum() == (watts > 2000).sum()


def test_labels_are_near_the_truth(plain_home):
    home = plain_home.rows(slice(2900))
    labels = label(home.minutes, stated_w={"kettle": 2800}, lacks=["fridge"])
    assert labels.found == ("kettle", "dishwasher")
    assert (labels.power_w.sum(axis=1) <= home.minutes[:, m.LOAD_W] + 0.01).all()
    miss_w = labels.power_w[:, [0, 2]] - home.power_w[:, :2]
    assert np.abs(miss_w).sum() < 0.15 * home.power_w[:, :2].sum()
    assert not np.delete(labels.power_w, [0, 2], axis=1).any()


def test_no_minutes_have_no_labels(plain_home):
    assert label(plain_home.minutes[:0]).power_w.shape == (0, len(KINDS))
