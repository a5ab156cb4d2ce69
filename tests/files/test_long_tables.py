"""Each meter of a long table gets the answer that a file of its own would."""

import json
import signal
import subprocess
import sys
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import wattsplit as library
from support import printed_json, wattsplit
from wattsplit.cli.main import build
from wattsplit.importing import blocks, long_table, pages
from wattsplit.importing.homes import read_home
from wattsplit.importing.options import FileOptions
from wattsplit.library import cores
from wattsplit.store.model_files import load_model
from wattsplit_models import minutes as m
from wattsplit_models.errors import InputError

T0 = 1_700_000_040
IDS = ["1e3", "007", "=cmd", "a/../b", "NA"]  # in natural order


@pytest.fixture(autouse=True)
def _one_core(monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 1)


@pytest.fixture
def only_helpers(monkeypatch):
    """This process takes back no task."""
    monkeypatch.setattr(cores, "core_count", lambda: 2)
    monkeypatch.setattr(cores, "ALONE_S", 0)
    monkeypatch.setattr(Future, "cancel", lambda _: False)


@pytest.fixture(scope="module")
def homes(home_csv):
    """They differ in span, period and columns."""
    rows = pl.read_csv(home_csv, infer_schema_length=None).with_columns(
        pl.exclude("ts").cast(float)
    )
    rows = rows.select("ts", "power_w", "fridge", "kettle")
    slow = rows[:3000:15].select("ts", kwh=pl.col("power_w") / 4000)
    solar = rows[700:900].with_columns(pl.col("power_w") - 500, pv_w=500.0)
    own = rows[400:700], rows[500:650].drop("kettle"), slow, rows[1000:1200], solar
    return dict(zip(IDS, own, strict=True))


def stacked(homes):
    parts = (rows.select(pl.lit(id).alias("meter_id"), pl.all()) for id, rows in homes.items())
    return pl.concat(parts, how="diagonal")


def saved(rows, path):
    rows.write_parquet(path) if path.suffix == ".parquet" else rows.write_csv(path)
    return path


def run(*words):
    return CliRunner().invoke(build(words[:1]), list(map(str, words)), catch_exceptions=False)


def split(path, *flags):
    wattsplit("disaggregate", path, "-o", output := path.with_name("out.parquet"), *flags)
    return pl.read_parquet(output)


def watts(write, header, ids, name="data.csv"):
    """Three minutes of each meter, which draws 100 W more than the one before."""
    rows = (
        f"{id},{T0 + 60 * t},{100 * n + t}" for t in range(3) for n, id in enumerate(ids, start=1)
    )
    return write(header, *rows, name=name)


def first_loads(path, *flags):
    rows = split(path, "--details", *flags)
    return dict(rows.unique("meter_id", keep="first")["meter_id", "load_w"].iter_rows())


@pytest.mark.parametrize(
    ("name", "stage", "order"),
    [
        ("a.csv", "live", lambda rows: rows.sort("ts")),
        ("a.parquet", "settled", lambda rows: rows.reverse()),
        ("a.csv", "revised", lambda rows: rows.sample(fraction=1, shuffle=True, seed=0)),
    ],
)
def test_each_meter_equals_its_own_file(homes, tmp_path, monkeypatch, name, stage, order):
    flags = "--stage", stage, "--details"
    own = {id: split(saved(rows, tmp_path / name), *flags) for id, rows in homes.items()}
    monkeypatch.setattr(blocks, "BLOCK_CHARS", 3000)
    monkeypatch.setattr(long_table, "RUN_CELLS", 2000)
    monkeypatch.setattr(pages, "PAGE_ROWS", 50)
    path = saved(order(stacked(homes)), tmp_path / name)
    assert_frame_equal(split(path, *flags), stacked(own), check_exact=True)
    assert split(path, *flags, "--meter", "NA").equals(own["NA"])


def test_other_processes_give_the_same(homes, tmp_path, request):
    path = saved(stacked(homes), tmp_path / "a.csv")
    here = split(path, "--stage", "revised", "--kinds", "kettle,fridge")
    request.getfixturevalue("only_helpers")
    children = set(psutil.Process().children())
    assert split(path, "--stage", "revised", "--kinds", "kettle,fridge").equals(here)
    assert set(psutil.Process().children()) <= children


