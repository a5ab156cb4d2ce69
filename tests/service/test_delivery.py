"""The ways in which paho and Mosquitto lose or repeat messages, and the service's answers."""

import gc
import os
import resource
import socket
import time
from contextlib import ExitStack

import pytest

from broker_support import Network, answered, broker_with, minutes
from serve_support import START, V5, InThread, ask, get, send
from support import Listener, Mosquitto, wait_for, which
from wattsplit.bus import queues
from wattsplit.bus.dialer import RETRY_S
from wattsplit.bus.receipts import Receipts
from wattsplit.bus.topics import without_overlaps
from wattsplit.node import admission
from wattsplit.outputs.observer import Observer
from wattsplit.store import checkpoints

pytestmark = pytest.mark.skipif(not which("mosquitto"), reason="Mosquitto is not installed")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_backlog_longer_than_the_window_waits_in_the_session(mosquitto, bus, tmp_path, protocol):
    service = InThread(mosquitto.url, tmp_path, broker={"protocol": protocol})
    with service:
        pass
    for _ in range(1100):  # refused messages need acknowledging too
        bus.client.publish("wattsplit/home/reading", b"junk", 1)
    send(bus, "home", minutes(0, 1100))
    send(bus, "home", minutes(1100, 1102), qos=2)
    with service:
        ask(bus, "home")
        assert service.outcome("malformed") == 1100
        assert service.metric("connections_total") == 1
    assert answered(bus) == list(range(1102))


@pytest.mark.parametrize(
    ("line", "qos", "kept", "gaps"),
    [
        ("max_queued_messages 10", 1, 10, 1),
        ("max_queued_messages 1000", 0, 0, 1),
        ("upgrade_outgoing_qos true", 0, 30, 0),
    ],
)
def test_what_the_broker_drops_shows_as_a_gap(tmp_path, line, qos, kept, gaps):
    with broker_with(tmp_path, line) as (broker, bus):
        service = InThread(broker.url, tmp_path / "state")
        with service:
            send(bus, "home", minutes(0, 1))
            ask(bus, "home")
        for row in minutes(1, 31):
            send(bus, "home", [row], qos)
        bus.publish("after/all", b"")
        with service:
            wait_for(lambda: service.outcome("accepted") == kept)
            send(bus, "home", minutes(31, 32))
            ask(bus, "home")
            assert service.outcome("accepted") == kept + 1
            assert service.metric("gaps_total") == gaps


def test_a_lost_session_is_counted_and_reconnecting_is_quick(tmp_path):
    with broker_with(tmp_path) as (broker, bus), InThread(broker.url, tmp_path / "s") as served:
        broker.stop()
        (tmp_path / "mosquitto.db").unlink()
        wait_for(lambda: served.metric("connected") == 0)
        broker.start()
        wait_for(lambda: served.metric("sessions_lost_total") == 1)
        assert served.service.link._dialer._retry_s <= RETRY_S[1] <= 5
        with Listener(broker.url) as later:
            later.wait_online()
            assert ask(later, "home")["answered_until"] is None
        assert bus.raw("wattsplit/home/live") == []


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_retained_messages_are_not_taken_for_fresh_ones(mosquitto, bus, tmp_path, protocol):
    bus.publish("wattsplit/home/reading", {"power_w": 9000}, retain=True)
    bus.publish("wattsplit/home/command", {"command": "reset", "id": "old"}, retain=True)
    with InThread(mosquitto.url, tmp_path, broker={"protocol": protocol}):
        bus.publish("wattsplit/home/reading", minutes(0, 1)[0], retain=True)  # fresh, as it is sent
        ask(bus, "home")
    assert answered(bus) == [0]
    assert len(bus.raw("wattsplit/home/reply")) == 1


def test_overlapping_and_former_subscriptions_bring_no_copies(mosquitto, bus, tmp_path):
    class Ear(Observer):
        def __init__(self, *topics):
            self.topics, self.heard = topics, []

        def on_message(self, topic, payload, retained):
            self.heard.append(topic)

    ear = Ear("plug/#")
    with InThread(mosquitto.url, tmp_path, [ear, Ear("plug/+/power", "plug/a/power")]):
        bus.publish("plug/a/power", b"1")
        ask(bus, "home")
    assert ear.heard == ["plug/a/power"]
    with InThread(mosquitto.url, tmp_path) as served:
        bus.publish("plug/a/power", b"1")
        ask(bus, "home")
        assert served.outcome("ignored") == 0
    assert without_overlaps(["a/+", "a/#", "a", "b/+", "b", "b/c/d"]) == [
        "a/#",
        "b/+",
        "b",
        "b/c/d",
    ]


