"""Discovery messages, read as Home Assistant reads them."""

import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

from wattsplit.outputs import homeassistant
from wattsplit.outputs.homeassistant import HomeAssistant
from wattsplit.settings.config import HomeAssistantSettings
from wattsplit_models.appliance import Appliance
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model

FRIDGE = "homeassistant/device/wattsplit-home-fridge/config"
HOME = "homeassistant/device/wattsplit-home/config"
POWER, ENERGY = (f"wattsplit/home/homeassistant/{each}" for each in ("power", "energy"))
CLOCK = SimpleNamespace(s=1e9)


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    read = lambda: CLOCK.s  # noqa: E731
    monkeypatch.setattr(homeassistant, "time", SimpleNamespace(time=read, monotonic=read))


class Service:
    """What an observer sees of the service."""

    def __init__(self, memory=None, **settings):
        self.memory, self.sent = {} if memory is None else memory, []
        self.found = {}
        self.discovery = HomeAssistant(
            HomeAssistantSettings(**{"meters": "home"} | settings), self.found
        )
        self.discovery.start(self)
        self.discovery.on_connect()

    def publish(self, topic, payload, retain=False):
        self.sent.append((topic, json.loads(payload) if payload else None, retain))

    def recall(self, key):
        return json.loads(self.memory.get(key, "null"))

    def remember(self, key, value):
        self.memory[key] = json.dumps(value)

    def model(self, info=None, **labels):
        appliances = [Appliance(name, 10, 3, label) for name, label in labels.items()]
        model = replace(Model.blank(), appliances=tuple(appliances), info=info or {})
        self.discovery.on_model("home", model)

    def window(self, ts, **kwh):
        appliances = {name: {"energy_kwh": value} for name, value in kwh.items()}
        payload = {"ts": [ts], "other_kwh": 0, "appliances": appliances}
        self.discovery.on_result("home", "window", payload)

    def live(self, age_s=60, **watts):
        appliances = {name: {"on": w > 0, "power_w": w} for name, w in watts.items()}
        payload = {"load_w": 9, "other_w": 8, "always_on_w": 7, "appliances": appliances}
        self.discovery.on_result("home", "live", payload | {"ts": CLOCK.s - age_s})

    def status(self, word, topic="homeassistant/status"):
        assert topic in self.discovery.topics
        self.discovery.on_message(topic, word, False)

    def all_sent(self):
        """What has been sent, once all is quiet."""
        CLOCK.s += homeassistant.HOLD_S
        self.discovery.on_caught_up()
        sent, self.sent = self.sent, []
        return sent

    def take(self):
        return {topic: payload for topic, payload, _ in self.all_sent()}


def states(messages):
    """Each entity's state, by the name that Home Assistant shows."""
    jinja = ImmutableSandboxedEnvironment()
    return {
        f"{config['device']['name']} {entity['name']}": jinja.from_string(
            entity["value_template"]
        ).render(value_json=messages[entity["state_topic"]])
        for topic, config in messages.items()
        if topic.endswith("/config")
        for entity in config["components"].values()
        if entity["platform"] != "event"
    }


def test_only_a_programme_has_a_time_left():
    service = Service()
    service.model(fridge="", load_3="Washer", dryer="")
    washing = {"on": True, "power_w": 90, "remaining_s": 1500}
    payload = {"load_w": 9, "other_w": 8, "always_on_w": 7, "ts": CLOCK.s}
    service.discovery.on_result("home", "live", payload | {"appliances": {"load_3": washing}})
    service.window(600)
    left = {name: state for name, state in states(service.take()).items() if "left" in name}
    assert left == {"Washer Time left": "25", "Dryer Time left": "None"}


def test_each_appliance_has_power_energy_and_running():
    service = Service()
    service.model(fridge="", load_3="Sauna")
    service.live(fridge=80, load_3=0)
    service.window(600, fridge=1.5)
    assert states(service.take()) == {
        "wattsplit home Load": "9",
        "wattsplit home Other power": "8",
        "wattsplit home Always on": "7",
        "wattsplit home Other energy": "0",
        "Fridge Power": "80",
        "Fridge Energy": "1.5",
        "Fridge Running": "ON",
        "Sauna Power": "0",
        "Sauna Energy": "",
        "Sauna Running": "OFF",
    }


def test_names_stay_text_and_keep_their_own_ids():
    names = ["a b", "a_b", "A/b", "#", "冷蔵庫", "') }}{{ 7*7", "items"]
    service = Service()
    service.model(**dict.fromkeys(names, ""))
    service.live(**{name: i + 1 for i, name in enumerate(names)})
    service.window(600, **dict.fromkeys(names, 1))
    messages = service.take()
    configs = {topic: messages[topic] for topic in messages if topic.endswith("/config")}
    assert len(configs) == 1 + len(names)
    for i, (topic, config) in enumerate(list(configs.items())[1:]):
        assert re.fullmatch(r"homeassistant/device/[a-z0-9_-]+/config", topic)
        shown = states({**{t: m for t, m in messages.items() if t not in configs}, topic: config})
        assert list(shown.values()) == [str(i + 1), "1", "ON"]


def test_a_new_label_keeps_the_ids_and_what_is_gone_is_removed():
    service = Service()
    service.model(fridge="")
    before = service.take()[FRIDGE]
    service.model(fridge="")
    assert service.take() == {}
    service.model(fridge="Cellar fridge")
    after = service.take()[FRIDGE]
    assert (after["device"]["name"], after["components"]) == ("Cellar fridge", before["components"])
    restarted = Service(service.memory)
    restarted.model(kettle="")
    assert (FRIDGE, None, True) in restarted.all_sent()


