"""The fleet process beside a worker, as an operator meets them."""

from contextlib import contextmanager, suppress

import orjson
import pytest
from pydantic import BaseModel

from cluster_support import await_shares
from serve_support import START, ask, get, send
from support import wait_for, wattsplit
from wattsplit.cluster.unused import is_unused
from wattsplit.settings.config import Config, MeterSettings
from wattsplit.settings.fields import Section
from wattsplit_models.errors import InputError

pytest.importorskip("nats")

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
    running = cluster.in_thread("fleet", folder, meters=METERS).ready("/api/meters")
    yield running.url
    running.stop()


def listed(url, field="health"):
    meters = orjson.loads(get(f"{url}/api/meters?search=flat-")[1])["meters"]
    return {meter["id"]: meter[field] for meter in meters}


def exported(url, path):
    wattsplit("export", "-o", path, "--url", url)
    return [line for line in path.read_text().splitlines() if line.startswith("flat-")]


def files_with(folder, text):
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return [path for path in paths if path.is_file() and text in path.read_bytes()]


def readings(minutes, power_w=None):
    return [{"ts": START + 60 * n, "power_w": power_w or 300 + n % 17} for n in minutes]


def test_it_answers_as_a_node_does_through_kills_and_forgets(cluster, bus, tmp_path):
    worker, first = cluster.worker(meters=METERS), cluster.worker(command="fleet", meters=METERS)
    await_shares(worker.ready())
    assert "wattsplit fleet" in worker.get("/api/meters")[1]
    url, own = first.ready().url, first.folder
    for meter in ("flat-fine", "flat-leaving", "flat-moving.out"):
        send(bus, meter, readings([1438, 1439, 1800, 1801]))
    send(bus, "flat-stuck", readings(range(200), 777))
    send(bus, "flat-null", [{"ts": START + 60 * n, "power_w": None} for n in range(3)])
    for meter in ("flat-leaving", "flat-moving.out"):
        ask(bus, meter, "settle")
    wait_for(lambda: listed(url) == HEALTHS and listed(url, "day_kwh")["flat-fine"])
    wait_for(lambda: "refused" in listed(url, "cause")["flat-null"])
    wait_for(lambda: len(exported(url, tmp_path / "days.csv")) == 3)
    earlier, heard = exported(url, tmp_path / "days.csv"), listed(url, "heard_ts")
    assert "a cluster" in get(f"{url}/api/meters/flat-fine/learning")[1]
    assert bus.wait("wattsplit/flat-null/alert")[0]["fault"] == "refused"

    # The next day falls due while both are dead. It has the minutes that the killed worker took.
    first.kill()
    worker.kill()
    send(bus, "flat-fine", readings([3240, 3241]))
    await_shares(worker := cluster.in_thread(meters=METERS).ready())
    ask(bus, "flat-fine")
    sent = {day["date"]: day["minutes"] for day in bus.payloads("wattsplit/flat-fine/day")}
    assert sent.keys() == {"2026-01-01", "2026-01-02"}
    assert sent["2026-01-02"] >= 2
    with fleet(cluster, own) as url:
        days = exported(url, tmp_path / "days.csv")
    assert len(days) == 4
    assert set(days) > set(earlier)

    with fleet(cluster, tmp_path / "empty") as url:
        assert exported(url, tmp_path / "days.csv") == days
        for meter in ("flat-fine", "flat-leaving"):
            assert listed(url)[meter] == HEALTHS[meter]
        assert listed(url, "heard_ts")["flat-leaving"] == heard["flat-leaving"]

    # One goes while the fleet process is away, and one while it runs.
    assert files_with(own, b"flat-leaving")
    wattsplit("forget", "--meter", "flat-leaving", "--yes", "--url", worker.url)
    with fleet(cluster, own) as url:
        assert "flat-leaving" not in listed(url)
        wattsplit("forget", "--meter", "flat-moving.out", "--yes", "--url", url)
        assert not files_with(own, b"flat-moving") + files_with(own, b"flat-leaving")
        assert exported(url, tmp_path / "days.csv") == [x for x in days if "flat-fine" in x]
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


def settings_in(section, *levels):
    """Each one's path, section and name. A meter's sources go whole to the code that a node has."""
    for name, field in section.model_fields.items():
        if name == "meters" and section is Config:
            yield from settings_in(MeterSettings, name, "any")
        elif isinstance(field.default, Section) and name != "alerts":
            yield from settings_in(type(field.default), *levels, name)
        else:
            yield "/".join((*levels, name)), (section, name)


def test_every_setting_that_is_not_refused_is_read(cluster, bus, monkeypatch):
    def spy(section, name):
        read.add((type(section), name))
        return object.__getattribute__(section, name)

    def dump(section, **terms):
        read.update((type(section), name) for name in terms.get("include", ()))
        return BaseModel.model_dump(section, **terms)

    read, settings = set(), {"meters": {"listed": {"timezone": "UTC"}}, "tariff": {"price": 1}}
    monkeypatch.setattr(Section, "__getattribute__", spy)
    monkeypatch.setattr(Section, "model_dump", dump)
    cluster.in_thread(**settings, limits={"stray_s": 1}).ready()
    process = cluster.in_thread("fleet", **settings).ready()
    rows = readings([*range(1420, 1440), 1800, 1801], 5000)
    for meter in ("listed", "unlisted"):  # the second can expire, and is more than a stray
        send(bus, meter, [row | {"remark": []} for row in rows])
        ask(bus, meter, "settle")
    span = f"start={START}&stop={START + 86_400}"
    wait_for(lambda: '"cost":[' in process.get(f"/api/meters/listed/days?{span}")[1])
    assert process.get("/api/meters/listed")[0] == 200

    accepted = {path: each for path, each in settings_in(Config) if not is_unused(path, "given")}
    assert {"limits/day_months", "meters/any/trust"} < accepted.keys()
    with suppress(AssertionError):  # some are read only now and then
        wait_for(lambda: read.issuperset(accepted.values()), 10)
    assert not ", ".join(path for path, each in accepted.items() if each not in read)
