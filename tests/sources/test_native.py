"""Our own reading, the stated limits, and fuzzing of every parser."""

import json
import math

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wattsplit.settings.sources import REGISTERS, InputSettings, presets
from wattsplit.sources.limits import REASONS, Rejected
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample
from wattsplit_models.minutes import FIELDS

NOW = 1_792_890_000.0  # 2026-10-25 01:00 UTC, when Berlin's clocks go back
ROUTER = Router({"berlin": InputSettings(timezone="Europe/Berlin")})


def read(payload, meter="a", arrival_s=NOW, retained=False):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    (sample,) = ROUTER.parse(f"wattsplit/{meter}/reading", data, arrival_s, retained)
    return sample


@pytest.mark.parametrize(
    ("meter", "ts", "expected"),
    [
        ("a", None, NOW),
        ("a", 1000, 1000),
        ("a", "1000.5", 1000.5),
        ("a", "2026-10-25T01:00:00", NOW),
        ("a", "2026-10-25 01:00:00.000000000z", NOW),
        ("berlin", "2026-10-25T00:00:00-01:00", NOW),
        ("berlin", "2026-10-25T04:00:00", NOW + 7200),
    ],
)
def test_times(meter, ts, expected):
    assert read({"ts": ts, "power_w": 1}, meter).ts == expected


@pytest.mark.parametrize("true_s", [NOW - 1800, NOW + 1800])
def test_the_repeated_hour_is_resolved_by_arrival(true_s):
    assert read({"ts": "2026-10-25T02:30:00", "power_w": 1}, "berlin", true_s + 2).ts == true_s


def test_what_is_missing_is_left_out():
    payload = {"power_w": "12.5", "current_a": math.nan, "pv_w": None, "note": {"a": [1]}}
    assert read(payload).values == {"power_w": 12.5}


def nested(depth):
    return b'{"power_w":1,"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "malformed"),
        (b"\xff\xfe{", "malformed"),
        (b"[1]", "malformed"),
        ({"power_w": True}, "malformed"),
        ({"power_w": [1]}, "malformed"),
        ({"power_w": 10**400}, "malformed"),
        ({"power_w": None}, "no_power"),
        ({"power_w": math.inf}, "no_power"),
        ({"pv_w": 5}, "no_power"),
        ({"power_w": -1_000_001}, "implausible"),
        ({"power_w": 1, "pv_w": 1e9}, "implausible"),
        ({"power_w": 1, "ts": "yesterday"}, "bad_time"),
        ({"power_w": 1, "ts": NOW * 1000}, "bad_time"),
        ({"power_w": 1, "ts": math.nan}, "bad_time"),
        ({"power_w": 1, "x": "x" * 65_536}, "too_large"),
        (nested(17), "too_deep"),
        (nested(20_000), "too_deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(payload, reason):
    with pytest.raises(Rejected) as refusal:
        read(payload)
    assert refusal.value.reason == reason


def test_what_is_just_within_the_limits():
    assert read(nested(16)).values == {"power_w": 1}
    assert read({"power_w": 1e6}, "A-b_1.c:" + "x" * 56).values == {"power_w": 1e6}


@pytest.mark.parametrize("meter", ["", "..", "a b", "a\n", "x" * 65, "<b>", "a/b"])
def test_bad_ids(meter):
    with pytest.raises(Rejected, match="meter id"):
        read({"power_w": 1}, meter)


def test_a_retained_reading_is_refused():
    with pytest.raises(Rejected, match="retained"):
        read({"power_w": 1, "ts": NOW}, retained=True)


@given(st.fixed_dictionaries({"power_w": st.floats(-1e6, 1e6)}), st.floats(0, 4e9))
def test_a_good_reading_comes_through_exactly(values, ts):
    assert read(values | {"ts": ts}) == Sample("a", ts, values, NOW)


TOPICS = {
    "tasmota": "t/SENSOR",
    "shelly": "s/events/rpc",
    "shelly-gen1": "g/emeter/0/power",
    "zigbee2mqtt": "z/m",
    "ha-statestream": "h/sensor/power/state",
    "esphome": "e/json",
    "dsmr-reader": "d/json",
    "emonhub": "o/rx/1/values",
    "glow": "w/x",
    "amsreader": "a",
    "victron": "N/1/system/0/Ac/Grid/L2/Power",
    "evcc": "v/site/grid/power",
    "opendtu": "p/ac/power",
    "iotawatt": "i",
}
KEYS = st.sampled_from(
    [*FIELDS, "ts", "t", "Time", "ENERGY", "Power", "Total_in", "params", "em:0", "a_act_power",
     "total_act_power", "power", "power_a", "energy_flow_a", "current", "data", "P", "PO", "I1",
     "electricity_currently_returned", "electricitymeter", "value", "units", "last_seen", ""]
)  # fmt: skip
LEAVES = st.one_of(
    st.none(), st.booleans(), st.floats(), st.integers(), st.integers(-99, 99), st.text(max_size=5),
    st.datetimes().map(str),
)  # fmt: skip
DOCUMENTS = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
)
PAYLOADS = st.one_of(
    st.dictionaries(KEYS, LEAVES | DOCUMENTS, max_size=6).map(lambda d: json.dumps(d).encode()),
    DOCUMENTS.map(lambda document: json.dumps(document).encode()),
    st.binary(max_size=30),
)
EVERY_PRESET = Router(
    {
        name: InputSettings(
            timezone="Asia/Tokyo", sources=[{"preset": name, "topic": TOPICS[name]}]
        )
        for name in presets()
    }
)


@settings(max_examples=250)
@given(st.lists(st.tuples(PAYLOADS, st.booleans()), min_size=1, max_size=3))
def test_any_payload_gives_plausible_numbers_or_a_stated_refusal(messages):
    for topic in ["wattsplit/a/reading", *TOPICS.values()]:
        pieces = {}
        for payload, retained in messages:
            try:
                samples = EVERY_PRESET.parse(topic, payload, NOW, retained)
            except Rejected as refusal:
                assert refusal.reason in REASONS
                continue
            for sample in samples:
                assert Sample(*orjson.loads(orjson.dumps(list(sample)))) == sample
                assert 0 <= sample.ts < 1e11
                values = EVERY_PRESET.join(pieces, sample)
                assert values.keys() <= {*FIELDS, *REGISTERS}
                assert all(abs(values[name]) <= 6e6 for name in values.keys() & FIELDS)
                assert not (retained and values)
        assert orjson.loads(orjson.dumps(pieces)) == pieces