def test_ids_stay_text_in_csv(write, tmp_path):
    path = watts(write, "meter_id,ts,power_w", [*IDS, "#4", "m10", "m2", '"x,y"'])
    wattsplit("disaggregate", path, "-o", output := tmp_path / "out.csv")
    ids = pl.read_csv(output, infer_schema=False)["meter_id"].unique(maintain_order=True)
    assert list(ids) == ["#4", "1e3", "007", "'=cmd", "a/../b", "m2", "m10", "NA", "x,y"]


def test_ids_that_were_kept_as_text_for_a_spreadsheet(write):
    path = watts(write, "meter_id,ts,power_w", ['="007"', "'008", "'=cmd", "'t Hof", "a\xa0b"])
    assert first_loads(path) == {"007": 100, "008": 200, "=cmd": 300, "'t Hof": 400, "a b": 500}


def test_no_other_column_is_taken_for_an_empty_mains(write, tmp_path):
    lines = (f"{id},{T0 + 60 * t},{w},90" for id, w in (("a", 200), ("b", "")) for t in range(9))
    path = write("meter_id,ts,power_w,Fridge (W)", *lines)
    told = run("disaggregate", path, "-o", tmp_path / "out.csv").stderr
    assert f"meter b failed: {path}: column 'power_w' has no values" in told


@pytest.mark.parametrize("name", ["Meter ID", "meter", "MeterId", "LCLid", "MPAN", "house_id"])
@pytest.mark.parametrize("ids", [("7", "8"), ("a", "b")])
def test_names_of_the_column(write, name, ids):
    path = watts(write, f"{name},ts,power_w", ids)
    assert first_loads(path) == {ids[0]: 100, ids[1]: 200}


def test_any_column_can_be_named_or_none(write):
    path = watts(write, "Kunde,ts,power_w", "abc")
    with pytest.raises(InputError, match="--column meter_id=COLUMN"):
        split(path)
    assert first_loads(path, "--column", "meter_id=Kunde") == {"a": 100, "b": 200, "c": 300}
    replaced = write("Meter Number,ts,power_w", *(f"{t // 2},{T0 + 60 * t},5" for t in range(4)))
    assert "meter_id" not in split(replaced, "--column", "meter_id=none")
    with pytest.raises(InputError, match="names several meters"):
        read_home([replaced])


@pytest.mark.parametrize(
    ("top", "row"),
    [
        (["LCLid,stdorToU,DateTime,KWH/hh (per half hour) "], "{id},Std,{t:%F %T}.0000000, {kwh} "),
        (["LCLid,tstp,energy(kWh/hh)"], "{id},{t:%F %T},{kwh}"),
        (["Half-hourly data", "", "MPAN;Date;Time;kWh"], "{id};{t:%d/%m/%Y;%R};{comma}"),
        (["Start\tMeter ID\tConsumption (kWh)"], "{t:%FT%TZ}\t{id}\t{kwh}"),
    ],
)
def test_utilities_exports(write, top, row):
    start, lines = datetime(2024, 1, 15, tzinfo=UTC), []
    for i in range(8):
        for n, id in enumerate(("0012", "0013"), start=1):
            kwh, t = str(n * (0.25 + i % 3 / 4)), start + timedelta(minutes=30 * i)
            lines.append(row.format(id=id, t=t, kwh=kwh, comma=kwh.replace(".", ",")))
    assert first_loads(write(*top, *lines, "Total")) == {"0012": 500, "0013": 1000}


@pytest.mark.parametrize(
    ("header", "ids", "options"),
    [
        ("entity_id,last_changed,state", ("sensor.grid_power", "sensor.fridge_power"), {}),
        ("meter,ts,value", ("mains", "fridge"), {}),
        ("meter_id,ts,value", ("7",), {}),
        ("meter,ts,power_w", ("flat", "fridge"), {"power_w": "flat"}),
    ],
)
def test_the_sensors_of_one_home_stay_one_home(write, header, ids, options):
    options = FileOptions(columns=options)
    opened = long_table.open_data([watts(write, header, ids)], options)
    home = read_home(opened, options)
    assert (home.names, home.minutes[0, m.POWER_W]) == (("fridge",) * (len(ids) - 1), 100)


