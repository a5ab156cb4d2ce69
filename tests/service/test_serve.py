"""The service as its users see it."""

import shutil
import signal
import subprocess
import time

import pytest
from prometheus_client import generate_latest

from serve_support import START, InProcess, InThread, ask, get, readings, results_of, send, unbroken
from support import WATTSPLIT, Listener, Mosquitto, wait_for, which
from wattsplit.bus import link
from wattsplit.outputs.observer import Observer
from wattsplit.store.model_files import save_model
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model


@pytest.fixture
def often_probed(monkeypatch):
    monkeypatch.setattr(link, "PROBE_S", 0.05)


def test_results_equal_the_meters_own_on_either_broker(broker, tmp_path, home, model, model_path):
    rows = readings(home, 45, skip=420)
    with Listener(broker.url) as bus:
        with InThread(broker.url, tmp_path, model=model_path):
            bus.wait_online()
            send(bus, "home", rows)
            assert ask(bus, "home", "settle")["answered_until"] == START + 45 * 60
        assert results_of(bus, "home") == unbroken(model, rows)
        assert len(bus.raw("wattsplit/home/live")) == 45
        wait_for(lambda: bus.raw("wattsplit/status") == [b"online", b"offline"])


def test_a_clean_stop_saves_all_and_repeats_nothing(
    mosquitto, bus, tmp_path, home, model, model_path
):
    rows = readings(home, 50)
    with InThread(mosquitto.url, tmp_path, model=model_path):
        send(bus, "home", rows[:25])
        ask(bus, "home")
    send(bus, "home", rows[25:])
    with InThread(mosquitto.url, tmp_path, model=model_path) as served:
        assert served.service.journal.first_needed > 25
        ask(bus, "home", "settle")
        assert served.metric("sessions_lost_total") == 0
    assert results_of(bus, "home") == unbroken(model, rows)
    assert len(bus.raw("wattsplit/home/live")) == 50


def load_kwh(window):
    return window["other_kwh"] + sum(each["energy_kwh"] for each in window["appliances"].values())


def test_reset_takes_old_times_again_and_counts_none_twice(mosquitto, bus, tmp_path):
    rows = [{"ts": START + 60 * i, "power_w": 6000} for i in range(10)]
    with InThread(mosquitto.url, tmp_path) as served:
        assert ask(bus, "home")["answered_until"] is None
        assert served.metric("meters", state="stale") == 0  # asking made no meter
        send(bus, "home", rows + rows)
        assert ask(bus, "home", "reset")["answered_until"] is None
        send(bus, "home", rows)
        ask(bus, "home", "settle")
        assert "must be one of" in ask(bus, "home", "explode")["error"]
        assert served.outcome("late") == 10
    assert list(map(load_kwh, bus.payloads("wattsplit/home/window"))) == pytest.approx(
        [1, 1], abs=1e-5
    )


def test_bad_messages_are_counted_and_stop_nothing(mosquitto, bus, tmp_path):
    limits = {"max_meters": 2, "readings_per_minute": 3}
    with InThread(mosquitto.url, tmp_path, limits=limits) as served:
        bus.publish("wattsplit/a/reading", b"\xff{")
        bus.publish("wattsplit/a/reading", b" " * 2_000_000)
        bus.publish("wattsplit/a/command", b"[" * 2000 + b"]" * 2000)
        bus.publish("wattsplit/a/reading", {"ts": time.time() + 86_400, "power_w": 1})
        for meter in "abc":
            send(bus, meter, [{"ts": START, "power_w": 5}] * 4)
        send(bus, "a", [{"ts": START + 3600, "power_w": 7}])
        assert ask(bus, "a")["answered_until"] == START + 3660
        once = ("malformed", "too_large", "bad_command", "future")
        counts = {"accepted": 3, "late": 4, "rate_limited": 2, "too_many_meters": 4}
        wanted = dict.fromkeys(once, 1) | counts
        assert {outcome: served.outcome(outcome) for outcome in wanted} == wanted
        assert served.metric("gaps_total") == 1


def test_results_may_be_retained_at_qos_0(mosquitto, bus, tmp_path):
    with InThread(mosquitto.url, tmp_path, results={"qos": 0, "retain": True}):
        send(bus, "home", [{"ts": START + 60 * i, "power_w": i} for i in range(50)])
        ask(bus, "home")
        with Listener(mosquitto.url) as late:
            assert late.wait("wattsplit/home/live")[0]["load_w"] == 49
            assert late.raw("wattsplit/home/reply") == []


