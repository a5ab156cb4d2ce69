import re
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import wattsplit
from support import printed_json
from support import wattsplit as command
from wattsplit.library import splitting
from wattsplit.library.wording import for_python
from wattsplit.outputs.stages import STAGES
from wattsplit_models import evaluation
from wattsplit_models.builtin import builtin_model
from wattsplit_models.decoder import decode
from wattsplit_models.home import Home
from wattsplit_models.minutes import PV_CLEAR_W
from wattsplit_models.plugs import with_plugs
from wattsplit_models.simulate import Plant, simulate_home
from wattsplit_models.training import ensemble, hindsight


def indexed(path, zone="Europe/London"):
    frame = pd.read_csv(path)
    return frame.set_index(pd.to_datetime(frame.pop("ts"), unit="s", utc=True)).tz_convert(zone)


SORTS = {
    "polars": lambda path: pl.read_csv(path, infer_schema_length=None),
    "pandas": pd.read_csv,
    "pandas with an index": indexed,
}


@pytest.fixture(params=SORTS)
def frame(request, home_csv):
    frame, untouched = (SORTS[request.param](home_csv) for _ in range(2))
    yield frame
    assert frame.equals(untouched)


@pytest.fixture
def mains(home_csv):
    return indexed(home_csv)[["power_w"]][:120]


def test_train_equals_the_command(frame, model, tmp_path):
    trained = wattsplit.train(frame, engine="bphmm")
    trained.save(str(tmp_path / "model"))
    assert trained.id == wattsplit.load(tmp_path / "model").id == model.id


def test_train_with_kinds_equals_the_command(home_csv, tmp_path):
    words = "--appliances", "fridge", "--kinds", "kettle", "--volts", 230, "--every", 2
    command("train", home_csv, "-o", tmp_path / "model", "--engine", "bphmm", *words)
    options = {"appliances": ["fridge"], "kinds": ["kettle"], "volts": 230, "every": 2}
    model = wattsplit.train(indexed(home_csv), engine="bphmm", **options)
    assert model.id == wattsplit.load(tmp_path / "model").id


@pytest.fixture(scope="module", params=STAGES)
def written(request, home_csv, model_path, tmp_path_factory):
    """A stage, and the command's table of it."""
    output = tmp_path_factory.mktemp("written") / "out.parquet"
    words = "--model", model_path, "-o", output, "--stage", request.param, "--details"
    command("disaggregate", home_csv, *words)
    return request.param, pl.read_parquet(output)


def test_disaggregate_equals_the_command(frame, model_path, written):
    stage, expected = written
    parts = wattsplit.disaggregate(frame, model_path, stage=stage, details=True)
    assert type(parts) is type(frame)
    if "ts" not in frame.columns:
        pd.testing.assert_index_equal(parts.index, frame.index)
        parts.insert(0, "ts", parts.index.as_unit("s").asi8)
    assert list(parts.columns) == expected.columns
    for column in expected:
        np.testing.assert_array_equal(parts[column.name].to_numpy(), column.to_numpy())


@pytest.fixture(scope="module")
def stages(home_csv):
    words = "--engine", "bphmm", "--test-from", "2024-05-09", "--on-watts", "fridge=70"
    return printed_json("evaluate", home_csv, "--json", *words)["stages"]


def test_evaluate_equals_the_command(frame, stages):
    options = {"engine": "bphmm", "test_from": date(2024, 5, 9), "on_watts": {"fridge": 70}}
    scores = wattsplit.evaluate(frame, **options)
    assert type(scores) is type(frame)
    rows = scores.to_dicts() if isinstance(scores, pl.DataFrame) else scores.to_dict("records")
    assert len(rows) == 3 * 9
    for row in rows:
        whole = stages[row.pop("stage")]
        expected = whole["appliances"].get(row.pop("appliance"), whole)
        assert {k: None if pd.isna(v) else v for k, v in row.items()} == {
            k: expected.get(k) for k in row
        }


