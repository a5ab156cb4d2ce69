import re

import polars as pl
import pytest

from support import printed_json, wattsplit
from wattsplit.core.meter import Meter
from wattsplit.importing.homes import read_readings
from wattsplit.store.model_files import load_model
from wattsplit_models.errors import InputError
from wattsplit_models.signals.signal import COLUMNS

NAME = "=<b>tv</b>"


@pytest.fixture
def small_csv(write):
    """Two hours in which the appliance is all that changes."""
    watts = [200 * (i // 7 % 2) for i in range(120)]
    rows = (f"{1_700_000_040 + 60 * i},{100 + w},{w},50" for i, w in enumerate(watts))
    return write(f"ts,power_w,{NAME},frequency", *rows)


def test_disaggregate_equals_the_service(home_csv, model, model_path, tmp_path):
    data, output = tmp_path / "gaps.csv", tmp_path / "out.csv"
    pl.read_csv(home_csv)[[*range(100), *range(102, 200), *range(260, 333)]].write_csv(data)
    rows, timing = read_readings([data])
    meter = Meter(model, timing)
    results = [r for ts, *row in rows for r in meter.read(ts, dict(zip(COLUMNS, row, strict=True)))]
    results += meter.silence()
    for stage, topic in (("live", "live"), ("settled", "window")):
        wattsplit("disaggregate", data, "--model", model_path, "--stage", stage, "-o", output)
        published = [
            pl.DataFrame(
                {
                    "ts": p["ts"],
                    **{n: a["power_w"] for n, a in p["appliances"].items()},
                    "other": p["other_w"],
                }
            )
            for kind, p in results
            if kind == topic
        ]
        assert pl.read_csv(output).equals(pl.concat(published))


def test_train_lists_columns_and_names_stay_text(small_csv, tmp_path):
    model, output = tmp_path / "model", tmp_path / "out.csv.gz"
    printed = wattsplit("train", small_csv, "-o", model, "--engine", "bphmm", "--every", 2)
    assert f"Took appliances: {NAME}\nLeft: frequency (frequency)" in printed
    assert load_model(model).info["period_s"] == 120
    wattsplit("disaggregate", small_csv, "--model", model, "-o", output, "--details")
    columns = pl.read_csv(output).columns
    assert columns[:3] == ["ts", f"'{NAME}", "other"]
    assert f"'{NAME}.confidence" in columns


def test_an_output_never_overwrites_an_input(small_csv, model_path, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to(small_csv)
    for words in (
        ("train", tmp_path, "-o", small_csv),
        ("evaluate", small_csv, "-o", link),
        ("disaggregate", small_csv, "--model", model_path, "-o", link),
        ("disaggregate", small_csv, "--model", model_path, "-o", model_path),
    ):
        with pytest.raises(InputError, match="would be overwritten"):
            wattsplit(*words)


def test_evaluate_writes_a_report_that_stands_alone(small_csv, tmp_path):
    report = tmp_path / "report.html"
    words = "evaluate", small_csv, "--engine", "bphmm", "--folds", 2, "-o", report
    printed = wattsplit(*words, "--wind-kw", 1)
    assert [float(error) < 2 for error in re.findall(r"All +([\d.]+)%", printed)] == [True] * 3
    page = report.read_text()
    assert "<h3>=&lt;b&gt;tv&lt;/b&gt;</h3>" in page and NAME not in page
    assert "simulated, metered generation" in page
    assert page.count('class="truth"') == page.count('class="estimate"') == 3
    assert not re.search(r"<script|src=|href=|url\(", page)


def test_evaluate_from_a_date_equals_training_and_scoring_by_hand(home_csv, tmp_path):
    past, future, model, parts = (tmp_path / name for name in ("a.csv", "b.csv", "m", "c.csv"))
    pl.read_csv(home_csv)[: 3 * 1440].write_csv(past)
    pl.read_csv(home_csv)[3 * 1440 :].write_csv(future)
    wattsplit("train", past, "-o", model, "--engine", "bphmm")
    wattsplit("disaggregate", future, "--model", model, "-o", parts)
    by_hand = printed_json("evaluate", home_csv, "--estimates", parts, "--json")
    words = "--test-from", "09.05.2024 02:00", "--timezone", "Europe/Berlin"
    at_once = printed_json("evaluate", home_csv, "--engine", "bphmm", "--json", *words)
    assert at_once["minutes"] == by_hand["minutes"] == 1440
    assert at_once["stages"]["settled"] == by_hand["stages"]["given"]


def test_another_methods_holes_count_as_off(small_csv, write, tmp_path, caplog):
    truth = pl.read_csv(small_csv).select("ts", (pl.col(NAME) / 1000).alias("b_tv_b (kW)"))
    theirs, report = tmp_path / "theirs.csv", tmp_path / "report.html"
    truth[:70].write_csv(theirs)
    words = "evaluate", small_csv, "--estimates", theirs, "--json"
    assert printed_json(*words)["stages"]["given"]["error_pct"] == 0
    scores = printed_json(*words, "--test-from", truth["ts"][56], "-o", report)
    assert scores["minutes"] == 64
    assert scores["stages"]["given"]["recall"] == pytest.approx(7 / 29, abs=1e-6)
    assert scores["stages"]["given"]["mae_w"] == pytest.approx(22 * 200 / 64)
    assert "50 minute(s) lack an estimate" in caplog.text
    assert "Estimates of theirs.csv" in report.read_text()
    assert printed_json(*words, "--on-watts", "b_tv_b=500")["stages"]["given"]["f1"] is None
    with pytest.raises(InputError, match="has no column named as any of"):
        wattsplit("evaluate", small_csv, "--json", "--estimates", write("ts,x", "60,1", name="x"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--test-from", "soon"), "takes a date"),
        (("--test-from", "01/02/2023"), "day or the month first"),
        (("--test-from", "2030-01-01"), "nothing to score: the data runs from 2023-11-14"),
        (("--test-from", "2020-01-01"), "nothing to train on"),
        (("--test-from", "2020-01-01", "--folds", 3), "drop one"),
        (("--folds", 1), "2 to 100"),
        (("--on-watts", "tv=lots"), "a number of watts"),
        (("--on-watts", "fridge=5"), "'fridge' is none of"),
        (("--decimal", "dot"), "point or comma"),
        (("--period", "nan"), "0.01 to 3600"),
    ],
)
def test_evaluate_names_a_mistake(small_csv, words, message):
    with pytest.raises(InputError, match=message):
        wattsplit("evaluate", small_csv, "--json", *words)


def test_the_blank_engine_cannot_be_trained(small_csv, tmp_path):
    with pytest.raises(InputError, match=r"^unknown engine 'blank': choose hybrid, bphmm, obsa$"):
        wattsplit("train", small_csv, "-o", tmp_path / "model", "--engine", "blank")


def test_a_private_output_stays_private(small_csv, model_path, tmp_path):
    output = tmp_path / "out.csv"
    output.touch(0o600)
    wattsplit("disaggregate", small_csv, "--model", model_path, "-o", output)
    assert output.read_text().startswith("ts,")
    assert output.stat().st_mode & 0o777 == 0o600