@pytest.mark.parametrize("birth", ["homeassistant/status", "ha/status"])
def test_birth_brings_the_configuration_and_then_the_state(birth):
    service = Service(discovery_prefix="ha")
    service.model(fridge="")
    service.live(fridge=80)
    service.window(600, fridge=1.5)
    first = service.take()
    service.status(b"offline", birth)
    assert service.take() == {}
    service.status(b"online", birth)
    again = service.take()
    assert (again, list(again)[:2]) == (
        first,
        [f"ha/{t.partition('/')[2]}" for t in (HOME, FRIDGE)],
    )


def test_a_repeated_window_does_not_lower_a_counter():
    service = Service()
    service.model(fridge="")
    service.window(1200, fridge=2)
    restarted = Service(service.memory)
    restarted.model(fridge="")
    restarted.window(600, fridge=1)
    assert restarted.take()["wattsplit/home/homeassistant/energy"]["appliances"] == {"fridge": 2}


def test_it_is_off_until_asked_for_and_cleans_up_after():
    service = Service()
    service.model(fridge="")
    service.take()
    off = Service(service.memory, meters=[])
    assert not off.discovery.follows("home")
    assert off.take() == dict.fromkeys([FRIDGE, HOME, "wattsplit/home/homeassistant/energy"])
    assert Service(service.memory, meters=[]).take() == {}


def test_a_built_in_kind_is_a_device_from_its_first_evidence_until_it_is_dismissed():
    service, kinds = Service(), dict.fromkeys(KINDS, "")
    service.model({"builtin": True}, **kinds)
    service.live(fridge=60, ev_charger=3000)
    sent = service.take()
    assert [topic for topic in sent if topic.endswith("/config")] == [HOME]
    assert sent["wattsplit/home/homeassistant/power"]["other"] == 3068

    service.found["home"] = ("fridge",)
    service.window(0, fridge=1)
    assert service.take()[FRIDGE]["device"]["name"] == "Fridge"
    service.discovery.on_result("home", "day", {"appliances": {"kettle": {}}})
    assert len([topic for topic in service.take() if topic.endswith("/config")]) == 3
    service.model({"builtin": True, "lacks": ["fridge"]}, **kinds)
    assert service.take()[FRIDGE] is None


def test_a_replay_says_only_its_end_and_removes_nothing():
    service = Service()
    service.model(fridge="", kettle="")
    service.window(1200, fridge=2, kettle=1)
    service.take()
    restarted = Service(service.memory)
    restarted.model(fridge="")
    for minute in range(30):
        if minute == 10:
            restarted.model(fridge="", kettle="")
        restarted.live(60 * (30 - minute), fridge=minute)
        restarted.window(60 * minute, fridge=minute / 10, kettle=1)
    sent = restarted.all_sent()
    assert [(retain, bool(payload)) for _, payload, retain in sent[:3]] == [(True, True)] * 3
    assert [(topic, state["appliances"]["fridge"]) for topic, state, _ in sent[3:]] == [
        (ENERGY, 2.9),
        (POWER, 29),
    ]


def test_of_a_burst_only_the_last_minute_is_sent():
    service = Service()
    service.model(fridge="")
    service.take()
    for watts in range(9):
        service.live(fridge=watts)
        CLOCK.s += 0.1
        service.discovery.on_caught_up()
    assert [state["appliances"] for _, state, _ in service.all_sent()] == [{"fridge": 8}]


def test_old_power_is_not_sent_unless_the_meters_clock_has_gone_wrong():
    service = Service()
    service.model(fridge="")
    service.live(fridge=1)
    service.window(600, fridge=1)
    assert POWER in service.take()
    restarted = Service(service.memory)
    restarted.model(fridge="")
    restarted.live(3660, fridge=2)
    restarted.live(3600, fridge=2)
    assert POWER not in restarted.take()
    CLOCK.s += 60
    restarted.live(3600, fridge=3)
    assert POWER in restarted.take()
    CLOCK.s += 960
    restarted.status(b"online")
    assert POWER not in restarted.take()


@pytest.mark.parametrize("meters", [["home"], []])
def test_a_removal_is_repeated_when_home_assistant_next_starts(meters):
    service = Service()
    service.model(fridge="")
    config = service.take()[FRIDGE]
    service = Service(service.memory, meters=meters)
    if meters:
        service.model(kettle="")
    assert service.take()[FRIDGE] is None
    service = Service(service.memory, meters=meters)
    service.status(b"online")  # one that had waited with the broker
    service.status(b"offline")
    assert FRIDGE not in service.take()
    service.status(b"online")
    told, emptied, cleared = [each[1:] for each in service.all_sent() if each[0] == FRIDGE]
    assert (told, cleared) == ((config, False), (None, True))
    assert emptied[0]["components"]["power"] == {"platform": "sensor"}
    service.status(b"online")
    assert FRIDGE not in service.take()


def test_a_device_that_comes_back_is_not_removed_again():
    service = Service()
    for name in ("fridge", "kettle", "fridge"):
        service.model(**{name: ""})
        service.take()
    service.status(b"online")
    assert service.take()[FRIDGE]


def test_a_slow_meters_entities_outlive_its_pauses():
    def expiries(hold_s):
        live = {"ts": CLOCK.s, "load_w": 9, "other_w": 9, "always_on_w": 7, "appliances": {}}
        service.discovery.on_result("home", "live", live | ({"hold_s": hold_s} if hold_s else {}))
        configs = (config for topic, config, _ in service.all_sent() if topic == HOME)
        return [config["components"]["load"]["expire_after"] for config in configs]

    service = Service()
    service.model()
    assert [expiries(s) for s in (0, 330, 1830, 1850, 0)] == [[960], [], [2145], [], [960]]
