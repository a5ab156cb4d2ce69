"""What needs no server."""

import sys

import pytest

from support import wattsplit
from wattsplit import cluster
from wattsplit.cluster.subjects import Subjects, key_of, meter_of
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
    assert Subjects(takes_dots=True).of_topic(topic) == subject
    assert Subjects(takes_dots=True).topic(subject) == topic


def test_no_result_gets_a_dot_that_would_make_an_old_server_hang_up():
    subject = "wattsplit-in.3.a//b.reading"
    assert Subjects(takes_dots=True).topic(subject) == "wattsplit/a.b/reading"
    assert "." not in Subjects(takes_dots=False).topic(subject)
    with pytest.raises(InputError, match=r"needs NATS 2\.10"):
        Subjects(takes_dots=False).of_topic("a.b")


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
