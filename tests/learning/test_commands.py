import polars as pl
import pytest

from support import wattsplit
from wattsplit.store.model_files import load_model
from wattsplit_models.errors import InputError


def test_kinds_mix_with_columns_and_a_users_catalogue(home_csv, tmp_path):
    data, kinds, path = tmp_path / "some.csv", tmp_path / "kinds.yaml", tmp_path / "model"
    pl.read_csv(home_csv).select("ts", "power_w", "fridge").write_csv(data)
    kinds.write_text("Tea urn: {like: kettle, watts: 2.7 kW}")
    options = "--kinds", "tea urn,dishwasher", "--catalogue", kinds, "--engine", "bphmm"
    printed = wattsplit("train", data, "-o", path, *options)
    assert "Model-made labels for tea_urn, dishwasher" in printed
    labels = load_model(path).info["labels"]
    assert [one["source"] for one in labels.values()] == ["measured", "catalogue", "hindsight"]
    assert labels["tea_urn"]["watts"] == pytest.approx(2730, rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--kinds", "other=kettle"), "a column of the results"),
        (("--kinds", "kettle", "--volts", "400"), "120 V or 230 V"),
        (("--volts", "120"), "need --kinds"),
    ],
)
def test_mistakes_are_told(home_csv, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        wattsplit("train", home_csv, "-o", tmp_path / "model", *options)


def test_adapt_changes_nothing_before_the_first_review(home_csv, model_path, tmp_path):
    plain, adapted = tmp_path / "plain.csv", tmp_path / "adapted.csv"
    wattsplit("disaggregate", home_csv, "--model", model_path, "-o", plain)
    printed = wattsplit("disaggregate", home_csv, "--model", model_path, "-o", adapted, "--adapt")
    assert "Weekly reviews: 0" in printed
    assert adapted.read_bytes() == plain.read_bytes()
