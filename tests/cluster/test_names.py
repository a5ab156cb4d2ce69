"""What needs no server."""

import re
import socket
import sys
import threading

import pytest

from support import wattsplit
from wattsplit import cluster
from wattsplit.cluster.subjects import KEPT, key_of, meter_of, subject_of, topic_of
from wattsplit.cluster.unused import refuse_unused
from wattsplit.settings.cluster import mqtt_listeners
from wattsplit.settings.config import Config
from wattsplit_models.errors import InputError


@pytest.mark.parametrize(
    ("topic", "subject"),
    [
        ("foo/bar", "foo.bar"),
        ("/foo/bar", "/.foo.bar"),
        ("foo/bar/", "foo.bar./"),
        ("foo//bar", "foo./.bar"),
        ("a/em:0", "a.em:0"),
        ("a/v1.2/b", "a.v1//2.b"),
    ],
)
def test_topics_convert_as_in_the_nats_manual(topic, subject):
    assert subject_of(topic) == subject
    assert topic_of(subject) == topic_of(KEPT + subject) == topic


def test_a_key_keeps_ids_apart():
    ids = ["a.b", "a:b", "a..b.", "a-b", "a_b"]
    assert [meter_of(key_of(meter)) for meter in ids] == ids
    assert not set("".join(map(key_of, ids))) & set(".:")


def test_listeners_default_to_the_servers_hosts_with_the_same_login():
    config = Config(broker="tls://me:secret@one", cluster={"servers": ["tls://[::1]:5000"]})
    listeners = mqtt_listeners(config.broker, config.cluster)
    assert [each.url for each in listeners] == ["mqtts://one:8883", "mqtts://[::1]:8883"]
    assert {each.username for each in listeners} == {"me"}


def test_without_nats_py_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "nats", None)
    with pytest.raises(InputError, match=r"wattsplit\[nats\]"):
        cluster.run(Config(), None, None)


def test_each_command_says_which_url_it_needs():
    with pytest.raises(InputError, match="speaks MQTT"):
        wattsplit("reset", "--meter", "home", "--broker", "nats://127.0.0.1:1")
    with pytest.raises(InputError, match="nats://host:port"):
        wattsplit("assign", "--remove", "--broker", "mqtt://127.0.0.1:1")


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"learning": {"enabled": True}}, "learning.enabled"),
        ({"learning": {"volts": 230}}, "learning.volts"),
        ({"history": {"max_meters": 30}}, "history.max_meters"),
        ({"metrics": {"max_meters": 5}}, "metrics.max_meters"),
        ({"homeassistant": {"meters": ["home"]}}, "homeassistant.meters"),
        ({"broker": {"client_id": "me"}}, "broker.client_id"),
        ({"results": {"retain_counters": True}}, "results.retain_counters"),
        ({"tariff": {"price": 1, "periods": [{"price": 2}]}}, "for tariff.periods (they"),
        ({"fsync": False}, "fsync"),
        ({"workers": 2}, "workers (run"),
        ({"models_dir": "models"}, "wattsplit assign"),
        ({"meters": {"a.b": {"kinds": ["kettle"]}}}, "meters.a.b.kinds"),
        ({"meters": {"home": {"learn": True}}}, "meters.home.learn"),
    ],
)
def test_a_setting_that_does_nothing_in_a_cluster_is_refused_by_name(settings, name):
    with pytest.raises(InputError, match=re.escape(name)):
        refuse_unused(Config(**settings))


def test_only_those_settings_are_named():
    home = {"model": "m", "timezone": "Europe/Oslo", "learn": False, "sources": {"topic": "a"}}
    off = {"enabled": False}
    config = Config(
        broker="nats://me:secret@one",
        cluster={"servers": ["nats://two"]},
        meters={"home": home},
        limits={"stall_s": 9},
        history=off,
        learning=off,
        workers=1,
        alerts=False,
        fsync=True,
    )
    with pytest.raises(InputError, match=r"no use for fsync \([^,]*$"):
        refuse_unused(config)


def test_an_old_server_is_refused():
    pytest.importorskip("nats")

    def greet():
        with listening.accept()[0] as peer, peer.makefile("rb") as lines:
            peer.sendall(b'INFO {"version": "2.12.6", "max_payload": 1024}\r\n')
            for line in lines:
                if line.startswith(b"PING"):
                    peer.sendall(b"PONG\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=greet, daemon=True).start()
        url = f"nats://127.0.0.1:{listening.getsockname()[1]}"
        with pytest.raises(InputError, match=r"is NATS 2\.12, .* to 2\.14 or later"):
            wattsplit("assign", "--remove", "--broker", url)


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_a_workers_folder_is_not_taken_for_its_state(command, tmp_path):
    (settings := tmp_path / "worker.yaml").write_text("broker: nats://127.0.0.1:1")
    with pytest.raises(InputError, match="keeps its state in NATS"):
        wattsplit(command, tmp_path / "backup", "--config", settings, "--state-dir", tmp_path)
