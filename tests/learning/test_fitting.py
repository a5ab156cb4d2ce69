"""Fitting the built-in model to the simulated home, which is told little or nothing."""

from dataclasses import replace

import numpy as np
import pytest

from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.adaptation.review import review
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.engine import WATTS
from wattsplit_models.generation.remix import with_load
from wattsplit_models.kinds import KINDS
from wattsplit_models.revision import revise
from wattsplit_models.simulate import simulate_home

SAME = ("kettle", "fridge", "dishwasher", "washing_machine")


@pytest.fixture(scope="module")
def week():
    return with_columns(simulate_home(7, 1), {})


def fit(home, *lessons, current=None, **options):
    return review(home, lessons, current or builtin_model(), builtin=builtin_model(), **options)


def test_it_improves_live_with_no_lesson_and_is_then_left_alone(week):
    later = simulate_home(5, 2)
    truth_w = later.power_w[:, list(map(later.names.index, SAME))]

    def miss_w(model):
        live = decode(model, later.minutes).live
        return np.abs(live.estimate[:, list(map(KINDS.index, SAME)), WATTS] - truth_w).sum()

    outcome = fit(week)
    assert outcome.verdict.accepted and outcome.model.names == KINDS
    assert miss_w(outcome.model) < 0.85 * miss_w(builtin_model())
    assert fit(week, current=outcome.model).verdict.reason == "the model still fits"


def test_a_kind_under_the_users_name_takes_that_kinds_place(week):
    model = fit(week, Lesson(name="oven", kind="oven"), effort=0.1).model
    assert model.names == tuple("oven" if kind == "cooking" else kind for kind in KINDS)
    assert {each["source"] for each in model.info["labels"].values()} == {"hindsight"}


def test_what_a_plug_measured_is_not_shared_with_a_guess(week):
    """This urn is so like a kettle that the network would take it for one."""
    urn_w = 2400.0 * (np.arange(len(week.minutes)) % 240 >= 236)
    home = with_columns(replace(week, minutes=with_load(week.minutes, urn_w)), {"urn": urn_w})
    model = fit(home, effort=0.3).model
    revised = revise(model, decode(model, home.minutes[:2880]).live.minutes)
    found_w = revised.estimate[:, model.names.index("urn"), WATTS]
    assert found_w.sum() == pytest.approx(urn_w[:2880].sum(), rel=0.2)
