"""Our PUBLISH and PUBACK against paho's, and the socket that the two share."""

import socket
from contextlib import closing, suppress

import paho.mqtt.client as mqtt
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from support import wait_for
from wattsplit.bus import packets
from wattsplit.bus.connection import Connection
from wattsplit.bus.queues import Delivery, Outbox
from wattsplit.bus.wire import WiredClient
from wattsplit.settings.broker import BrokerSettings

ACCEPTED = {False: b"\x20\x02\0\0", True: b"\x20\x03\0\0\0"}
TOPICS = st.text(st.characters(codec="utf-8", exclude_characters="+#\0"), min_size=1, max_size=200)
# Around each size at which a length takes one more byte.
PAYLOADS = st.binary(max_size=140) | st.integers(16_300, 16_400).map(bytes)
PUBLICATIONS = st.tuples(TOPICS, PAYLOADS, st.integers(0, 1), st.booleans())
MIDS = st.integers(1, 65_535)
checked = settings(deadline=None, derandomize=True, database=None, max_examples=150)


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture(scope="module", params=[False, True], ids=["3.1.1", "5"])
def paho(request):
    """A client whose bytes stay in its wire."""
    protocol = mqtt.MQTTv5 if request.param else mqtt.MQTTv311
    client = WiredClient(mqtt.CallbackAPIVersion.VERSION2, protocol=protocol, manual_ack=True)
    client.is_v5, client.max_inflight_messages = request.param, 0
    with socket.create_server(("127.0.0.1", 0)) as server:
        client.connect(*server.getsockname())
        hear(client, ACCEPTED[request.param])
        with closing(client.wire.socket):
            yield client


def hear(paho, data):
    paho.wire.for_paho += data
    assert paho.loop_read() == mqtt.MQTT_ERR_SUCCESS


def published(paho, publication, mid, properties=None):
    paho.wire.unsent.clear()
    paho.mids = iter([mid])
    info = paho.publish(*publication, properties)
    if publication[2]:
        hear(paho, packets.pack_acks([mid]))
    assert info.is_published()
    return bytes(paho.wire.unsent)


@checked
@given(PUBLICATIONS, MIDS)
@example(("t", bytes(1 << 21), 1, False), 256)
def test_we_write_the_bytes_that_paho_does(paho, publication, mid):
    assert packets.pack(publication, mid, paho.is_v5) == published(paho, publication, mid)
    paho.wire.unsent.clear()
    paho.ack(mid, 1)
    assert packets.pack_acks([mid]) == paho.wire.unsent


@checked
@given(st.lists(st.tuples(PUBLICATIONS, MIDS, st.booleans(), st.integers(0, 200))), st.data())
def test_we_read_what_paho_does_wherever_the_stream_is_cut(paho, messages, data):
    stream, heard = b"", []
    paho.on_message = lambda _client, _data, m: heard.append(
        Delivery(m.topic, m.payload, 5.0, m.retain, m.dup, m.mid, 7)
    )
    for publication, mid, is_repeat, padding in messages:
        properties = Properties(PacketTypes.PUBLISH) if paho.is_v5 else None
        if properties and padding:
            properties.UserProperty = "key", "x" * padding
        packet = bytearray(published(paho, publication, mid, properties))
        packet[0] |= 8 * is_repeat * publication[2]
        hear(paho, packet)
        stream += packet + packets.pack_acks([mid]) + b"\xd0\0"
    cut = data.draw(st.integers(0, len(stream)))
    first = packets.unpack(stream[:cut], paho.is_v5, 5.0, 7)
    second = packets.unpack(stream[first.size :], paho.is_v5, 5.0, 7)
    assert len(heard) == len(messages)
    assert first.deliveries + second.deliveries == heard
    assert first.confirmed + second.confirmed == [mid for _, mid, _, _ in messages]
    assert first.others + second.others == [b"\xd0\0"] * len(messages)
    assert first.size + first.next_size <= len(stream) == first.size + second.size


@checked
@given(st.sampled_from([b"", b"\x30", b"\x32", b"\x40"]), st.binary(max_size=12), st.booleans())
def test_no_bytes_raise_another_error_or_are_read_past_their_end(first, rest, is_v5):
    with suppress(ValueError):
        assert packets.unpack(first + rest, is_v5, 0, 0).size <= len(first + rest)


def test_a_reason_confirms_unless_it_is_a_failure():
    found = packets.unpack(b"\x40\x03\0\1\x10\x40\x04\0\2\x87\0\x40\x04\0\3\0\0", True, 0, 0)
    assert (found.confirmed, found.refused) == ([1, 3], [(2, 0x87)])


def test_a_huge_payload_is_cut_and_a_bad_topic_stays_text():
    huge = packets.pack(("t", bytes(3 << 20), 0, False), 0, False)
    first, second = packets.unpack(huge + b"\x30\x04\0\1\xff7", False, 0, 0).deliveries
    assert len(first.payload) == packets.KEPT_BYTES
    assert second[:2] == ("\N{REPLACEMENT CHARACTER}", b"7")


def connect(server, outbox):
    url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
    connection = Connection(BrokerSettings(url=url), "id", True, outbox)
    broker = server.accept()[0]
    connection.write()
    assert broker.recv(1000).startswith(b"\x10")
    broker.sendall(ACCEPTED[True])
    wait_for(connection.read)
    return connection, broker


@pytest.mark.parametrize(
    "packet",
    [b"\x32\x03\0\5t", b"\x30\xff\xff\xff\xff\1", b"\x40\x03\0\1\xff", b"\x40\0", b"\0\0"],
)
def test_a_malformed_packet_ends_the_connection(server, packet):
    connection, broker = connect(server, Outbox())
    with closing(connection), broker:
        broker.sendall(packet)
        wait_for(lambda: connection.read() or connection.loss)
        assert connection.loss


def test_what_the_socket_has_no_room_for_is_neither_lost_nor_confirmed(server):
    outbox, publications = Outbox(), [("t", bytes([i]) * 200_000, 0, False) for i in range(100)]
    connection, broker = connect(server, outbox)
    with closing(connection), broker:
        outbox.add(*publications)
        connection.send(100)
        connection.write()
        assert outbox.confirmed == 0
        expected, got = b"".join(packets.pack(p, 0, True) for p in publications), bytearray()
        while len(got) < len(expected):
            got += broker.recv(1 << 20)
            connection.write()
        assert got == expected
        assert outbox.confirmed == 100


def test_a_packet_id_is_shared_with_paho_and_never_used_twice(server):
    outbox = Outbox()
    connection, broker = connect(server, outbox)
    with closing(connection), broker:
        connection.probe()
        outbox.add(*[("t", b"", 1, False)] * 65_536)
        connection.send(65_535)
        assert next(iter(outbox.flying)) == 2
        outbox.confirm(range(3, 65_536))
        connection.send(65_535)
        assert (len(outbox.waiting), outbox.confirmed) == (1, 0)
        assert connection.loss == "the broker left a result unconfirmed"


def test_a_skipped_result_is_stuck_though_later_ones_are_confirmed(monkeypatch):
    outbox = Outbox()
    outbox.add(*[("t", b"", 1, False)] * 3)
    outbox.take_off([1, 2, 3])
    monkeypatch.setattr(outbox, "_moved_s", outbox._moved_s - 1e6)
    outbox.confirm([2])
    assert outbox.stuck_s >= 1e6
    outbox.confirm([1])
    assert (outbox.confirmed, outbox.stuck_s < 1e6) == (2, True)
