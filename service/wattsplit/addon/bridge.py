"""Puts Home Assistant's sensors on the bus, so that a meter need not speak MQTT itself."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from wattsplit.addon.options import TOPIC
from wattsplit.addon.supervisor import Supervisor
from wattsplit.bus.client import make_client
from wattsplit.bus.repeating import repeating
from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError

EVERY_S = 5.0

log = logging.getLogger("wattsplit")


@contextmanager
def bridging(supervisor: Supervisor, entities: list[str], broker: BrokerSettings) -> Iterator[None]:
    client = make_client(broker)
    faults: dict[str, str | None] = {}

    def pass_on(entity: str) -> None:
        try:
            power_w = supervisor.power_sensor(entity).power_w
            fault = "it is unavailable" if power_w is None else None
        except InputError as error:
            fault = str(error)
        if not fault:  # at QoS 0: it is timed on arrival, so it must not wait
            client.publish(TOPIC.format(entity), power_w)
        elif fault != faults.get(entity):
            log.warning("%s gives no readings: %s", entity, fault)
        faults[entity] = fault

    def send() -> None:
        for entity in entities:
            pass_on(entity)

    with repeating(client, broker, EVERY_S, send):
        yield
