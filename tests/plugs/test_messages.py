"""What plugs send, and which may be lent."""

import orjson
import pytest

from serve_support import START
from wattsplit.settings.config import Config
from wattsplit.settings.sources import SourceSettings
from wattsplit.sources.plug import PlugReader
from wattsplit.sources.plugs import PlugTable
from wattsplit_models.errors import InputError


def reader_of(topic, **settings):
    return PlugReader(SourceSettings(topic=topic, **settings), Config(), "home")


def table_of(**topics):
    sources = [{"topic": topic, "appliance": name} for name, topic in topics.items()]
    return PlugTable(Config.model_validate({"meters": {"home": {"sources": sources}}}))


@pytest.mark.parametrize(
    ("named", "topic", "payload"),
    [
        ("tele/plug", "tele/plug/SENSOR", {"ENERGY": {"Total": 1, "Power": 42}}),
        ("tele/plug/SENSOR", "tele/plug/SENSOR", {"Epoch": START + 3600, "ENERGY": {"Power": 42}}),
        ("zigbee2mqtt/plug", "zigbee2mqtt/plug", {"power": 42, "state": "ON"}),
        ("plug-s", "plug-s/status/switch:0", {"id": 0, "apower": 42}),
        ("duo/status/switch:1", "duo/status/switch:1", {"id": 1, "apower": 42}),
        ("plug-s", "plug-s/events/rpc", {"params": {"switch:0": {"apower": 42}}}),
        ("shellies/plug", "shellies/plug/relay/0/power", 42),
        ("shellies/duo/relay/1", "shellies/duo/relay/1/power", 42),
        ("plug", "plug/sensor/power/state", 42),
        ("any/thing", "any/thing", 42),
        ("any/thing", "any/thing", {"power_w": 42}),
    ],
)  # fmt: skip
def test_a_plug_is_recognised_by_its_topic_alone(named, topic, payload):
    [sample] = table_of(tv=named).parse(topic, orjson.dumps(payload), START)
    assert (sample.ts, sample.values["appliance"], sample.values["power_w"]) == (START, "tv", 42)


@pytest.mark.parametrize(
    ("topic", "payload"),
    [("plugs/sensor/voltage/state", b"230"), ("plugs/one/SENSOR", b'{"ENERGY": {"Power": 42}}')],
)
def test_no_other_sensor_or_device_below_the_topic_is_taken_for_it(topic, payload):
    assert reader_of("plugs").read(topic, payload, START) is None


def test_how_long_a_report_stands():
    def holds_s(reader, *reports):
        topic = reader.source.topic
        return [reader.read(topic, b'{"power": %d}' % w, START + s).hold_s for s, w in reports]

    on_change = [(0, 0), (5000, 2000), (6000, 0), (6060, 0), (6120, 0)]
    assert holds_s(reader_of("zigbee2mqtt/p"), *on_change) == [86_400, 3720, 86_400, 86_400, 900]
    assert holds_s(reader_of("p"), (0, 5), (10, 5), (610, 5), (1210, 5)) == [180, 180, 180, 1230]
    assert holds_s(reader_of("zigbee2mqtt/p", hold_s=60), (0, 0)) == [60]


def test_a_plug_that_goes_offline_stands_no_longer():
    table = table_of(tv="tele/plug/SENSOR")
    table.parse("tele/plug/SENSOR", b'{"ENERGY": {"Total": 1, "Power": 42}}', START)
    assert table.parse("tele/plug/LWT", b"Offline", START + 1)[0].values["hold_s"] == 0


@pytest.mark.parametrize(
    ("topics", "why"),
    [
        ({"tv": "zigbee2mqtt/#"}, "stands for many devices"),
        ({"tv": "tele/plug", "fan": "tele/plug/SENSOR"}, "Tv and Fan cannot share the plug"),
        ({"tv": "duo", "fan": "duo/status/switch:0"}, "cannot share"),
        ({"tv": "a", "TV": "b"}, "an appliance has two plugs"),
        ({"tv": "wattsplit/x"}, "own topics"),
    ],
)
def test_what_is_refused(topics, why):
    with pytest.raises(InputError, match=f"meters.home: .*{why}"):
        table_of(**topics)


def test_two_channels_of_one_device_are_two_plugs():
    table = table_of(tv="duo/status/switch:0", fan="duo/status/switch:1")
    [sample] = table.parse("duo/status/switch:1", b'{"id": 1, "apower": 42}', START)
    assert sample.values["appliance"] == "fan"
