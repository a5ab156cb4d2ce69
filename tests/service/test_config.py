"""The configuration file as people type it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattsplit.settings.config import load_config
from wattsplit.sources.router import Router
from wattsplit_models.errors import InputError

CLEAN = """\
broker:
  url: mqtt://broker.lan
  username: me
  password: 0123
state_dir: state
fsync: false
meters:
  007:
    timezone: Europe/Berlin
    sources:
      - preset: shelly
        topic: shellypro3em-1
  no:
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        path = tmp_path / "wattsplit.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, flags)

    return load


def test_values_are_what_was_typed(load, tmp_path):
    config = load(CLEAN)
    assert config.broker.password.get_secret_value() == "0123"
    assert list(config.meters) == ["007", "no"]
    assert config.state_dir == tmp_path / "state"
    assert (config.fsync, config.broker.port) == (False, 1883)
    assert [config.timezone_of(meter).key for meter in ("007", "no")] == ["Europe/Berlin", "UTC"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("  ", "\t").replace("\ttopic", "  topic"),
        CLEAN.replace(": ", ":\t").replace("\n", "\t\n"),
        CLEAN.replace("broker:", "Broker:").replace("state_dir", "State-Dir").replace("url", "URL"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("false", "Off").replace("mqtt:", "MQTT:"),
        "---\n# settings\n" + CLEAN.replace("false", "NO") + "model:\nhttp:\n",
        CLEAN.replace("      - preset", "        preset"),
        CLEAN.replace("    timezone: Europe/Berlin", "    <<: {TimeZone: europe/berlin}"),
    ],
)
def test_other_ways_to_type_it_mean_the_same(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: a", "line 1: unknown setting modle: did you mean model?"),
        ("workers: 1\nWorkers: 2", "line 2: workers is there twice"),
        ("http:\n  port: eighty", "line 2: http.port: input should be a valid integer"),
        ("meters:\n  a/b:", "line 2: meters.a/b: a meter id is"),
        ("limits: 5", "limits: expected indented lines"),
        ("- a", "expected lines of"),
        ("a: &a [*a]\nmeters: *a", "nested too deeply"),
        ("meters: &a {b: {sources: &c [*c]}}", "nested too deeply"),
        ("model: " + "[" * 600, "nested deeper"),
        (b"model: \xff", "save it as UTF-8"),
        ("broker: http://me:hunter2@host", "the URL must be"),
        ("broker: mqtt://me:hunter2/@host", "percent-encoded"),
        ("broker:\n  password: hunter2", "needs a username"),
        ("broker:\n  password: *hunter2", "line 2: not valid YAML"),
        ("broker:\n  password: @hunter2", "line 2: not valid YAML"),
        ("broker:\n  password: !hunter2", "line 2: tags are not read"),
        ("broker:\n  username: me\n  password: &hunter2", "line 3: .*put quotes"),
        ("broker:\n  username: me\n  password: #hunter2", "line 3: .*put quotes"),
        ("broker:\n  password: {hunter2}", "line 2: broker.password"),
        ("broker: {password: a,hunter2}", "unknown setting"),
    ],
)
def test_mistakes_get_one_line_with_the_place_and_no_secret(load, text, message):
    with pytest.raises(InputError, match=message) as error:
        load(text)
    assert "\n" not in str(error.value)
    assert "hunter2" not in str(error.value)


def test_flags_beat_the_environment_which_beats_the_file(load, monkeypatch):
    monkeypatch.setenv("WATTSPLIT_BROKER", "mqtts://other")
    monkeypatch.setenv("WATTSPLIT_BROKER__PASSWORD_FILE", "secret")
    monkeypatch.setenv("WATTSPLIT_HTTP__PORT", "1")
    monkeypatch.setenv("WATTSPLIT_WORKERS", "3")
    monkeypatch.setenv("WATTSPLIT_SERVICE_HOST", "10.0.0.1")  # as Kubernetes does
    config = load(CLEAN, http={"port": 2}, workers=None)
    assert (config.broker.url, config.broker.username) == ("mqtts://other:8883", "me")
    assert (config.broker.password, config.broker.password_file) == (None, Path("secret"))
    assert (config.http.port, config.workers) == (2, 3)


def test_a_listed_meter_takes_the_default_timing(load):
    router = Router.of(load("period_s: 5\nmeters:\n  a:\n  b: {period_s: 300}"))
    assert [router.timing(meter).period_s for meter in "abc"] == [5, 300, 5]


_WORDS = ["broker", "meters", "sources", "model", "a", ": ", ":\n  ", "\n", "- ", "<<", "&x ", "*x"]


@given(st.lists(st.sampled_from([*_WORDS, *"[]{}\t'\"!?~#5\0"]), max_size=12).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.yaml"
    path.write_text(text)
    try:
        load_config(path)
    except InputError as error:
        assert str(error).startswith(str(path))