def test_live_alone_equals_live_beside_settled():
    home = simulate_home(1.5, plant=Plant(pv_kw=4), metered=False)
    kept = np.r_[3:900, 907:1500, 1700 : len(home.minutes)]
    home = Home(
        home.minutes[kept], ("kettle",), home.power_w[kept][:, [home.names.index("kettle")]]
    )
    model = with_plugs(builtin_model(), home.names)
    minutes = np.hstack([home.minutes, home.power_w])
    alone, beside = splitting._live(model, minutes, lambda _: None), decode(model, minutes).live
    assert (beside.minutes[:, PV_CLEAR_W] > 0).any()
    for ours, theirs in zip(alone, beside, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_every_stage_is_offered():
    assert tuple(STAGES) == evaluation.STAGES


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_times_come_back_as_they_were_given(mains, model, unit):
    naive = mains.set_axis(mains.index.tz_localize(None).as_unit(unit).rename(None))
    parts = wattsplit.disaggregate(naive, model, timezone="Europe/London")
    pd.testing.assert_index_equal(parts.index, naive.index)
    assert np.array_equal(parts, wattsplit.disaggregate(mains, model))
    column = mains.reset_index()
    assert wattsplit.disaggregate(column, model)["ts"].equals(column["ts"])
    for zone in (None, "Asia/Kolkata"):
        ts = pl.Series("ts", naive.index.to_numpy()).dt.replace_time_zone(zone)
        polars = pl.DataFrame({"ts": ts, "power_w": mains["power_w"].to_numpy()})
        answer = wattsplit.disaggregate(polars, model, timezone="Europe/London")["ts"]
        assert answer.dtype == ts.dtype and answer.equals(ts)


def test_frames_in_other_shapes_are_the_same_home(mains, model):
    expected = wattsplit.disaggregate(mains, model).to_numpy()
    long = mains.melt(var_name="sensor", ignore_index=False).astype({"sensor": "category"})
    for other in (
        mains["power_w"].rename(None),
        mains[::-1],
        mains.set_axis(range(1_714_953_600, 1_714_960_800, 60)),
        mains.astype("Float64"),
        mains.astype(object),
        mains.assign(note=None, date="today", is_home=True),
        mains.tz_convert(None).to_period("min"),
        (mains / 1000).set_axis(["Power (kW)"], axis=1),
        long,
        long.set_index("sensor", append=True),
    ):
        np.testing.assert_array_equal(wattsplit.disaggregate(other, model).to_numpy(), expected)


def test_nilmtk_meters_keep_their_own_times(home_csv, caplog):
    home = indexed(home_csv)[:720]

    def meter(columns, every, late):
        frame = pd.DataFrame(columns, dtype="float32").resample(every).ffill()
        return frame.shift(freq=late).rename_axis(columns=["physical_quantity", "type"])

    mains = {("power", "active"): home.power_w, ("power", "apparent"): home.power_w * 2}
    mains |= {("voltage", ""): home.power_w * 0 + 230, ("energy", "active"): home.power_w.cumsum()}
    meters = {
        "mains": meter(mains, "6s", "0s"),
        "fridge": meter({("power", "apparent"): home.fridge}, "10s", "1s"),
    }
    joined = pd.concat(meters, axis=1, sort=True)
    scores = wattsplit.evaluate(joined, estimates=home[["fridge"]])
    assert scores["appliance"].tolist() == ["fridge", "all"]
    assert scores["error_pct"].max() < 1
    assert "fridge has no active power" in caplog.text
    model = wattsplit.train(joined, engine="bphmm")
    parts = wattsplit.disaggregate(meters["mains"], model)
    np.testing.assert_allclose(parts.sum(axis=1), home.power_w, atol=0.1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f, {"model": 5}, "model= takes what wattsplit.train"),
        (lambda f: f, {"model": "nowhere.model"}, "No such file"),
        (lambda f: f, {"stage": "final"}, "unknown stage 'final'"),
        (lambda f: f, {"period": 0}, "period= takes 0.01 to 3600"),
        (lambda f: f, {"columns": {"power_w": "power_x"}}, "columns: no column 'power_x'"),
        (lambda f: f, {"columns": ["power_w"]}, "columns= takes a dict"),
        (lambda f: f, {"period": "1min"}, "period= takes a number of seconds"),
        (lambda f: pl.DataFrame({"ts": [timedelta(0)], "power_w": 1}), {}, "is not a time"),
        (lambda f: pl.DataFrame({"ts": [None], "power_w": 1, "x": [[1]]}), {}, "is not a time"),
        (lambda f: f, {"timezone": "Mars"}, "unknown time zone"),
        (lambda f: "home.csv", {}, "must be a pandas or Polars DataFrame, not a str"),
        (lambda f: pl.LazyFrame(), {}, r"collect\(\)"),
        (lambda f: pl.DataFrame(), {}, "frame: has no rows"),
        (lambda f: f[:0], {}, "frame: has no rows"),
        (lambda f: f[[]], {}, "has times and no values"),
        (lambda f: f.reset_index(drop=True), {}, r'name it ts, or pass columns=\{"ts": "COLUMN"\}'),
        (lambda f: f.assign(power_w="high"), {}, "row 0: 'high'"),
        (lambda f: f.assign(power_w=np.nan), {}, "has no values"),
        (lambda f: pd.concat([f, f * 2], axis=1), {}, "two columns are called 'power_w'"),
        (lambda f: (f / 1000).set_axis(["mains"], axis=1), {}, 'or units="kW" for all'),
    ],
)
def test_bad_input_is_told_in_pythons_words(mains, model, change, options, message):
    with pytest.raises(wattsplit.InputError, match=message) as caught:
        wattsplit.disaggregate(change(mains), **{"model": model} | options)
    assert "--" not in str(caught.value)


