import re

import polars as pl
import pytest

from support import wattsplit
from wattsplit.core.meter import Meter
from wattsplit.importing.homes import read_readings
from wattsplit.store.model_files import load_model
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import FIELDS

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
    results = [r for ts, *row in rows for r in meter.read(ts, dict(zip(FIELDS, row, strict=True)))]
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
    assert [float(error) < 2 for error in re.findall(r"All +([\d.]+)%", printed)] == [True, True]
    page = report.read_text()
    assert "<h3>=&lt;b&gt;tv&lt;/b&gt;</h3>" in page and NAME not in page
    assert "simulated, metered generation" in page
    assert page.count('class="truth"') == page.count('class="estimate"') == 3
    assert not re.search(r"<script|src=|href=|url\(", page)


def test_a_private_output_stays_private(small_csv, model_path, tmp_path):
    output = tmp_path / "out.csv"
    output.touch(0o600)
    wattsplit("disaggregate", small_csv, "--model", model_path, "-o", output)
    assert output.read_text().startswith("ts,")
    assert output.stat().st_mode & 0o777 == 0o600
