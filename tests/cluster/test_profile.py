"""The compose profile's own settings, checked without Docker."""

import shutil
import subprocess

import pytest
import yaml

from cluster_support import DEPLOY, NATS_SERVER
from wattsplit.settings.cluster import mqtt_listeners
from wattsplit.settings.config import load_config

SERVICES = yaml.safe_load((DEPLOY.parents[1] / "docker-compose.yml").read_text())["services"]
SERVERS = ["nats-1", "nats-2", "nats-3"]


@pytest.mark.skipif(not NATS_SERVER, reason="nats-server is not installed")
@pytest.mark.parametrize("name", SERVERS)
def test_the_server_accepts_its_environment(name, tmp_path):
    routes = SERVICES["nats-secrets"]["entrypoint"][-1]
    script = ["sh", DEPLOY / "make-secrets.sh", tmp_path / "secrets", routes, "aa:bb", "v1.2"]
    subprocess.run(script, check=True)
    check = [NATS_SERVER, "-t", "-c", shutil.copy(DEPLOY / "nats.conf", tmp_path)]
    subprocess.run(check, env=SERVICES[name]["environment"], check=True)


def test_the_workers_know_every_listener():
    config = load_config(DEPLOY / "worker.yaml")
    port = SERVICES["nats-1"]["environment"]["NATS_MQTT_LISTEN"]
    urls = [each.url for each in mqtt_listeners(config.broker, config.cluster)]
    assert urls == [f"mqtt://{name}:{port}" for name in SERVERS]