def test_a_meter_column_of_readings_names_no_meters(write):
    counts = write("ts,power_w,meter", *(f"{T0 + 60 * t},400,{900 + t // 3}" for t in range(30)))
    assert split(counts).columns[0] == "ts"
    mains = write("ts,meter", *(f"{T0 + 60 * t},{400 + t % 2}" for t in range(30)))
    assert len(split(mains, "--column", "power_w=meter")) == 30


def test_a_meter_goes_on_in_the_next_file(write, tmp_path):
    watts(write, "meter_id,ts,power_w", "ab", name="1.csv")
    write("ts;Power (W);Meter ID", f"{T0 + 180};7;b", f"{T0};9;c", name="2.csv")
    wattsplit("disaggregate", tmp_path, "-o", output := tmp_path / "out" / "a.csv")
    assert "".join(pl.read_csv(output)["meter_id"]) == "aaabbbbc"


def test_bad_meters_are_named_and_stop_no_other(write, tmp_path):
    lines = [f"{id},{T0 + 60 * t},{400}" for id in ("a", "z") for t in range(9)]
    lines += [f"text-{n},{T0 + 60 * t},high" for n in range(5) for t in range(9)]
    lines += [f"wide,{T0},1,5", f",{T0},400", "late,never,4", "late,soon,5"]
    result = run("disaggregate", write("meter_id,ts,power_w", *lines), "-o", tmp_path / "out.csv")
    assert result.exit_code == 3
    assert set(pl.read_csv(tmp_path / "out.csv")["meter_id"]) == {"a", "z"}
    for told in (
        "left out 1 row(s) with no meter_id, from line 66",
        "line 67: 'never' is not a time",
        "meter text-0 failed: ",
        "and likewise 2 more: text-3, text-4",
        "line 65 has more cells",
        "7 of 9 meters failed",
    ):
        assert told in result.stderr
    with pytest.raises(InputError, match=r"all 5 meters failed, such as text-0: .* no number"):
        split(write("meter_id,ts,power_w", *lines[18:63]))
    assert not (tmp_path / "out.parquet").exists()


def test_a_warning_is_told_once_for_all(write, tmp_path):
    path = watts(write, "meter_id,ts,Bezug (W)", range(40))
    said = wattsplit("disaggregate", path, "-o", tmp_path / "out.csv").splitlines()
    assert said[0].startswith("meter 0, and likewise 39 more: no power_w column")
    assert len(said) == 2


def test_a_model_for_each_meter(homes, tmp_path):
    path, folder = saved(stacked(homes), tmp_path / "a.csv"), tmp_path / "models"
    flags = "--engine", "bphmm", "--appliances", "fridge,kettle"
    with pytest.raises(InputError, match="give -o a folder, or pick one with --meter"):
        wattsplit("train", path, "-o", tmp_path / "one.model", *flags)
    result = run("train", path, "-o", folder, *flags)
    assert (result.exit_code, "meter '=cmd' failed: " in result.stderr) == (3, True)
    names = {file.name for file in folder.iterdir()}
    assert names == {"007.model", "1e3.model", "NA.model", "a%2F%2E%2E%2Fb.model"}
    own = saved(homes["007"], tmp_path / "own.csv")
    wattsplit("train", own, "-o", model := tmp_path / "own.model", "--engine", "bphmm")
    assert load_model(folder / "007.model").id == load_model(model).id

    rows, alone = split(path, "--model", folder), split(own, "--model", model)
    assert rows.columns[-1] == "other"
    assert rows.filter(meter_id="007").select(alone.columns).equals(alone)
    assert rows.filter(meter_id="007")["kettle"].is_null().all()
    assert rows.filter(meter_id="=cmd")["ev_charger"].is_not_null().all()


