"""Discovery messages, read as Home Assistant reads them."""

import json
import re
from types import SimpleNamespace

from jinja2.sandbox import ImmutableSandboxedEnvironment

from wattsplit.outputs.homeassistant import HomeAssistant
from wattsplit.settings.config import HomeAssistantSettings
from wattsplit_models.appliance import Appliance
from wattsplit_models.kinds import KINDS

FRIDGE = "homeassistant/device/wattsplit-home-fridge/config"
HOME = "homeassistant/device/wattsplit-home/config"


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
        self.discovery.on_model(
            "home", SimpleNamespace(appliances=appliances, names=[*labels], info=info or {})
        )

    def window(self, ts, **kwh):
        appliances = {name: {"energy_kwh": value} for name, value in kwh.items()}
        payload = {"ts": [ts], "other_kwh": 0, "appliances": appliances}
        self.discovery.on_result("home", "window", payload)

    def live(self, **watts):
        appliances = {name: {"on": w > 0, "power_w": w} for name, w in watts.items()}
        payload = {"load_w": 9, "other_w": 8, "always_on_w": 7, "appliances": appliances}
        self.discovery.on_result("home", "live", payload)

    def take(self):
        sent, self.sent = self.sent, []
        return {topic: payload for topic, payload, _ in sent}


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
    }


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
    assert (FRIDGE, None, True) in restarted.sent


def test_birth_brings_the_configuration_and_then_the_state():
    service = Service()
    service.model(fridge="")
    service.live(fridge=80)
    service.window(600, fridge=1.5)
    first = service.take()
    service.discovery.on_message("homeassistant/status", b"offline", False)
    assert service.take() == {}
    service.discovery.on_message("homeassistant/status", b"online", False)
    again = service.take()
    assert (again, list(again)[:2]) == (first, [HOME, FRIDGE])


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