def test_lost_acknowledgements_repeat_no_input_and_lose_no_result(mosquitto, bus, tmp_path):
    """The untimed reading and the reset could not be recognised by a timestamp."""
    with Network(mosquitto.port) as wire, InThread(wire.url, tmp_path) as served:
        ask(bus, "home")
        served.await_confirmed()
        wire.state = "deaf"
        send(bus, "home", minutes(0, 3))
        bus.publish("wattsplit/home/command", {"command": "reset"})
        send(bus, "home", [{"power_w": 60_000}])
        wait_for(lambda: served.outcome("accepted") == 4)
        wire.state = "cut"
        ask(bus, "home", "settle")
        assert served.outcome("redelivered") >= 5
        assert served.outcome("accepted") == 4
    assert [window["load_w"] for window in bus.payloads("wattsplit/home/window")] == [
        [100, 101, 102],
        [60_000],
    ]


def test_a_queue_that_a_killed_broker_sends_again_changes_nothing(mosquitto, tmp_path):
    service = InThread(mosquitto.url, tmp_path, http={"port": 0})
    with service:
        pass
    with Listener(mosquitto.url) as bus:
        bus.publish("wattsplit/home/command", {"command": "reset"})
        send(bus, "home", minutes(0, 600))
    mosquitto.save()
    with service:
        with Listener(mosquitto.url) as bus:
            send(bus, "home", minutes(600, 610))
            ask(bus, "home")
        service.await_confirmed()
        mosquitto.kill()
        mosquitto.start()
        with Listener(mosquitto.url) as bus:
            send(bus, "home", minutes(610, 620))
            ask(bus, "home", "settle")
            assert answered(bus) == list(range(610, 620))
            last = bus.payloads("wattsplit/home/window")[-1]
        assert service.outcome("redelivered") == 601
        page = get(f"{service.running.http_url}/api/meters/home/minutes.csv")[1]
    assert last["import_kwh"] == pytest.approx(sum(range(100, 720)) / 60_000)
    assert len(page.splitlines()) == 1 + 620


def test_a_fast_meters_readings_share_a_sync_and_no_acknowledgement_comes_before_it(
    mosquitto, bus, tmp_path, monkeypatch
):
    monkeypatch.setattr(admission, "SYNC_AFTER_S", 1e9)
    monkeypatch.setattr(checkpoints, "STORE_EVERY_S", 0)
    with InThread(mosquitto.url, tmp_path, period_s=1) as served:
        ask(bus, "home")
        journal, link, acked = served.service.journal, served.service.link, []
        wait_for(lambda: journal.first_needed > journal.last)  # storing that is a sync too
        ack = link.ack

        def spy(deliveries):
            acked.append((len(deliveries), journal.is_synced))
            ack(deliveries)

        link.ack = spy
        for second in range(40):
            send(bus, "home", [{"ts": START + second, "power_w": 100}])
            wait_for(lambda second=second: served.outcome("accepted") > second, every_s=0.001)
        assert [each for each in acked if each[0]] == [(16, True), (16, True)]
        monkeypatch.setattr(admission, "SYNC_AFTER_S", 0)
        wait_for(lambda: (8, True) in acked)


def test_a_steady_untimed_meter_is_no_repeat_when_packet_ids_come_round():
    def delivery(mid, connection, payload=b"100"):
        return queues.Delivery("meter/power", payload, 0.0, False, False, mid, connection)

    receipts = Receipts([], 100)
    for each in (delivery(1, 1), delivery(2, 1), delivery(3, 1, b"7"), delivery(4, 1, b"8")):
        assert not receipts.is_repeat(each, True)
        receipts.add(each)
    assert not receipts.is_repeat(delivery(1, 2), True)
    assert not receipts.is_repeat(delivery(3, 2, b"7"), False)
    assert receipts.is_repeat(delivery(3, 2, b"7"), True)
    receipts.add(delivery(9, 2))
    assert not receipts.is_repeat(delivery(4, 2, b"8"), True)


