"""The compose file's own settings and commands, run without Docker."""

import subprocess
from pathlib import Path

import pytest
import yaml

from serve_support import InProcess, InThread, ask, readings, send
from support import WATTSPLIT, Listener, Mosquitto, wait_for, which
from wattsplit.bus.subscription import subscribed
from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.fixture
def guarded(tmp_path):
    """Mosquitto with the shipped settings, ACL and secrets."""
    if not which("mosquitto"):
        pytest.skip("Mosquitto is not installed")
    subprocess.run(["sh", ROOT / "mosquitto/make-secrets.sh", tmp_path, "home"], check=True)
    text = (ROOT / "mosquitto/mosquitto.conf").read_text()
    text = text.replace("/run/", f"{tmp_path}/").replace("/mosquitto/config", f"{ROOT}/mosquitto")
    own = ("listener", "persistence")
    with Mosquitto(tmp_path, [x for x in text.splitlines() if not x.startswith(own)]) as broker:
        broker.login = lambda user: (user, (tmp_path / f"broker/{user}.password").read_text())
        yield broker


@pytest.mark.skipif(not which("docker-compose"), reason="docker-compose is not installed")
def test_compose_accepts_the_file():
    subprocess.run(["docker-compose", "config", "--quiet"], cwd=ROOT, check=True)


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_broker_wants_a_password_and_keeps_meters_apart(guarded):
    with (
        pytest.raises(InputError, match="Not authorized"),
        subscribed(BrokerSettings(url=guarded.url), ["#"], print),
    ):
        pass
    with (
        Listener(guarded.url, login=guarded.login("operator")) as operator,
        Listener(guarded.url, login=guarded.login("home")) as meter,
    ):
        results = "live", "alert", "counters", "homeassistant/energy"
        theirs = [f"wattsplit/next-door/{each}" for each in results]
        own = [f"wattsplit/home/{each}" for each in results]
        for topic in (*theirs, *own):
            operator.publish(topic, {})
        barred = "next-door/reading", "home/command", "status", "service"
        for topic in (*own, *(f"wattsplit/{each}" for each in barred), "wattsplit/home/reading"):
            meter.publish(topic, {})
        operator.wait("wattsplit/home/reading")
        meter.wait("wattsplit/home/reading")
    assert [topic for topic, _ in operator.messages] == [*theirs, *own, "wattsplit/home/reading"]
    assert [topic for topic, _ in meter.messages] == [*own, "wattsplit/home/reading"]


@pytest.mark.skipif(not which("mosquitto"), reason="Mosquitto is not installed")
def test_the_secrets_are_closed_to_other_users(tmp_path):
    tmp_path.chmod(0o755)
    subprocess.run(["sh", ROOT / "mosquitto/make-secrets.sh", tmp_path], check=True)
    assert tmp_path.stat().st_mode & 0o777 == 0o750


def test_the_dashboards_login_can_publish_only_a_birth_message(guarded):
    with (
        Listener(guarded.url, "#", login=guarded.login("wattsplit")) as service,
        Listener(guarded.url, login=guarded.login("dashboard")) as dashboard,
    ):
        for topic in ("dashboard/reading", "home/reading", "home/command", "status"):
            dashboard.publish(f"wattsplit/{topic}", {})
        dashboard.publish("homeassistant/status", {})
        service.wait("homeassistant/status")
    assert len(service.messages) == 1


def test_a_meter_cannot_wipe_the_queue_by_taking_the_client_id(guarded, tmp_path, home):
    username, password = guarded.login("wattsplit")
    broker = {"username": username, "password": password, "client_id": "wattsplit"}
    with Listener(guarded.url, login=guarded.login("operator")) as operator:
        with InThread(guarded.url, tmp_path / "state", broker=broker):
            pass
        send(operator, "home", readings(home, 3))
        with Listener(guarded.url, login=guarded.login("home"), client_id="wattsplit") as meter:
            meter.client.unsubscribe(["wattsplit/+/reading", "wattsplit/#"])
            meter.publish("wattsplit/home/reading", readings(home, 4)[3])
        with InThread(guarded.url, tmp_path / "state", broker=broker) as served:
            ask(operator, "home")
            assert served.outcome("accepted") == 4


def test_the_service_and_the_replay_run_with_their_settings(
    guarded, home_csv, model_path, tmp_path, monkeypatch
):
    def take_environment(service):
        for name, value in SERVICES[service]["environment"].items():
            value = value.replace("/run/secrets", "/run/http").replace("/run/", f"{tmp_path}/")
            monkeypatch.setenv(name, value.replace("0.0.0.0", "127.0.0.1"))
        monkeypatch.setenv("WATTSPLIT_BROKER__URL", guarded.url)

    (tmp_path / "home.csv").write_text("\n".join(home_csv.read_text().splitlines()[:31]))
    (tmp_path / "state/models").mkdir(parents=True)
    (tmp_path / "state/models/simulated-home.model").write_bytes(model_path.read_bytes())
    take_environment("wattsplit")
    with (
        InProcess(guarded.url, tmp_path / "state") as service,
        Listener(guarded.url, login=guarded.login("dashboard")) as dashboard,
    ):
        take_environment("replay")
        subprocess.run([*WATTSPLIT, *SERVICES["replay"]["command"]], cwd=tmp_path, check=True)
        assert "fridge" in dashboard.wait("wattsplit/simulated-home/window", 3)[0]["appliances"]
        wait_for(lambda: service.get("/healthz")[0] == 200)
        assert service.get("/metrics")[0] == 401
