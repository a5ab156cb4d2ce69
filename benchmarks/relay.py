"""The relay unit: the CPU that a bare paho client spends to pass one reading on.

The relay takes QoS 1 in, acknowledges by hand and sends one QoS 1 message out, over Mosquitto.

    python benchmarks/relay.py
"""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from wattsplit.bus.client import hang_up
from wattsplit.bus.embedded import free_port

READING = '{"ts":1767225600,"power_w":1234.5,"current_a":5.61,"voltage_v":230.4}'


def program(name: str) -> str:
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if not found:
        raise SystemExit(f"this benchmark needs {name}: install it first")
    return found


@contextmanager
def mosquitto() -> Iterator[int]:
    """A broker on loopback with the recommended settings. Gives its port."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "mosquitto.conf")
        config.write_text(
            f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\n"
            "max_queued_messages 5000000\nmax_inflight_messages 1000\nset_tcp_nodelay true\n"
        )
        broker = subprocess.Popen([program("mosquitto"), "-c", config], stderr=subprocess.DEVNULL)
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if broker.poll() is not None:
                    raise SystemExit("Mosquitto did not start")
                time.sleep(0.02)
            yield port
        finally:
            broker.terminate()
            broker.wait()


def relay_unit_s(count: int = 20_000) -> float:
    """Seconds of CPU a reading, while the relay works off a backlog of `count`."""
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5, manual_ack=True)
    client.max_inflight_messages = 0
    subscribed, confirmed = [], []

    def relay(_client: mqtt.Client, _: None, message: mqtt.MQTTMessage) -> None:
        client.publish("relay/out", message.payload, qos=1)
        client.ack(message.mid, message.qos)

    client.on_message = relay
    client.on_subscribe = lambda *_: subscribed.append(None)
    client.on_publish = lambda *_: confirmed.append(None)
    properties = Properties(PacketTypes.CONNECT)
    properties.ReceiveMaximum = 500
    with mosquitto() as port:
        client.connect("127.0.0.1", port, properties=properties)
        client.subscribe("relay/in", qos=1)
        while not subscribed:
            client.loop()
        sender = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        sender.connect("127.0.0.1", port)
        sender.loop_start()
        for _ in range(count):
            last = sender.publish("relay/in", READING, qos=1)
        last.wait_for_publish()
        hang_up(sender)
        start_s = time.process_time()
        while len(confirmed) < count:
            if client.loop():
                raise SystemExit("the relay lost its connection")
        return (time.process_time() - start_s) / count


if __name__ == "__main__":
    print(f"relay unit: {relay_unit_s() * 1e6:.1f} µs of CPU a reading")