@pytest.mark.usefixtures("often_probed")
def test_silence_settles_once_and_the_meter_turns_stale(mosquitto, bus, tmp_path):
    with InThread(mosquitto.url, tmp_path, silence_s=0.5) as served:
        rows = [{"ts": START + 60 * i, "power_w": 600} for i in range(3)]
        served.call(lambda: send(bus, "home", rows))  # so that no pause among them is a silence
        (window,) = bus.wait("wattsplit/home/window")
        assert load_kwh(window) == pytest.approx(0.03, abs=1e-5)
        ask(bus, "home")
        assert served.metric("meters", state="stale") == 1
        assert served.metric("meter_stale", meter="home") == 1
        assert served.metric("load_watts", meter="home") is None
        assert served.metric("energy_kwh_total", meter="home", part="other") == window["other_kwh"]
    assert len(bus.raw("wattsplit/home/window")) == 1


def test_models_reload_and_a_damaged_one_costs_only_its_meter(
    mosquitto, bus, tmp_path, home, model, model_path
):
    rows, own = readings(home, 60), tmp_path / "models"
    own.mkdir()
    (own / "broken.model").write_bytes(b"not a model")
    shutil.copy(model_path, own / "own.model")
    with InThread(mosquitto.url, tmp_path, model=model_path) as served:
        for meter in ("own", "broken", "shared"):
            send(bus, meter, rows[:25])
        ask(bus, "shared")
        (own / "own.model").write_bytes(model_path.read_bytes()[:999])  # half copied
        send(bus, "own", rows[25:35])
        ask(bus, "own")
        save_model(Model.blank(), own / "own.model")
        send(bus, "own", rows[35:])
        ask(bus, "own", "settle")
        assert served.metric("errors_total", kind="model") == 2
        assert served.metric("model_swaps_total") == 1
    ids = lambda meter: [live["model"] for live in bus.payloads(f"wattsplit/{meter}/live")]  # noqa: E731
    assert ids("own") == [model.id] * 35 + [Model.blank().id] * 25
    assert ids("broken") == [Model.blank().id] * 25
    assert ids("shared") == [model.id] * 25
    windows = bus.payloads("wattsplit/own/window")
    split_kwh = sum(part["energy_kwh"] for part in windows[1]["appliances"].values())
    total_kwh = sum(row["power_w"] for row in rows) / 60_000
    assert split_kwh + windows[-1]["other_kwh"] == pytest.approx(total_kwh, abs=1e-4)


def test_metrics_are_valid_and_capped(mosquitto, bus, tmp_path, home, model, model_path):
    caps = {"max_meters": 2, "max_appliances": len(model.names) + 1}
    with InThread(mosquitto.url, tmp_path, model=model_path, metrics=caps) as served:
        for meter in "abc":
            send(bus, meter, readings(home, 21))
        send(bus, "c", [{"ts": START + 21 * 60, "power_w": -50}])
        for meter in "abc":  # which settles its window, if that still waits
            ask(bus, meter)
        served.running.meter_metrics.drift = {"a": 0.25}.get
        text = generate_latest(served.running.registry).decode()
        assert served.metric("result_flags_total", flag="negative_load") == 1
        assert served.metric("obsa_distance_watts_count") == 3
        assert served.metric("model_drift", meter="a") == 0.25
    assert text.count("\nwattsplit_load_watts{") == 2
    assert text.count("\nwattsplit_appliance_watts{") == caps["max_appliances"]
    if promtool := which("promtool"):
        subprocess.run([promtool, "check", "metrics"], input=text.encode(), check=True)


def test_an_observer_follows_its_meters_and_remembers(mosquitto, bus, tmp_path):
    class Spy(Observer):
        topics = ("wattsplit/hello",)

        def start(self, context):
            self.context, self.seen, self.greetings = context, [], context.recall("greetings")

        def follows(self, meter):
            return meter == "a"

        def on_model(self, meter, model):
            self.seen.append((meter, model.engine_name))

        def on_result(self, meter, kind, payload):
            self.seen.append((meter, kind))
            raise RuntimeError("a faulty observer")

        def on_message(self, topic, payload, retained):
            self.context.publish("wattsplit/answer", payload)
            self.context.remember("greetings", 1)

    spy = Spy()
    with InThread(mosquitto.url, tmp_path, [spy]) as served:
        for meter in "ab":
            send(bus, meter, [{"ts": START, "power_w": 5}])
        bus.publish("wattsplit/hello", "7")
        assert bus.wait("wattsplit/answer") == [7]
        ask(bus, "b")
    assert spy.seen[:2] == [("a", "hybrid"), ("a", "live")]
    assert {meter for meter, _ in spy.seen} == {"a"}
    assert served.metric("errors_total", kind="observer") == len(spy.seen) - 1
    with InThread(mosquitto.url, tmp_path, [spy]):
        assert spy.greetings == 1


