"""The `cluster` section of the configuration. It counts only with a nats:// broker."""

from typing import Annotated

from pydantic import AfterValidator, Field

from wattsplit.settings.broker import BrokerSettings
from wattsplit.settings.fields import Section

STATE_IN_NATS = "a cluster keeps its state in NATS: back up and restore its streams"


def _address(url: str, is_nats: bool) -> str:
    settings = BrokerSettings.model_validate(url)
    if settings.is_nats != is_nats:
        raise ValueError(f"it must be {'nats:// or tls://' if is_nats else 'mqtt:// or mqtts://'}")
    if settings.username:
        raise ValueError("leave the login out: the broker's is used")
    return settings.url


NatsUrl = Annotated[str, AfterValidator(lambda url: _address(url, True))]
MqttUrl = Annotated[str, AfterValidator(lambda url: _address(url, False))]


class ClusterSettings(Section):
    servers: tuple[NatsUrl, ...] = ()  # beside broker.url
    mqtt: tuple[MqttUrl, ...] = ()  # by default, the usual port on each of those hosts

    # The defaults are for new streams. A value that is given also changes those that are there.
    replicas: int = Field(default=3, ge=1, le=5)
    lease_s: float = Field(default=5, ge=1, le=300)
    backlog_mb: int = Field(default=256, ge=1)  # of each partition's input stream
    backlog_days: float = Field(default=7, ge=0.01, le=3650)


def nats_urls(broker: BrokerSettings, cluster: ClusterSettings) -> list[str]:
    return list(dict.fromkeys([broker.url, *cluster.servers]))


def mqtt_listeners(broker: BrokerSettings, cluster: ClusterSettings) -> list[BrokerSettings]:
    """Each with the broker's login and certificates."""
    scheme = "mqtts" if broker.uses_tls else "mqtt"
    hosts = (url.partition("://")[2].rpartition(":")[0] for url in nats_urls(broker, cluster))
    urls = cluster.mqtt or [_address(f"{scheme}://{host}", False) for host in hosts]
    return [broker.model_copy(update={"url": url}) for url in urls]
