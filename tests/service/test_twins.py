"""A second copy of the service, and restarts that must not be taken for one."""

import pytest

from serve_support import START, InThread, ask, copy_as_killed, send
from support import Listener, wait_for
from wattsplit.bus import presence
from wattsplit_models.errors import InputError

V3 = {"broker": {"protocol": "3.1.1"}}  # the embedded broker takes a second to turn down MQTT 5


def retained_status(url):
    with Listener(url, "wattsplit/status") as late:
        return wait_for(lambda: late.raw("wattsplit/status"))[0]


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(presence, "PATIENCE_S", 100)


@pytest.mark.usefixtures("patient")
def test_a_second_service_is_refused_and_the_first_is_not_disturbed(broker, tmp_path):
    with Listener(broker.url) as bus, InThread(broker.url, tmp_path / "first", **V3) as first:
        bus.wait_online()
        ask(bus, "home")
        copy_as_killed(tmp_path / "first", tmp_path / "copy")
        for twin in ("own", "copy"):
            with pytest.raises(InputError, match="another wattsplit serves"):
                InThread(broker.url, tmp_path / twin, **V3).__enter__()
        send(bus, "home", [{"ts": START, "power_w": 100}])
        ask(bus, "home")
        assert first.metric("connections_total") == 1
        assert bus.raw("wattsplit/status") == [b"online"]
        assert len(bus.raw("wattsplit/home/live")) == 1


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize("is_copy", [False, True])
def test_of_two_that_miss_each_other_the_earlier_leaves(mosquitto, bus, tmp_path, is_copy):
    first = InThread(mosquitto.url, tmp_path / "first").__enter__()
    bus.wait_online()
    if is_copy:
        copy_as_killed(tmp_path / "first", tmp_path / "second")
    with pytest.MonkeyPatch.context() as patch:
        is_over = presence.Look.is_over
        patch.setattr(
            presence.Look,
            "is_over",
            lambda look: (
                is_over(look) if look._presence is first.service.link._presence else blind(look)
            ),
        )
        with InThread(mosquitto.url, tmp_path / "second"):
            first.thread.join()
            assert "another wattsplit serves" in str(first.error)
            send(bus, "home", [{"ts": START, "power_w": 100}])
            ask(bus, "home")
            assert len(bus.raw("wattsplit/home/live")) == 1
            wait_for(lambda: retained_status(mosquitto.url) == b"online")
    wait_for(lambda: retained_status(mosquitto.url) == b"offline")


def blind(look):
    look.counters = {}
    return True


def test_a_power_cut_is_no_twin_and_its_late_will_is_put_right(broker, tmp_path, monkeypatch):
    """The broker has yet to notice that the last run is gone."""
    monkeypatch.setattr(presence, "PATIENCE_S", 0.3)
    with Listener(broker.url) as bus:
        bus.publish("wattsplit/status", "online", retain=True)
        bus.publish("wattsplit/service", {"serves": "9" * 28}, retain=True)
        with InThread(broker.url, tmp_path, **V3):
            ask(bus, "home")
            for junk in ("[]", '{"serves": 7}', "\xff"):
                bus.publish("wattsplit/service", junk)
            bus.publish("wattsplit/status", "offline", retain=True)
            wait_for(lambda: bus.raw("wattsplit/status")[-2:] == [b"offline", b"online"])
