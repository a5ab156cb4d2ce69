"""Model files that are malformed or inflated, by accident or by design."""

import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.lib import format as npy

from serve_support import InThread, readings, send
from support import Listener, wattsplit
from wattsplit.store.model_files import load_model
from wattsplit_models import builtin
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return file.getvalue()


def claiming(shape, descr="<f8"):
    head = io.BytesIO()
    npy.write_array_header_1_0(head, {"descr": descr, "fortran_order": False, "shape": shape})
    return head.getvalue()


def stating(data, size):
    """The same zip of one entry, with another unpacked size in its directory."""
    place = data.rindex(b"PK\x01\x02") + 24
    return data[:place] + size.to_bytes(4, "little") + data[place + 4 :]


def saved(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def text(data):
    return np.frombuffer(data.encode(), np.uint8)


EIGHTY_TB = zipped({"header.npy": claiming((10**13,))})
INFLATED = {
    "80 TB": lambda: EIGHTY_TB,
    "1 GB": lambda: zipped({"header.npy": claiming((1 << 27,))}),
    "items of no size": lambda: zipped({"header.npy": claiming((10**13,), "S0")}),
    "no items": lambda: zipped({"header.npy": claiming((0, 10**30))}),
    "a long array header": lambda: zipped({"header.npy": b"\x93NUMPY\x02\0\xff\xff\xff\xff"}),
    "large": lambda: stating(EIGHTY_TB, 1 << 30),
    "larger than stated": lambda: stating(zipped({"a": claiming((1,)) + bytes(1 << 24)}), 136),
    "bzip2": lambda: stating(zipped({"a": bytes(1 << 24)}, zipfile.ZIP_BZIP2), 136),
    "many arrays": lambda: zipped({str(n): claiming((0,)) for n in range(1001)}),
    "a zip inside": lambda: zipped({"header.npy": EIGHTY_TB}),
    "deep JSON": lambda: saved({"header": text("[" * 100_000)}),
    "other JSON": lambda: saved({"header": text("[]")}),
}


@pytest.mark.parametrize("kind", INFLATED)
def test_an_inflated_file_is_refused_in_a_line_and_little_memory(kind):
    data = INFLATED[kind]()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"\A.{1,300}\Z"):
            Model.from_bytes(data)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("engine", ["hybrid", "bphmm"])
def test_arrays_that_would_lead_a_kernel_astray_are_refused(engine, model_path):
    arrays = dict(np.load(builtin.PATH if engine == "hybrid" else model_path))
    may_be_anything = ("pattern_share", "volts", "settings.columns")
    for name, array in arrays.items():
        if not name.startswith("engine.") or name.endswith(may_be_anything):
            continue
        with np.errstate(over="ignore"):
            wrong = [array[:-1], array.astype("f2" if array.dtype != "i8" else "i1")]
        if array.dtype != bool:
            wrong.append(np.full_like(array, np.nan if array.dtype.kind == "f" else -2))
        for each in wrong:
            with pytest.raises(InputError, match="damaged"):
                Model.from_bytes(saved(arrays | {name: each}))


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header["appliances"].pop(),
        lambda header: header["appliances"][0].update(name=header["appliances"][1]["name"]),
        lambda header: header["appliances"][0].update(name="\ud800"),
        lambda header: header["appliances"][0].update(name=7),
        lambda header: header["appliances"][0].update(label="x" * 5000),
        lambda header: header["appliances"][0].update(on_w=float("nan")),
        lambda header: header["appliances"][0].update(pause_min=10**30),
        lambda header: header.update(engine="blank"),
        lambda header: header.update(info=[]),
        lambda header: header.update(info={"lacks": 1}),
        lambda header: header.update(info={"notes": " " * (8 << 20)}),
    ],
)
def test_a_wrong_header_is_refused(model_path, change):
    arrays = dict(np.load(model_path))
    header = json.loads(arrays["header"].tobytes())
    change(header)
    with pytest.raises(InputError):
        Model.from_bytes(saved(arrays | {"header": text(json.dumps(header))}))


def test_commands_name_the_file(tmp_path, home_csv):
    (path := tmp_path / "big.model").write_bytes(EIGHTY_TB)
    with pytest.raises(InputError, match=r"big\.model: .*claims another size"):
        wattsplit("disaggregate", home_csv, "--model", path, "-o", tmp_path / "out.csv")
    os.truncate(path, 1 << 30)
    with pytest.raises(InputError, match="larger than 256 MB"):
        load_model(path)


def test_the_service_logs_and_counts_them_and_carries_on(mosquitto, tmp_path, home, caplog):
    (folder := tmp_path / "models").mkdir()
    (folder / "big.model").write_bytes(EIGHTY_TB)
    os.mkfifo(folder / "pipe.model")
    with (
        InThread(mosquitto.url, tmp_path / "state", models_dir=folder) as served,
        Listener(mosquitto.url) as listener,
    ):
        for meter in ("big", "pipe", "home"):
            send(listener, meter, readings(home, 2))
        listener.wait("wattsplit/home/live")
        assert served.metric("errors_total", kind="model") == 2
    assert "big.model" in caplog.text
