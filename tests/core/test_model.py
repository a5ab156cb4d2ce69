import io
import json
from dataclasses import replace

import numpy as np
import pytest

from wattsplit.store.model_files import load_model, save_model
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model


def test_a_model_opens_as_it_was_saved(model, tmp_path):
    save_model(model, tmp_path / "a.model")
    opened = load_model(tmp_path / "a.model")
    assert (opened.id, opened.appliances, opened.info) == (model.id, model.appliances, model.info)
    assert [path.name for path in tmp_path.iterdir()] == ["a.model"]


def test_a_label_does_not_change_the_id_and_a_threshold_does(model):
    def with_first(**changes):
        first, *rest = model.appliances
        return replace(model, appliances=(replace(first, **changes), *rest))

    assert with_first(label="Kitchen").id == model.id != with_first(on_w=1.5).id


def test_damage_is_refused_or_harmless(model):
    data, rng = model.to_bytes(), np.random.default_rng(0)
    for place in rng.integers(len(data), size=60):
        with pytest.raises(InputError, match="damaged"):
            Model.from_bytes(data[:place])
        try:
            opened = Model.from_bytes(data[:place] + bytes([data[place] ^ 255]) + data[place + 1 :])
        except InputError:
            continue
        assert opened.id == model.id


def zipped(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def test_a_newer_format_is_named():
    header = np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8)
    with pytest.raises(InputError, match="format 99"):
        Model.from_bytes(zipped(header=header))


def test_pickles_are_never_opened():
    with pytest.raises(InputError, match="does not hold numbers"):
        Model.from_bytes(zipped(header=np.array([{}], object)))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.model: No such file"):
        load_model(tmp_path / "gone.model")
