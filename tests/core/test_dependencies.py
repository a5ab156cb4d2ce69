"""What an install holds, and the private methods of other libraries that we override."""

import ast
import asyncio
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import Listener, wait_for

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def imported():
    """Each module that the source imports when it runs."""
    paths = [*ROOT.glob("models/**/*.py"), *ROOT.glob("service/**/*.py")]
    nodes = [ast.parse(path.read_text()) for path in paths]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (getattr(node, "module", None) or alias.name for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)


def test_the_dependencies_are_what_the_source_imports():
    tops = {module.split(".")[0] for module in imported()} - sys.stdlib_module_names
    tops -= {"wattsplit", "wattsplit_models", "nats"}  # nats is an extra
    tops -= {"pandas"}  # only for a caller that has passed one of its frames
    owners = packages_distributions()
    used = names(owners[top][0] for top in tops) | {"tzdata"}  # zoneinfo imports that
    assert used == names(PROJECT["dependencies"])


def test_the_constraints_pin_each_dependency_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, PROJECT["dependencies"] + EXTRAS["nats"] + EXTRAS["dev"]):
        if needed.name != "wattsplit":
            assert pins[canonicalize_name(needed.name)] in needed.specifier


def test_the_embedded_broker_does_not_mark_queued_messages_as_retained(embedded, monkeypatch):
    # amqtt queues nothing for an anonymous client.
    never = property(lambda _: False, lambda _, value: None)
    monkeypatch.setattr("amqtt.session.Session.is_anonymous", never, raising=False)
    Listener(embedded.url, "news", client_id="absent").close()
    with Listener(embedded.url, "news") as sender:
        sender.publish("news", {})
        sender.wait("news")
    got = []
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "absent", clean_session=False)
    client.on_message = lambda _client, _data, message: got.append(message.retain)
    client.connect("127.0.0.1", embedded.port)
    wait_for(lambda: client.loop(0.1) or got, 30)
    client.disconnect()
    assert got == [False]


def test_the_nats_client_survives_a_subject_that_is_not_utf_8():
    pytest.importorskip("nats")
    from nats.aio.subscription import Subscription

    from wattsplit.cluster.session import _Client

    async def receive():
        client = _Client()
        client._subs[1] = subscription = Subscription(client, 1, "a.*")
        await client._ps.parse(b"MSG a.\xff 1 1\r\n1\r\n")
        return (await subscription.next_msg()).subject

    assert asyncio.run(receive()) == "a.\N{REPLACEMENT CHARACTER}"
