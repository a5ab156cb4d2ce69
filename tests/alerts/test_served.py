"""An alert's whole way through a running service."""

from alerts.scripted import two_washes
from serve_support import InThread, ask, send
from support import Listener, wait_for


def test_a_wash_reaches_the_bus_and_home_assistant(mosquitto, tmp_path):
    rows, model = two_washes(tmp_path)
    settings = {"model": model, "homeassistant": {"meters": ["home"]}}
    with Listener(mosquitto.url, "#") as bus, InThread(mosquitto.url, tmp_path, **settings):
        send(bus, "home", rows)
        ask(bus, "home")
        _, fresh = bus.payloads("wattsplit/home/alert")
        [event] = wait_for(lambda: bus.payloads("wattsplit/home/homeassistant/alert"))
    assert (event["event_type"], event["id"]) == ("finished", fresh["id"])
