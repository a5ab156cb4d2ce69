"""The files under deploy/, against real Prometheus and the real service."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
import yaml

from serve_support import InThread, ask, send
from support import Listener, is_listening, wait_for, which
from wattsplit.bus.embedded import free_port
from wattsplit_models.adaptation.relabel import DRIFT_LIMIT
from web.parts import TOKEN

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = (DEPLOY / "prometheus/alerts.yml").read_text()
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/wattsplit.json").read_text())
VARIABLES = {"$meter": "home", "$__rate_interval": "1m", "$__range": "6h"}

needs_prometheus = pytest.mark.skipif(
    not (which("prometheus") and which("promtool")), reason="Prometheus is not installed"
)


@needs_prometheus
def test_every_alert_fires_when_it_should():
    cases = DEPLOY / "prometheus/alerts.test.yml"
    done = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(name in cases.read_text() for name in re.findall(r"alert: (\w+)", ALERTS))


def test_the_drift_alert_has_the_models_own_limit():
    assert f"wattsplit_model_drift > {DRIFT_LIMIT}\n" in ALERTS


def test_the_panels_use_the_provisioned_source():
    sources = (DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text()
    used = {panel["datasource"]["uid"] for panel in DASHBOARD["panels"] if "targets" in panel}
    assert used == {source["uid"] for source in yaml.safe_load(sources)["datasources"]}


@pytest.fixture
def service(mosquitto, model_path, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    http = {"port": 0, "token_file": tmp_path / "token"}
    with InThread(mosquitto.url, tmp_path / "state", model=model_path, http=http) as served:
        yield served.running


@contextmanager
def prometheus(folder, service_url):
    """With the shipped configuration, but for its addresses and its pace."""
    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    for shipped, ours in {
        "wattsplit:8000": service_url.removeprefix("http://"),
        "/run/secrets/wattsplit_token": str(folder / "token"),
        "alerts.yml": str(DEPLOY / "prometheus/alerts.yml"),
        "15s": "500ms",
    }.items():
        config = config.replace(shipped, ours)
    (folder / "prometheus.yml").write_text(config)
    port = free_port()
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=series", "--log.level=error"
    listen = f"--web.listen-address=127.0.0.1:{port}"
    with subprocess.Popen(["prometheus", *flags, listen], cwd=folder) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}/api/v1"
        finally:
            process.kill()


@needs_prometheus
def test_every_panel_has_data_from_a_real_scrape(service, mosquitto, http, tmp_path):
    with prometheus(tmp_path, service.http_url) as api, Listener(mosquitto.url) as bus:

        def values(expression, **when):
            for name, value in VARIABLES.items():
                expression = expression.replace(name, value)
            answer = http.get(f"{api}/query", params={"query": expression, **when})
            found = answer.json()["data"]["result"] if answer.is_success else []
            return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

        wait_for(lambda: values("up") == [1])
        now = int(time.time()) // 60 * 60
        rows = [{"ts": ts, "power_w": 900, "pv_w": 200} for ts in range(now - 2400, now, 60)]
        send(bus, "home", rows)
        for _ in range(3):
            bus.publish("wattsplit/broken/reading", {"power_w": None})
        ask(bus, "home")
        wait_for(lambda: values("wattsplit_source_fault"))
        service.meter_metrics.drift = lambda meter: 0.01
        # A busy machine fails some scrapes, which leave no data: so ask as of one that did not.
        good = "timestamp(wattsplit_model_drift) and count_over_time(wattsplit_model_drift[1m]) > 2"
        [scraped_s] = wait_for(lambda: values(good))
        values = partial(values, time=scraped_s)

        queries = [t["expr"] for panel in DASHBOARD["panels"] for t in panel.get("targets", ())]
        assert len(queries) > 20
        assert [query for query in queries if not values(query)] == []
        assert sum(values(queries[0]) + values(queries[1])) == pytest.approx(1100)

        listed = http.get(
            f"{service.http_url}/api/meters", headers={"authorization": f"Bearer {TOKEN}"}
        )
        assert [m["live"] and m["live"]["load_w"] for m in listed.json()["meters"]] == [None, 1100]

        [variable] = DASHBOARD["templating"]["list"]
        series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        meters = http.get(f"{api}/label/{label}/values", params={"match[]": series})
        assert meters.json()["data"] == ["home"]
        in_alerts = set(re.findall(r'wattsplit_\w+(?:\{\w+="\w+"\})?', ALERTS))
        assert [series for series in in_alerts if not values(series)] == []
