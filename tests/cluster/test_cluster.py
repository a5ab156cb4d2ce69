"""What a worker does on a sound cluster."""

import shutil
import time

import orjson
import pytest

from cluster_support import await_shares
from serve_support import START, ask, readings, results_of, send, unbroken
from support import wait_for, wattsplit
from wattsplit.settings.config import Config
from wattsplit.store.models import Archive
from wattsplit_models.errors import InputError

pytest.importorskip("nats")


from wattsplit.bus.topics import of_results
from wattsplit.cluster import layout
from wattsplit.cluster.models import Models, upload
from wattsplit.cluster.publisher import Publisher
from wattsplit.cluster.session import Outdated
from wattsplit.cluster.subjects import topic_of

pytestmark = pytest.mark.cluster

SOURCES = [
    {"preset": "shelly", "topic": "shellypro"},
    {"topic": "roof/inverter", "pv_w": "watts"},
    {"topic": "plugs/pump", "appliance": "pump"},
]
EMONHUB = {"topic": "emon/emonpi/power1"}


def serving(worker):
    await_shares(worker.ready())
    return worker


def test_commands_devices_and_models(cluster, bus, home_csv, model, model_path, tmp_path):
    sources = {"solar": SOURCES, "emon": EMONHUB, "boat": {"preset": "victron", "topic": "N/1"}}
    with cluster.listener(user="wattsplit", topic="R/#") as gx:
        worker = serving(cluster.worker(meters={n: {"sources": x} for n, x in sources.items()}))
        wait_for(lambda: gx.raw("R/1/keepalive"))
    bus.wait_online()

    # A meter with no model takes up the one that is assigned to it, and then the shared one.
    def model_of(meter):
        minute = len(bus.raw(f"wattsplit/{meter}/live"))
        send(bus, meter, [{"ts": START + 60 * minute, "power_w": 300}])
        return bus.wait(f"wattsplit/{meter}/live", minute + 1)[-1]["model"]

    blank = model_of("own:1")
    wattsplit("assign", model_path, "--meter", "own:1", "--broker", cluster.url())
    wait_for(lambda: model_of("own:1") == model.id)
    assert model_of("other") == blank
    wattsplit("assign", model_path, "--broker", cluster.url())
    wait_for(lambda: model_of("other") == model.id)

    short = tmp_path / "short.csv"
    short.write_text("\n".join(home_csv.read_text().splitlines()[:21]))
    replay = "replay", short, "--broker", cluster.mqtt_url(), "--meter", "r", "--speed", "max"
    wattsplit(*replay)
    assert "fridge" in bus.wait("wattsplit/r/window", 2)[0]["appliances"]
    with pytest.raises(InputError, match="already at"):
        wattsplit(*replay)
    wattsplit("reset", "--broker", cluster.mqtt_url(), "--meter", "r")
    assert ask(bus, "r")["answered_until"] is None
    wattsplit("assign", "--remove", "--broker", cluster.url())
    wait_for(lambda: model_of("other") == blank)

    # All its devices reach the partition that has the meter's commands.
    async def devices(session):
        await session.client.publish("roof.inverter", b'{"watts": 900}')
        await session.client.publish("plugs.pump", b"120")
        await session.client.publish("shellypro.status.em:0", b'{"total_act_power": -200}')
        # nats-py cannot publish a subject that is not UTF-8, but an MQTT client can.
        await session.client._send_command(b"PUB shellypro.\xff 1\r\n1\r\n")
        for _ in range(2):
            await session.client.flush()

    cluster.call(devices)
    wait_for(lambda: worker.metric("readings_total", outcome="ignored") == 1)
    ask(bus, "solar", "settle")
    assert bus.payloads("wattsplit/solar/live")[-1]["load_w"] == pytest.approx(700)
    pump = bus.payloads("wattsplit/solar/live")[-1]["appliances"]["pump"]
    assert (pump["power_w"], pump["measured"]) == (120, True)

    # Each message counts once, whatever its QoS.
    rows = [{"ts": START + 60 * minute, "power_w": 5} for minute in range(3)]
    for qos, row in enumerate(rows):
        send(bus, "v1.2", [row], qos)
        bus.wait("wattsplit/v1.2/live", qos + 1)
    with cluster.listener(user="wattsplit") as device:
        device.publish(EMONHUB["topic"], "480", qos=2)
    ask(bus, "v1.2")
    ask(bus, "emon", "settle")
    assert [live["ts"] for live in bus.payloads("wattsplit/v1.2/live")] == [x["ts"] for x in rows]
    assert bus.payloads("wattsplit/emon/live")[0]["load_w"] == 480
    assert worker.metric("readings_total", outcome="late") == 0

    # As after a last will that was stored late.
    with cluster.listener(user="wattsplit", topic="wattsplit/status") as other:
        other.publish("wattsplit/status", "offline", retain=True)
        wait_for(lambda: b"offline" in other.raw("#") and other.raw("#")[-1] == b"online")

    worker.stop()
    wait_for(lambda: bus.raw("wattsplit/status")[-1] == b"offline")