@pytest.mark.usefixtures("often_probed")
def test_health_follows_progress_and_not_the_socket(mosquitto, tmp_path):
    settings = {"limits": {"stall_s": 0.5}, "http": {"port": 0}}
    with InThread(mosquitto.url, tmp_path, **settings) as served:
        status = lambda: get(served.running.http_url.rstrip("/") + "/healthz")[0]  # noqa: E731
        wait_for(lambda: status() == 200)
        mosquitto.process.send_signal(signal.SIGSTOP)
        try:
            wait_for(lambda: status() == 503)
            assert served.metric("connected") == 1
        finally:
            mosquitto.process.send_signal(signal.SIGCONT)
        wait_for(lambda: status() == 200)


def test_workers_give_the_same_results_and_their_number_may_change(
    mosquitto, bus, tmp_path, home, model, model_path
):
    rows = {f"m{i}": readings(home, 40, skip=100 * i) for i in range(6)}
    with InProcess(mosquitto.url, tmp_path, "--model", model_path, "--workers", 2) as served:
        for meter in rows:
            send(bus, meter, rows[meter][:23])
            ask(bus, meter)
        assert served.metric("meters", state="active") == 6
        assert served.metric("load_watts", meter="m0") == rows["m0"][22]["power_w"]
        served.process.terminate()
        assert served.process.wait() == 0
    with InThread(mosquitto.url, tmp_path, model=model_path):
        for meter in rows:
            send(bus, meter, rows[meter][23:])
            ask(bus, meter, "settle")
            assert results_of(bus, meter) == unbroken(model, rows[meter])


def test_a_second_service_on_one_state_directory_is_refused(mosquitto, tmp_path):
    with InThread(mosquitto.url, tmp_path), pytest.raises(InputError, match="another wattsplit"):
        InThread(mosquitto.url, tmp_path).__enter__()


def test_a_bad_model_stops_start_up_with_one_line(mosquitto, tmp_path):
    (tmp_path / "bad.model").write_text("nonsense")
    command = [*WATTSPLIT, "serve", "--model", "bad.model", "--state-dir", "state"]
    command += ["--broker", mosquitto.url, "--http-port", "0"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("wattsplit: model bad.model: not a wattsplit model")
    assert result.stderr.count("\n") == 1


@pytest.mark.skipif(not (which("mosquitto") and which("openssl")), reason="needs both programs")
def test_tls_and_login(tmp_path, caplog):
    cert, key, users = (tmp_path / name for name in ("cert.pem", "key.pem", "users"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    request += f" -addext subjectAltName=IP:127.0.0.1 -out {cert} -keyout {key}"
    subprocess.run([which("openssl"), *request.split()], check=True, capture_output=True)
    subprocess.run([which("mosquitto_passwd"), "-c", "-b", users, "me", "s3cr/et"], check=True)
    lines = f"certfile {cert}", f"keyfile {key}", f"password_file {users}"
    caplog.set_level("DEBUG")
    with Mosquitto(tmp_path, lines) as broker:
        url, trust = f"mqtts://me:s3cr%2Fet@127.0.0.1:{broker.port}", {"ca_file": cert}
        with pytest.raises(InputError, match="not trusted"):
            InThread(url, tmp_path / "state").__enter__()
        with pytest.raises(InputError, match="refused the login") as refusal:
            InThread(url.replace("et@", "@"), tmp_path / "state", broker=trust).__enter__()
        with InThread(url, tmp_path / "state", broker=trust) as served:
            rows = [b'{"ts": %d, "power_w": 1}' % (START + 60 * i) for i in range(300)]
            publish = served.service.context.publish  # many packets to a TLS record
            served.call(lambda: [publish("wattsplit/a/reading", row) for row in rows])
            wait_for(lambda: served.outcome("accepted") == 300)
    assert "s3cr" not in caplog.text + str(refusal.value) + repr(served.config)