def test_mistakes_in_training_are_told(mains):
    for options, message in (
        ({}, "name the appliances with kinds="),
        ({"engine": "blank"}, "unknown engine"),
        ({"location": (200, 0)}, "location= takes latitude"),
        ({"every": 0}, "every= takes 1 to 60"),
    ):
        with pytest.raises(wattsplit.InputError, match=message):
            wattsplit.train(mains, **options)
    with pytest.raises(TypeError, match="'engin'"):
        wattsplit.train(mains, engin="bphmm")


@pytest.mark.parametrize(
    ("said", "reworded"),
    [
        ("pass --unit 'a b=kW' or --unit kW", 'pass units={"a b": "kW"} or units="kW"'),
        ("pass --unit a=kW --unit kW, or", 'pass units={"a": "kW", "*": "kW"}, or'),
        ("pass --column 'pv_w=-PV'", 'pass columns={"pv_w": "-PV"}'),
        ("pass --timezone, or --timezone UTC", 'pass timezone=, or timezone="UTC"'),
        ("--date-order dmy or --decimal comma", 'date_order="dmy" or decimal="comma"'),
        ("--test-from: 'a--b'", "test_from: 'a--b'"),
    ],
)
def test_options_become_keywords(said, reworded):
    assert for_python(said) == reworded


def test_importing_is_light_and_polars_needs_no_pandas(home_csv, model_path):
    script = f"""
import sys, wattsplit
assert not {{"numpy", "numba", "polars"}} & set(sys.modules)
sys.modules["pandas"] = sys.modules["pyarrow"] = None
import polars
wattsplit.disaggregate(polars.read_csv({str(home_csv)!r})[:60], {str(model_path)!r})
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_pages_examples_run(home_csv, tmp_path, monkeypatch):
    """Training goes through every stage, in few steps: the examples assert nothing of its skill."""
    monkeypatch.setattr(ensemble, "STEPS", 0)
    monkeypatch.setattr(hindsight, "STEPS", 0)
    page = (Path(__file__).parents[2] / "docs" / "research.md").read_text()
    (tmp_path / "home.csv").symlink_to(home_csv)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_with_no_model_the_built_in_kinds_are_split_and_scored_as_by_the_commands(
    home_csv, tmp_path
):
    frame, out = pl.read_csv(home_csv), tmp_path / "out.csv"
    command("disaggregate", home_csv, "--stage", "revised", "--kinds", "Kettle,dryer", "-o", out)
    parts = wattsplit.disaggregate(frame, kinds=["Kettle", "dryer"], stage="revised")
    assert parts.columns == ["ts", "kettle", "tumble_dryer", "other"]
    assert parts.equals(pl.read_csv(out))
    assert (parts.drop("ts").sum_horizontal() - frame["power_w"]).abs().max() < 0.6  # whole watts

    whole = wattsplit.disaggregate(frame, stage="revised")
    scores = printed_json("evaluate", home_csv, "--no-model", "--json")
    error_pct = 100 * (whole["cooking"] - frame["oven"]).abs().sum() / frame["oven"].sum()
    found = scores["stages"]["revised"]["appliances"]["cooking"]["error_pct"]
    assert found == pytest.approx(error_pct, abs=0.01)
    with pytest.raises(wattsplit.InputError, match="'sauna' is none of kettle"):
        wattsplit.disaggregate(frame, kinds="sauna")