def test_plugs_that_some_meters_lack(homes, tmp_path):
    rows = split(saved(stacked(homes), tmp_path / "a.csv"), "--plugs", "kettle")
    assert list(rows["meter_id"].unique(maintain_order=True)) == IDS
    own = split(saved(homes["1e3"], tmp_path / "own.csv"), "--plugs", "kettle")
    assert rows.filter(meter_id="1e3").drop("meter_id").equals(own)


def test_scores_by_meter(homes, tmp_path):
    homes = {id: homes[id] for id in IDS[:2]}
    path, report = saved(stacked(homes), tmp_path / "a.csv"), tmp_path / "r.html"
    flags = "--engine", "bphmm", "--folds", 2, "--json"
    scores = printed_json("evaluate", path, *flags, "-o", report)
    own = {id: printed_json("evaluate", saved(homes[id], path), *flags) for id in homes}
    assert (scores["meters"], scores["failed"]) == (own, {})
    kwh = sum(one["stages"]["live"]["true_kwh"] for one in own.values())
    assert scores["stages"]["live"]["true_kwh"] == pytest.approx(kwh, abs=1e-5)
    assert "<td>007</td>" in report.read_text()


def test_estimates_are_paired_by_meter(homes, tmp_path):
    path = saved(stacked({id: homes[id] for id in ("1e3", "007", "NA")}), tmp_path / "a.csv")
    given = stacked({"0": homes["NA"], "007": homes["007"], "1e3": homes["1e3"]})
    given = saved(given.drop("power_w", "pv_w").reverse(), tmp_path / "given.csv")
    scores = json.loads(run("evaluate", path, "--estimates", given, "--json").stdout)
    assert scores["stages"]["given"]["error_pct"] == 0
    assert scores["failed"] == {"NA": "the estimates have no row of it"}
    one = printed_json("evaluate", path, "--estimates", given, "--json", "--meter", "007")
    assert one == scores["meters"]["007"]


def test_frames_get_their_own_ids_back(homes, caplog):
    own = {2**60 + 1: homes["1e3"], 2**60 + 2: homes["007"]}
    rows = stacked(own | {2**60: homes["007"].with_columns(power_w=pl.lit(None, float))})
    parts = library.disaggregate(rows)
    assert parts.equals(stacked({id: library.disaggregate(one) for id, one in own.items()}))
    assert f"meter {2**60} failed: " in caplog.text
    frame = pd.DataFrame(
        {column.name: column.to_numpy() for column in rows.filter(pl.col("meter_id") > 2**60)}
    )
    frame = frame.assign(ts=pd.to_datetime(frame["ts"], unit="s")).set_index(["meter_id", "ts"])
    theirs = library.disaggregate(frame)
    assert theirs.index.equals(frame.index)
    assert theirs["other"].tolist() == parts["other"].to_list()

    models = library.train(frame, engine="bphmm")
    assert [model.names for model in map(models.get, own)] == [("fridge", "kettle"), ("fridge",)]
    assert list(library.disaggregate(frame, models)) == ["fridge", "kettle", "other"]
    assert list(library.disaggregate(frame, models, meter=2**60 + 2)) == ["fridge", "other"]
    assert set(library.evaluate(frame, no_model=True)["meter_id"]) == set(own)


def test_a_process_that_dies_costs_only_its_task(only_helpers):
    results = cores.spread(eval, ["1", "__import__('os')._exit(9)", "3"], 2, lambda _: "lost")
    assert list(results) == [1, "lost", 3]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_script_with_no_guard_leaves_no_process(tmp_path, stop):
    task = "print('working', flush=True) or __import__('time').sleep(600)"
    (script := tmp_path / "script.py").write_text(
        f"from wattsplit.library import cores\nlist(cores.spread(eval, [{task!r}] * 2, 2, print))"
    )
    with subprocess.Popen(
        [sys.executable, script],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as parent:
        assert parent.stderr.readline() == b"working\n"
        assert len(psutil.Process(parent.pid).children(recursive=True)) == 1
        parent.send_signal(stop)
        parent.stderr.read()  # ends only once the helper has, which shares it
