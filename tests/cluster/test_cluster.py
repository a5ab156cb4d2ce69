"""What a worker does on a sound cluster. The tests share three servers, and take turns."""

import shutil
import time

import orjson
import pytest

from cluster_support import PARTITIONS, await_shares
from serve_support import START, ask, readings, results_of, send, unbroken
from support import wait_for, wattsplit
from wattsplit.core.jobs import TICK, Saved, make_input
from wattsplit.settings.config import Config
from wattsplit.store.models import Archive
from wattsplit_models.errors import InputError

pytest.importorskip("nats")

from wattsplit.cluster import layout
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.models import Models, upload
from wattsplit.cluster.session import Outdated
from wattsplit.cluster.states import StateBucket

pytestmark = pytest.mark.cluster

SOURCES = [
    {"preset": "shelly", "topic": "shellypro"},
    {"topic": "roof/inverter", "pv_w": "watts"},
]


@pytest.fixture(scope="module")
def cluster(start_cluster):
    with start_cluster("home") as running:
        config = Config(cluster={"lease_s": 2, "backlog_mb": 1})
        running.call(lambda session: layout.prepare(session, config))
        yield running


@pytest.fixture
def bus(cluster):
    with cluster.listener() as listener:
        yield listener
        for worker in cluster.workers:
            if worker.process.poll() is None:
                worker.stop()


def serving(cluster, **settings):
    worker = cluster.worker(**settings).ready()
    await_shares(worker)
    return worker


def test_commands_devices_and_models(cluster, bus, home_csv, model, model_path, tmp_path):
    worker = serving(cluster, meters={"solar": {"sources": SOURCES}})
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

    # Both devices reach the partition that has the meter's commands.
    async def devices(session):
        await session.client.publish("roof.inverter", b'{"watts": 900}')
        await session.client.publish("shellypro.status.em:0", b'{"total_act_power": -200}')
        # nats-py cannot publish a subject that is not UTF-8, but an MQTT client can.
        await session.client._send_command(b"PUB shellypro.\xff 1\r\n1\r\n")
        for _ in range(2):
            await session.client.flush()

    cluster.call(devices)
    wait_for(lambda: worker.metric("readings_total", outcome="ignored") == 1)
    ask(bus, "solar", "settle")
    assert bus.payloads("wattsplit/solar/live")[-1]["load_w"] == pytest.approx(700)

    worker.stop()
    wait_for(lambda: bus.raw("wattsplit/status")[-1] == b"offline")


def test_a_new_owner_keeps_arrival_times_and_notices_silence(cluster, bus, home, model_path, model):
    rows, saved = readings(home, 25), readings(home, 5, skip=400)
    first = serving(cluster, model=str(model_path))
    send(bus, "saved", saved)
    ask(bus, "saved")
    first.stop()

    # No worker is there. This is too far ahead when the stream takes it, and soon no longer.
    sent_s = time.time()
    bus.publish("wattsplit/early/reading", {"ts": sent_s + 303, "power_w": 100})
    bus.publish("wattsplit/timeless/reading", {"power_w": 100})
    send(bus, "journalled", rows)
    time.sleep(max(sent_s + 2 - time.time(), 0))
    second = serving(cluster, model=str(model_path))
    wait_for(lambda: second.metric("readings_total", outcome="future") == 1)
    bus.wait("wattsplit/timeless/live")
    ask(bus, "journalled")
    assert second.metric("meters", state="active") >= 2
    second.kill()

    # Nothing more is sent: their open windows are settled by silence alone.
    serving(cluster, model=str(model_path), silence_s=1)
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
            await session.js.publish("wattsplit.flood.reading", orjson.dumps(reading))
        return (await session.js.stream_info(layout.input_stream(number))).state

    state = cluster.call(flood)
    assert state.bytes <= 1 << 20
    worker = serving(cluster)
    ask(bus, "flood")
    assert len(set(bus.raw("wattsplit/flood/live"))) == state.messages
    assert worker.metric("readings_total", outcome="expired") == 60 - state.messages > 0


def test_an_overtaken_worker_can_neither_append_nor_put_back_an_old_state(cluster):
    async def race(session):
        old, new = JournalStream(session, 0, "old"), JournalStream(session, 0, "new")
        old_states, new_states = StateBucket(session, 0), StateBucket(session, 0)
        for journal, states in ((old, old_states), (new, new_states)):
            await journal.open()
            await states.open()
            async for _ in journal.replay():
                pass
        await new.append([], new.position)
        with pytest.raises(Outdated):
            await old.append([make_input(TICK, "raced", START)], old.position)

        await new_states.store([Saved("raced", 20, "", b"later")])
        await old_states.store([Saved("raced", 10, "", b"earlier")])
        assert (await new_states.load(["raced"]))[0].state == b"later"
        await old_states.store([Saved("raced", 30, "", b"latest")])
        await new_states.store([Saved("raced", 40, "", b"last")])
        assert (await old_states.load(["raced"]))[0].state == b"last"

    cluster.call(race)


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


def test_an_mqtt_acknowledgement_does_not_say_that_the_stream_has_the_reading(cluster, bus):
    async def stored(session, subjects=None):
        (number,) = await layout.locate(session, ["unheard"])
        info = await session.js.stream_info(layout.input_stream(number))
        former, info.config.subjects = info.config.subjects, subjects or info.config.subjects
        await session.js.update_stream(info.config)
        return info.state.last_seq, former

    # As while it has no leader, the stream is not listening.
    before, subjects = cluster.call(lambda session: stored(session, ["elsewhere"]))
    sent = bus.client.publish("wattsplit/unheard/reading", b'{"power_w": 1}', qos=1)
    sent.wait_for_publish(60)
    assert sent.is_published()
    assert cluster.call(lambda session: stored(session, subjects))[0] == before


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
        assert wait_for(lambda: [topic for topic, data in cluster.stored() if data == b"mine"]) == [
            "wattsplit/home/reading"
        ]
        serving(cluster)
        meter.publish("wattsplit/home/reading", {"power_w": 80})
        assert meter.wait("wattsplit/home/live")[0]["load_w"] == 80
    assert b"mine" not in bus.raw("#")


def test_topics_that_the_cluster_cannot_route_are_refused(cluster):
    def route(meters):
        config = Config(meters={name: {"sources": [source]} for name, source in meters.items()})
        cluster.call(lambda session: layout.route_sources(session, config, PARTITIONS))

    with pytest.raises(InputError, match="feeds meters in two partitions"):
        route({f"flat-{n}": {"topic": "block", "power_w": f"flat{n}"} for n in range(3)})
    with pytest.raises(InputError, match="cannot carry"):
        route({"flat": {"preset": "zigbee2mqtt", "topic": "zigbee2mqtt/Main meter"}})
