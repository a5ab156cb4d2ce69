"""Brokers that take less than Mosquitto does by default, as hosted ones do."""

import pytest

from broker_support import Network, answered, broker_with, minutes
from serve_support import V5, InThread, ask, send
from support import Mosquitto, wait_for, which
from wattsplit.bus import packets
from wattsplit.bus.subscription import subscribed
from wattsplit.bus.terms import Terms
from wattsplit.outputs.observer import Observer
from wattsplit.settings.broker import BrokerSettings

pytestmark = pytest.mark.skipif(not which("mosquitto"), reason="Mosquitto is not installed")

TOPICS = tuple(f"filter/{number}" for number in range(30))


class EightFilters(Network):
    """As AWS IoT does, it closes a connection that names more in one request."""

    held, most = b"", 0

    def passed(self, data):
        found = packets.unpack(data := self.held + data, False, 0, 0)
        for packet in found.others:
            if packet[0] in (0x82, 0xA2):
                self.most = max(self.most, packet.count(b"filter/") + packet.count(b"wattsplit/"))
        if self.most > 8:
            raise ConnectionAbortedError
        self.held = data[found.size :]
        return data[: found.size]


class Ear(Observer):
    def __init__(self, topics):
        self.topics, self.heard = topics, []

    def on_message(self, topic, payload, retained):
        self.heard.append(topic)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_many_filters_are_joined_and_left_eight_at_a_time(mosquitto, bus, tmp_path, protocol):
    ear, broker = Ear(TOPICS), {"protocol": protocol}
    with EightFilters(mosquitto.port) as network:
        for observers in ([ear], []):
            with InThread(network.url, tmp_path, observers, broker=broker) as served:
                for topic in TOPICS:
                    bus.publish(topic, b"1")
                ask(bus, "home")
                assert served.outcome("ignored") == 0
    assert (tuple(ear.heard), network.most) == (TOPICS, 8)


def test_a_command_that_listens_does_the_same(mosquitto, bus):
    heard = []
    with (
        EightFilters(mosquitto.port) as network,
        subscribed(BrokerSettings(url=network.url), [*TOPICS], lambda *m: heard.append(m[0])),
    ):
        bus.publish(TOPICS[-1], b"1")
        assert wait_for(lambda: heard) == [TOPICS[-1]]


def test_a_command_gives_a_client_id(tmp_path):
    with (
        Mosquitto(tmp_path, ("allow_anonymous true", "allow_zero_length_clientid false")) as broker,
        subscribed(BrokerSettings(url=broker.url), ["topic"], print) as client,
    ):
        assert client.is_connected()


@pytest.mark.parametrize(
    ("line", "warning"),
    [("retain_available false", "retains no messages"), ("max_qos 0", "takes only QoS 0")],
)
def test_what_the_broker_does_not_offer_is_not_sent(tmp_path, caplog, line, warning):
    with (
        broker_with(tmp_path, line) as (broker, bus),
        InThread(broker.url, tmp_path / "state", **V5) as served,
    ):
        send(bus, "home", minutes(0, 21), qos=0)
        bus.wait("wattsplit/home/counters")
        bus.wait("wattsplit/home/live", 21)
        assert answered(bus) == list(range(21))
        assert served.metric("connections_total") == 1
    assert caplog.text.count(warning) == 1


def test_a_result_over_the_brokers_size_is_counted_and_stops_no_other(tmp_path, caplog):
    class Talker(Observer):
        def start(self, context):
            context.publish("wattsplit/large", bytes(5000))

    with (
        broker_with(tmp_path, "max_packet_size 4000") as (broker, bus),
        InThread(broker.url, tmp_path / "state", [Talker()], **V5) as served,
    ):
        ask(bus, "home")
        assert served.metric("results_refused_total") == served.metric("connections_total") == 1
    assert "'wattsplit/large' (it takes 4000 bytes, not 5023)" in caplog.text


def test_a_shorter_session_than_we_asked_for_is_told():
    class Offer:
        SessionExpiryInterval = 3600

    assert list(Terms.of(Offer).shortfalls(3600)) == []
    assert list(Terms.of(Offer).shortfalls(86_400)) == [
        "keeps readings for only 3600 s while the service is away"
    ]
