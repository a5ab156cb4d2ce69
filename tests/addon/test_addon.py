"""The add-on under a stand-in Supervisor, its bundle, and the systemd unit."""

import json
import shlex
import shutil
import subprocess
import threading
from contextlib import contextmanager
from importlib.metadata import version
from types import SimpleNamespace

import httpx
import pytest
import typer
import yaml
from playwright.sync_api import expect

from addon.supervisor import ADDON, ADDRESS, ENTRY, MANIFEST, TOKEN, StandIn, state
from support import WATTSPLIT, Listener, free_port, is_listening, wait_for
from wattsplit.addon import assembly, bridge
from wattsplit.addon.options import Options
from wattsplit.cli.main import build
from wattsplit_models.errors import InputError
from web.conftest import browser, page  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)> Roof"
STATES = [
    state("sensor.bought", "1.25", "kW", "Bought"),
    state("sensor.sold", "0", "W", "Sold"),
    state("sensor.roof", "unavailable", "W", MARKUP),
    state("sensor.battery", "-200", "W", "Battery"),
    state("sensor.fridge_power", "80", "W", "Fridge"),
    state("sensor.bought_energy", "1234", "kWh", "Total"),
]


@pytest.fixture
def supervisor(embedded, monkeypatch):
    mqtt = {"host": "127.0.0.1", "port": embedded.port, "username": "addons", "password": "a#b: c"}
    ingress = {"host": "127.0.0.1", "port": free_port(), "trusted_proxy": ADDRESS}
    monkeypatch.setattr(assembly, "INGRESS", ingress)
    monkeypatch.setattr(bridge, "EVERY_S", 0.1)
    monkeypatch.setenv("SUPERVISOR_TOKEN", TOKEN)
    monkeypatch.setenv("TZ", "Europe/Oslo")
    with StandIn(mqtt, STATES, ingress["port"]) as running:
        yield running


def start(supervisor, data, stop=None, on_ready=None, **options):
    (data / "options.json").write_text(json.dumps(MANIFEST["options"] | options))
    assembly.run(supervisor.url, data, stop or threading.Event(), on_ready)


@contextmanager
def addon(supervisor, data, **options):
    stop, it = threading.Event(), SimpleNamespace(running=None)
    details = supervisor, data, stop, lambda running: setattr(it, "running", running)
    (thread := threading.Thread(target=start, args=details, kwargs=options)).start()
    try:
        wait_for(lambda: is_listening(supervisor.addon_port) or not thread.is_alive())
        yield it
    finally:
        stop.set()
        thread.join()


@pytest.mark.browser
def test_the_meter_is_picked_in_home_assistant_s_frame(page, supervisor, tmp_path):  # noqa: F811
    with addon(supervisor, tmp_path, price=0.3) as it:
        page.goto(supervisor.url)
        frame = page.frame_locator("iframe")
        frame.get_by_label(MARKUP).select_option("Solar")
        expect(frame.get_by_role("combobox")).to_have_count(5)
        frame.get_by_label("Bought").select_option("Grid, or its import")
        frame.get_by_role("button", name="Start").click()
        expect(frame.get_by_text("Drop files here")).to_be_visible()
        picked = {"grid": ["sensor.bought"], "solar": ["sensor.roof"], "price": 0.3}
        assert supervisor.options == MANIFEST["options"] | picked
        assert wait_for(lambda: it.running).service.config.tariff.price == 0.3


def test_sensors_reach_the_service_and_only_ingress_its_api(supervisor, embedded, tmp_path, caplog):
    options = {"grid": ["sensor.bought"], "grid_export": ["sensor.sold"]}
    options |= {"battery_reversed": ["sensor.battery"], "solar": ["sensor.roof", "sensor.gone"]}
    options |= {"plugs": ["sensor.fridge_power", "sensor.bought_energy"]}
    with (
        Listener(embedded.url, "wattsplit-addon/#") as listener,
        addon(supervisor, tmp_path, **options) as it,
        httpx.Client(trust_env=False, timeout=60) as http,
    ):
        running = wait_for(lambda: it.running)
        accepted = "wattsplit_readings_total", {"outcome": "accepted"}
        wait_for(lambda: running.registry.get_sample_value(*accepted))
        wait_for(lambda: len(listener.messages) > 12)
        said = {topic.partition(".")[2]: float(data) for topic, data in listener.messages}
        assert said == {"bought": 1250, "sold": 0, "battery": -200, "fridge_power": 80}
        assert caplog.text.count("sensor.gone gives no readings") == 1
        assert "sensor.bought_energy gives no readings: it is in neither W nor kW" in caplog.text

        config = running.service.config
        assert (config.timezone, config.state_dir) == ("Europe/Oslo", tmp_path / "state")
        assert config.broker.password.get_secret_value() == "a#b: c"
        assert "fridge" in config.meters["home"].plugs
        assert (tmp_path / "wattsplit.yaml").stat().st_mode & 0o077 == 0

        proxied, direct = f"{supervisor.url}{ENTRY}", f"{running.http_url}/"
        claims = {"X-Forwarded-For": ADDRESS, "X-Ingress-Path": ENTRY}
        assert http.get(f"{direct}api/meters", headers=claims).status_code == 401
        assert "frame-ancestors 'none'" in http.get(direct).headers["Content-Security-Policy"]
        assert http.get(f"{direct}healthz").status_code == 200
        body = {"meter": "home", "files": [{"name": "a.csv", "size": 2}]}
        for origin, status in (("http://elsewhere.example", 403), (supervisor.url, 200)):
            begun = http.post(f"{proxied}api/import/begin", json=body, headers={"Origin": origin})
            assert begun.status_code == status


def test_it_says_why_it_cannot_start(supervisor, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"sensor\.sold is there twice"):
        start(supervisor, tmp_path, grid=["sensor.sold"], solar=["sensor.sold"])
    supervisor.mqtt = None
    with pytest.raises(InputError, match="install and start the Mosquitto broker add-on"):
        start(supervisor, tmp_path)
    monkeypatch.delenv("SUPERVISOR_TOKEN")
    with pytest.raises(InputError, match="wattsplit serve"):
        start(supervisor, tmp_path)


def test_the_bundle_is_a_repository_that_holds_what_it_builds(tmp_path):
    subprocess.run([ADDON / "bundle.sh", out := tmp_path / "out"], check=True)
    assert yaml.safe_load((out / "repository.yaml").read_text())["name"]
    found = [path for path in out.glob("**/config.*") if path.suffix in (".yaml", ".yml", ".json")]
    assert found == [out / "wattsplit/config.yaml"]
    for needed in ("pyproject.toml", "constraints.txt", "README.md", "service/wattsplit/addon"):
        assert (out / "wattsplit/source" / needed).exists()
    words = yaml.safe_load((out / "wattsplit/translations/en.yaml").read_text())["configuration"]
    assert list(MANIFEST["schema"]) == list(words) == list(Options.model_fields)
    assert MANIFEST["version"] == version("wattsplit")
    assert f"[PORT:{assembly.INGRESS['port']}]" in MANIFEST["watchdog"]


def test_the_systemd_unit(tmp_path):
    text = (ADDON.parent / "systemd/wattsplit.service").read_text()
    program, name, *flags = shlex.split(text.partition("ExecStart=")[2].splitlines()[0])
    command = typer.main.get_command(build([name])).commands[name]
    assert command.make_context(name, flags).params["state_dir"]
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    (unit := tmp_path / "wattsplit.service").write_text(text.replace(program, WATTSPLIT[0]))
    said = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert "wattsplit.service" not in said.stderr
    assert said.returncode == 0