def test_an_unnoticed_cut_is_no_silence_and_makes_nothing_late(mosquitto, bus, tmp_path):
    rows = [{"ts": START + 59.5 + 10 * i, "power_w": 100} for i in range(20)]
    settings = {"period_s": 10, "silence_s": 2.5}
    with Network(mosquitto.port) as wire, InThread(wire.url, tmp_path, **settings) as served:
        send(bus, "home", rows[:1])
        ask(bus, "home")
        wire.state = "frozen"
        send(bus, "home", rows[1:])
        wait_for(lambda: served.service.link.clock.quiet_s > 3)
        assert served.metric("meters", state="active") == 1
        wire.state = "up"
        ask(bus, "home", "settle")
        assert served.outcome("accepted") == 20
    assert len(bus.raw("wattsplit/home/window")) == 1


def test_a_backlog_without_timestamps_is_not_spread_over_invented_minutes(mosquitto, bus, tmp_path):
    service = InThread(mosquitto.url, tmp_path)
    with service:
        pass
    send(bus, "home", [{"power_w": 100}] * 10)
    with service:
        ask(bus, "home")
        assert service.outcome("too_soon") >= 8  # the burst may straddle a minute
    assert all(live["ts"] > time.time() - 300 for live in bus.payloads("wattsplit/home/live"))


def test_more_results_than_packet_ids_outlast_a_broker_restart(tmp_path):
    def publish():
        for _ in range(66_000):
            served.service.context.publish("nobody/listens", b"")
        served.service.context.publish("wattsplit/last", b"1", retain=True)

    with Mosquitto(tmp_path, ("allow_anonymous true", "max_inflight_messages 1000")) as broker:
        with InThread(broker.url, tmp_path / "state") as served:
            broker.stop()
            wait_for(lambda: served.metric("connected") == 0)
            served.call(publish)
            broker.start()
            wait_for(lambda: served.service.link.outbox.confirmed > 66_001)
            assert served.metric("connections_total") == 2
        with Listener(broker.url) as late:
            assert late.wait("wattsplit/last") == [1]


def test_the_brokers_window_is_kept_and_packets_are_not_delayed(tmp_path):
    with (
        broker_with(tmp_path, "max_inflight_messages 2") as (broker, bus),
        InThread(broker.url, tmp_path / "state", **V5) as served,
    ):
        send(bus, "home", minutes(0, 50))
        ask(bus, "home")
        connection = served.service.link._connection
        assert connection.window_out == 2
        assert connection.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        assert answered(bus) == list(range(50))


def test_a_result_that_the_acl_refuses_is_counted_and_stops_no_other(tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite wattsplit/#\ntopic deny wattsplit/banned/live\n")
    with (
        broker_with(tmp_path, f"acl_file {acl}") as (broker, bus),
        InThread(broker.url, tmp_path / "state", **V5) as served,
    ):
        for meter in ("banned", "home"):
            send(bus, meter, minutes(0, 1))
        bus.wait("wattsplit/home/live")
        wait_for(lambda: served.metric("results_refused_total") == 1)


def test_a_full_inbox_leaves_qos_1_with_the_broker(mosquitto, bus, tmp_path, monkeypatch):
    monkeypatch.setattr(queues, "MAX_INBOX_BYTES", 4000)
    with InThread(mosquitto.url, tmp_path) as served:
        served.call(lambda: send(bus, "home", minutes(0, 25)))  # so that they come at once
        ask(bus, "home")
        assert served.metric("connections_total") > 1
    assert answered(bus) == list(range(25))


def test_a_socket_numbered_over_1023_works(mosquitto, bus, tmp_path):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 1200:
        pytest.skip("too few files may be open")
    gc.collect()  # or an earlier test's file may free a low number meanwhile
    with ExitStack() as stack:
        for _ in range(1030):
            stack.callback(os.close, os.open(tmp_path, os.O_RDONLY))
        with InThread(mosquitto.url, tmp_path) as served:
            assert served.service.link._connection.socket.fileno() > 1023
            assert ask(bus, "home")["command"] == "status"