def test_a_new_owner_keeps_arrival_times_and_notices_silence(cluster, bus, home, model_path, model):
    rows, saved = readings(home, 25), readings(home, 5, skip=400)
    first = serving(cluster.in_thread(model=model_path))
    send(bus, "saved", saved)
    ask(bus, "saved")
    first.stop()

    # No worker is there. This is too far ahead when the stream takes it, and soon no longer.
    async def send_early(session):
        while True:
            early_s = time.time() + 302
            reading = orjson.dumps({"ts": early_s, "power_w": 100})
            await session.patiently(session.js.publish, "wattsplit.early.reading", reading, 60)
            if time.time() + 300 < early_s:
                return early_s

    early_s = cluster.call(send_early)
    bus.publish("wattsplit/timeless/reading", {"power_w": 100})
    send(bus, "journalled", rows)
    time.sleep(max(early_s - 300 - time.time(), 0))
    second = serving(cluster.worker(model=str(model_path)))
    wait_for(lambda: second.metric("readings_total", outcome="future"))
    bus.wait("wattsplit/timeless/live")
    ask(bus, "journalled")
    assert second.metric("meters", state="active") >= 2
    second.kill()

    # Nothing more is sent: their open windows are settled by silence alone.
    serving(cluster.in_thread(model=model_path, silence_s=1))
    wait_for(lambda: results_of(bus, "saved") == unbroken(model, saved))
    wait_for(lambda: results_of(bus, "journalled") == unbroken(model, rows))
    assert bus.wait("wattsplit/timeless/window")[0]["ts"] == [
        bus.payloads("wattsplit/timeless/live")[0]["ts"]
    ]


def test_what_a_full_stream_drops_is_counted(cluster, bus):
    async def flood(session):
        (number,) = await layout.locate(session, ["flood"])
        for minute in range(60):
            reading = {"ts": START + 60 * minute, "power_w": 5, "filling": "x" * 50_000}
            await session.patiently(
                session.js.publish, "wattsplit.flood.reading", orjson.dumps(reading), 60
            )
        return (await session.js.stream_info(layout.input_stream(number))).state

    state = cluster.call(flood)
    assert state.bytes <= 1 << 20
    worker = cluster.in_thread()
    await_shares(worker)
    ask(bus, "flood")
    wait_for(lambda: "has dropped unread messages" in worker.get("/readyz")[1])
    assert len(set(bus.raw("wattsplit/flood/live"))) == state.messages
    assert worker.metric("readings_total", outcome="expired") == 60 - state.messages > 0


def test_a_lost_copy_of_a_model_is_fetched_again(cluster, model, model_path, tmp_path):
    key, warnings = Archive(tmp_path / "elsewhere").add_file(model_path), []

    async def lose(session):
        await upload(session, key, model_path.read_bytes())
        models = Models(Config(state_dir=tmp_path), warnings.append)
        await models.fetch(session, [key, "absent"])
        assert (models.is_bad(key), models.is_bad("absent")) == (False, True)
        shutil.rmtree(tmp_path / "cluster")
        with pytest.raises(InputError):
            models.load(key)
        with pytest.raises(Outdated):  # so the job's results are thrown away
            models.check()
        await models.fetch(session, [key])
        assert models.load(key).id == model.id

    cluster.call(lose)
    assert warnings == ["model absent in the object store: it is missing; assign it again"]


def test_logins_keep_meters_apart(cluster, bus):
    with pytest.raises(InputError, match="refused the login"):
        wattsplit("assign", "--remove", "--broker", f"nats://{cluster.servers[0].address}")
    with pytest.raises(InputError, match="refused the login"):
        wattsplit("assign", "--remove", "--broker", cluster.url(user="operator"))
    with pytest.raises(InputError, match="Not authorized"):
        wattsplit("reset", "--meter", "home", "--broker", f"mqtt://{cluster.servers[0].mqtt}")
    with cluster.listener(user="meters/home", topic="wattsplit/home/#") as meter:
        for topic in ("next-door/reading", "home/command", "home/live", "home/reading"):
            meter.publish(f"wattsplit/{topic}", b"mine")
        mine = wait_for(lambda: {x.subject for x in cluster.stored() if x.data == b"mine"})
        assert set(map(topic_of, mine)) == {"wattsplit/home/reading"}

        async def publish_results(_):
            publisher, kinds = Publisher(cluster.config(), print), ("live", "alert", "any")
            await publisher.send(of_results([("home", kind, b"1") for kind in kinds], 1, False))
            publisher.close()

        cluster.call(publish_results)
        for listener in (meter, bus):
            listener.wait("wattsplit/home/any")
            assert listener.raw("wattsplit/home/alert")
    assert b"mine" not in bus.raw("#")


def test_topics_that_the_cluster_cannot_route_are_refused(cluster):
    def route(meters):
        cluster.prepare(meters={name: {"sources": [source]} for name, source in meters.items()})

    with pytest.raises(InputError, match="feeds meters in two partitions"):
        route({f"flat-{n}": {"topic": "block", "power_w": f"flat{n}"} for n in range(3)})
    with pytest.raises(InputError, match="cannot carry"):
        route({"flat": {"preset": "zigbee2mqtt", "topic": "zigbee2mqtt/Main meter"}})


def test_a_setting_that_is_given_changes_the_streams(cluster):
    async def change(session):
        name, sizes = layout.input_stream(0), []
        for given in ({"backlog_mb": 2}, {}, {"backlog_mb": 1}):
            await layout.prepare(session, Config(cluster=given))
            sizes.append((await session.stream(name))["config"]["max_bytes"] >> 20)
        return sizes

    assert cluster.call(change) == [2, 2, 1]
