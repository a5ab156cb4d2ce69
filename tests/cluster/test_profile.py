"""The compose profile's own settings, checked without Docker."""

import re
import shutil
import subprocess

import pytest
import yaml

from cluster_support import DEPLOY, NATS_SERVER
from wattsplit.cluster.session import OLDEST_SERVER
from wattsplit.settings.cluster import mqtt_listeners
from wattsplit.settings.config import Config, load_config

ROOT = DEPLOY.parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
SERVERS = ["nats-1", "nats-2", "nats-3"]


@pytest.mark.usefixtures("start_cluster")  # which skips it where there is no current server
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


def test_compose_runs_a_server_that_is_safe():
    for name in SERVERS:
        assert tuple(map(int, re.findall(r"\d+", SERVICES[name]["image"]))) >= OLDEST_SERVER


def test_prometheus_finds_every_worker_with_their_token():
    (job,) = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())[
        "scrape_configs"
    ]
    (found,) = job["dns_sd_configs"]
    worker, fleet = (SERVICES[name.rstrip(".")]["environment"] for name in found["names"])
    assert worker == fleet
    assert (found["port"], worker["WATTSPLIT_HTTP__HOST"]) == (Config().http.port, "0.0.0.0")
    assert worker["WATTSPLIT_HTTP__TOKEN_FILE"] == job["authorization"]["credentials_file"]
