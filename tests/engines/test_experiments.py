"""The experiments, on a simulated home written in AMPds2's layout."""

import numpy as np
import pytest

from support import wattsplit
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError
from wattsplit_models.experiments.baselines import pq_model
from wattsplit_models.home import Home
from wattsplit_models.simulate import simulate_home

STAND_INS = {"TVE": "microwave", "FRE": "kettle", "WOE": "oven", "CDE": "dryer", "FGE": "fridge"}
STAND_INS |= {"DWE": "dishwasher", "CWE": "washing_machine", "HPE": "heat_pump"}


@pytest.fixture
def folder(home, tmp_path):
    return written(home, tmp_path)


def written(home, tmp_path):
    power_w = dict(zip(home.names, home.power_w.T, strict=True))
    for letter, columns in {"P": power_w, "I": home.current_a, "Q": home.reactive_var}.items():
        parts = [columns[name] for name in STAND_INS.values()]
        table = np.column_stack([home.minutes[:, m.TS], sum(parts), *parts])
        header = ",".join(["UNIX_TS", "WHE", *STAND_INS])
        path = tmp_path / f"Electricity_{letter}.csv"
        np.savetxt(path, table, "%.12g", ",", header=header, comments="")
    return tmp_path


def last_numbers(text):
    """Each label's last cell, in the last table that has it."""
    rows = [[c.strip() for c in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line]
    return {row[0]: float(row[-1]) for row in rows if row[-1].replace(".", "").isdigit()}


def test_paper_1(tmp_path):
    # Over fewer days than the paper's ten, the order of the methods is mostly luck.
    folder = written(simulate_home(12, 0, 1_767_225_600), tmp_path)
    error = last_numbers(wattsplit("experiment", folder, "--paper", 1, "--days", 10))
    assert 0 < error["bphmm on P, I"] < error["bphmm on P"] < 25  # current helps
    assert error["bphmm on P"] < error["Classic HMM"] < 60
    # Metered generation is added back, so it costs little.
    assert error["bphmm, generation"] == pytest.approx(error["bphmm on P, I"], abs=3)


def test_paper_2(folder):
    text = wattsplit("experiment", folder, "--paper", 2, "--days", 2, "--first-day", 2)
    numbers = last_numbers(text)
    assert numbers["Patterns, OBSA"] + 5 < numbers["PQ model"] < 70  # misassigned energy
    assert numbers["Patterns, OBSA"] == pytest.approx(numbers["Patterns, BSA"], abs=3)
    assert numbers["OBSA"] > 50 and numbers["BSA"] > 50  # the share that found the optimum
    assert "sampling interval" in text


def test_errors_name_what_is_missing(folder, home_csv):
    with pytest.raises(InputError, match=r"circuits TVE \(tv\)"):
        wattsplit("experiment", home_csv)
    with pytest.raises(InputError, match="two days of data or more, from day 4"):
        wattsplit("experiment", folder, "--first-day", 4)


def test_reactive_power_tells_apart_appliances_of_one_power():
    is_on = np.random.default_rng(0).random((200, 2)) < 0.5
    var = is_on * [0, 300]
    minutes = m.make_minutes(np.arange(200), power_w=is_on.sum(1) * 500, reactive_var=var.sum(1))
    home = Home(minutes, ("a", "b"), is_on * 500.0, {}, {"a": var[:, 0], "b": var[:, 1]})
    assert (pq_model(home, np.array([10, 10]), minutes) == home.power_w).all()
