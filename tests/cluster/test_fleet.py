"""The fleet process beside a worker, as an operator meets them."""

import threading
from contextlib import contextmanager

import orjson
import pytest

from cluster_support import await_shares, own_port
from serve_support import START, ask, get, send
from support import wait_for, wattsplit
from wattsplit_models.errors import InputError

pytest.importorskip("nats")

from wattsplit.cluster.fleet.assembly import run
from wattsplit.cluster.fleet.bookmark import Bookmark

pytestmark = pytest.mark.cluster

METERS = {"flat-absent": {"sources": {"topic": "flats/absent"}}}
HEALTHS = {
    "flat-absent": "never_heard",
    "flat-fine": "ok",
    "flat-leaving": "silent",
    "flat-moving.out": "silent",
    "flat-null": "never_heard",
    "flat-stuck": "bad_signal",
}


@contextmanager
def fleet(cluster, folder):
    """Its address, once it answers."""
    stop, port = threading.Event(), own_port()
    config = cluster.config(state_dir=folder, http={"port": port}, meters=METERS)
    thread = threading.Thread(target=run, args=(config, stop, lambda _: None))
    thread.start()
    try:
        wait_for(lambda: get(f"http://127.0.0.1:{port}/api/meters")[0] == 200)
        yield f"http://127.0.0.1:{port}"
    finally:
        stop.set()
        thread.join()


def listed(url, field="health"):
    meters = orjson.loads(get(f"{url}/api/meters?search=flat-")[1])["meters"]
    return {meter["id"]: meter[field] for meter in meters}


def exported(url, path):
    wattsplit("export", "-o", path, "--url", url)
    return [line for line in path.read_text().splitlines() if line.startswith("flat-")]


def files_with(folder, text):
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return [path for path in paths if path.is_file() and text in path.read_bytes()]


def test_it_answers_as_a_node_does_and_forgets(cluster, bus, tmp_path):
    def readings(minutes, power_w=None):
        return [{"ts": START + 60 * n, "power_w": power_w or 300 + n % 17} for n in minutes]

    worker, own = cluster.worker(meters=METERS).ready(), tmp_path / "own"
    await_shares(worker)
    assert "wattsplit fleet" in worker.get("/api/meters")[1]
    with fleet(cluster, own) as url:
        for meter in ("flat-fine", "flat-leaving", "flat-moving.out"):
            send(bus, meter, readings([1438, 1439, 1800, 1801]))
        send(bus, "flat-stuck", readings(range(200), 777))
        send(bus, "flat-null", [{"ts": START + 60 * n, "power_w": None} for n in range(3)])
        for meter in ("flat-leaving", "flat-moving.out"):
            ask(bus, meter, "settle")
        wait_for(lambda: listed(url) == HEALTHS and listed(url, "day_kwh")["flat-fine"])
        wait_for(lambda: "refused" in listed(url, "cause")["flat-null"])
        wait_for(lambda: len(exported(url, tmp_path / "days.csv")) == 3)
        days, heard = exported(url, tmp_path / "days.csv"), listed(url, "heard_ts")
        assert "a cluster" in get(f"{url}/api/meters/flat-fine/learning")[1]
    assert bus.wait("wattsplit/flat-null/alert")[0]["fault"] == "refused"

    with fleet(cluster, tmp_path / "empty") as url:
        assert exported(url, tmp_path / "days.csv") == days
        for meter in ("flat-fine", "flat-leaving"):
            assert listed(url)[meter] == HEALTHS[meter]
        assert listed(url, "heard_ts")["flat-leaving"] == heard["flat-leaving"]

    # One goes while the fleet process is away, and one while it runs.
    assert files_with(own, b"flat-leaving")
    wattsplit("forget", "--meter", "flat-leaving", "--yes", "--url", f"127.0.0.1:{worker.port}")
    with fleet(cluster, own) as url:
        assert "flat-leaving" not in listed(url)
        wattsplit("forget", "--meter", "flat-moving.out", "--yes", "--url", url)
        assert not files_with(own, b"flat-moving") + files_with(own, b"flat-leaving")
        assert exported(url, tmp_path / "days.csv") == days[:1]
        with pytest.raises(InputError, match="forgotten already"):
            wattsplit("forget", "--meter", "flat-leaving", "--yes", "--url", url)
    for server in cluster.servers:
        (stream,) = (cluster.folder / server.name).glob("*/*/streams/wattsplit-days/msgs")
        wait_for(lambda: not files_with(stream, b"flat-leaving"))  # noqa: B023
        assert files_with(stream, b"flat-fine")

    # As after a kill amid an erasure.
    Bookmark.read(own / "days")._replace(erasing="flat-fine").write(own / "days")
    with fleet(cluster, own) as url:
        assert orjson.loads(get(f"{url}/api/meters/flat-fine")[1])["day_kwh"] is None
        assert Bookmark.read(own / "days").erasing == ""
