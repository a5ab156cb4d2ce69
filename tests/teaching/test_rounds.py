"""What is learned and served, and when."""

import numpy as np
import orjson
import pytest

from serve_support import START
from support import wait_for, wattsplit
from teaching.parts import DAY_MIN, QUICK, RECORDED_MIN, found, kettle_of, learning_service
from wattsplit.learning import child
from wattsplit.learning.folder import Folder
from wattsplit.learning.process import Task
from wattsplit.store.model_files import save_model
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.adaptation.review import Outcome
from wattsplit_models.adaptation.validation import Verdict
from wattsplit_models.builtin import builtin_model
from wattsplit_models.errors import InputError
from wattsplit_models.kinds import KINDS
from wattsplit_models.training import train

pytestmark = pytest.mark.usefixtures("no_child")


def test_a_dismissal_is_undone_whatever_came_after_it(
    embedded, state_dir, long_home, no_child, monkeypatch
):
    told = {"meters": {"home": {"kinds": ["dishwasher"]}}}  # so a quick fit need not prove a gain
    with learning_service(embedded, state_dir, long_home, learning=QUICK, **told) as s:
        s.until_learned()
        assert s.state()["text"] == "its new model takes over at the next reading"
        first = s.feed(1)
        assert "next reading" not in s.state()["text"]
        assert (tuple(first["appliances"]), s.model().info["builtin"]) == (KINDS, True)
        assert first["model"] != builtin_model().id
        assert "built-in kind" in s.post("merge", appliance="kettle", into="fridge").json()["error"]
        s.teach("dismiss", "kettle")
        s.until_learned()
        s.feed(DAY_MIN // 2)
        lives = s.listener.payloads("wattsplit/home/live")[1:]
        assert not any(live["appliances"]["kettle"]["on"] for live in lives)
        assert s.appliances()["kettle"]["state"] == "dismissed"

        s.teach("name", "fridge", "Cooler")
        refused = Outcome(None, Verdict(accepted=False, reason=""), None, ())
        monkeypatch.setattr(child, "review", lambda *_, **__: refused)
        shown = s.teach("undo", s.lessons()["Kettle is dismissed"])
        assert shown.strip().endswith("3  Fridge is called Cooler\n\nUndone: Kettle is dismissed")
        s.until("appliances")
        assert no_child[-1].model is None  # it owes nothing to the model that had the lesson
        assert s.feed(1)["model"] == builtin_model().id
        assert s.model().appliances[KINDS.index("fridge")].label == "Cooler"
        s.teach("rollback")
        s.feed(1)
        assert s.model().appliances[KINDS.index("fridge")].label == ""


def test_an_own_model_is_adapted_as_a_copy(embedded, state_dir, long_home, own_path):
    original = own_path.read_bytes()
    with learning_service(
        embedded, state_dir, long_home, meters={"home": {"model": own_path}}
    ) as s:
        s.until()
        first = s.feed(1)
        assert list(first["appliances"]) == ["fridge"]  # nothing joins it unasked
        kettle = kettle_of(s.appliances())
        assert kettle["state"] == "proposed"
        assert "own model file" in s.post("dismiss", appliance="fridge").json()["error"]

        s.teach("kinds", "kettle=2750")
        s.until()
        assert list(s.feed(1)["appliances"]) == ["fridge", kettle["id"]]
        assert own_path.read_bytes() == original
        s.teach("undo")
        s.until()
        assert list(s.feed(1)["appliances"]) == ["fridge"]
        assert s.appliances()[kettle["id"]]["state"] == "proposed"

        s.teach("name", kettle["id"], "Urn")
        s.until_learned()
        assert s.feed(1)["model"] != first["model"]
        s.teach("dismiss", "Urn")
        s.until_learned()
        assert list(s.feed(1)["appliances"]) == ["fridge"]
        assert s.http.get(f"{s.url}/api/meters/home").json()["labels"] == {kettle["id"]: "Urn"}
        home = long_home.rows(slice(DAY_MIN))
        newer = train(with_columns(home, {"cooler": home.power_w[:, 0]}), "bphmm")
        save_model(newer, own_path)
        assert s.feed(1)["model"] == newer.id


def test_a_refused_candidate_is_not_served(embedded, state_dir, long_home, model, monkeypatch):
    verdict = Verdict(accepted=False, reason="it is worse")
    monkeypatch.setattr(child, "review", lambda *_, **__: Outcome(model, verdict, None, ()))
    with learning_service(embedded, state_dir, long_home) as s:
        state = s.until(phase="searching")
        assert state["text"].endswith("it is worse")
        assert state["learned_model"] is None
        assert s.feed(1)["model"] == builtin_model().id
        assert s.rounds("refused") == 1


def test_a_stuck_plug_is_not_learned_from(state_dir, monkeypatch):
    homes = []

    def review(home, *_, **__):
        homes.append(home)
        return Outcome(None, Verdict(accepted=False, reason=""), None, ())

    monkeypatch.setattr(child, "review", review)
    rows = [(START + 60 * row, 20_000 * (row >= 100)) for row in range(300)]
    Folder(state_dir, "home").plugs.add("oven", rows)
    unused = {"model": None, "lessons": [], "forget": [], "known": [], "settings": {}}
    task = Task(
        **unused,
        state_dir=state_dir,
        meter="home",
        now_ts=START + 60 * RECORDED_MIN,
        period_s=60,
        is_builtin=True,
        zone="UTC",
        only_drift=False,
        plugs=["oven"],
    )
    assert child.do(task).problems["oven"].startswith("left out 200 minute(s)")
    assert np.isfinite(homes[0].power_w).sum() == 100


def test_a_discovery_that_a_plug_measures_is_merged_into_it(
    embedded, state_dir, long_home, tmp_path, monkeypatch
):
    told = []

    def review(*_, forget, **__):
        told.append(forget)
        loads = found(1, 90, "fridge"), found(2, 2750)
        return Outcome(None, Verdict(accepted=False, reason=""), None, loads)

    monkeypatch.setattr(child, "review", review)
    home = long_home.rows(slice(2 * DAY_MIN))
    fridge_w, kettle_w = home.power_w.T[:2]
    own = train(with_columns(home, {"unnamed_1": fridge_w, "unnamed_2": kettle_w}), "bphmm")
    save_model(own, path := tmp_path / "own.model")
    rows = [(START + 60 * row, watts) for row, watts in enumerate(fridge_w.tolist())]
    Folder(state_dir, "home").plugs.add("larder", rows)
    with learning_service(embedded, state_dir, long_home, meters={"home": {"model": path}}) as s:
        s.until()
        s.teach("lend", "Larder", "plugs/1")
        s.teach("review")
        wait_for(lambda: s.appliances()["unnamed_1"]["merged_into"] == "larder")
        assert ["unnamed_1"] in told
        assert s.appliances()["unnamed_2"]["state"] != "merged"


@pytest.mark.parametrize("how", ["shared", "opted out"])
def test_a_fixed_model_has_only_its_drift_measured(
    how, embedded, state_dir, long_home, own_path, no_child
):
    own = {"meters": {"home": {"model": own_path, "learn": False}}}
    with learning_service(
        embedded, state_dir, long_home, **{"model": own_path} if how == "shared" else own
    ) as s:
        s.feed(1)
        wait_for(lambda: s.served.metric("model_drift", meter="home") is not None)
        assert s.state()["phase"] == "fixed"
        assert [task.only_drift for task in no_child] == [True]
        with pytest.raises(InputError, match=r"does not learn: .*meters\.home\.learn"):
            s.teach("kinds", "kettle")


def test_a_meter_without_history_is_not_followed(embedded, tmp_path, long_home):
    with learning_service(embedded, tmp_path, long_home, 0, history={"max_meters": 0}) as s:
        s.feed(1)
        assert "keeps no history" in wait_for(lambda: s.state().get("text"))
        assert s.learner.meters == {}
        assert s.post("kinds", kinds="kettle").status_code == 400


def test_kinds_from_the_configuration_and_a_lent_plug(mosquitto, tmp_path, long_home):
    """The plug's topic is all that is given, and it is lent across a restart."""
    meters = {"home": {"kinds": {"kettle": "2750"}}}
    oven_w = long_home.power_w[:, long_home.names.index("oven")]

    def plug(s, rows):
        wait_for(lambda: s.learner.plugs.text("home", "oven").startswith("listening"))
        for row in rows:
            payload = {"ts": START + 60 * row, "power": float(oven_w[row])}
            s.listener.client.publish("plugs/7", orjson.dumps(payload), 1)
        wait_for(lambda: s.appliances()["oven"]["plug"]["text"].startswith("it reads"))

    with learning_service(mosquitto, tmp_path, long_home, 0, meters=meters) as s:
        s.feed(60)
        s.until("history", needed_minutes=DAY_MIN)
        s.teach("lend", "Oven", "plugs/7")
        plug(s, range(601))
        wait_for(lambda: s.appliances()["oven"]["plug"]["minutes"] == 600)
    with learning_service(mosquitto, tmp_path, long_home, 60, meters=meters) as s:
        plug(s, range(600, 2 * DAY_MIN + 1))
        wait_for(lambda: s.appliances()["oven"]["plug"]["minutes"] == 2 * DAY_MIN)
        stored = s.learner.meters["home"].folder.plugs.read("oven")
        assert np.allclose(stored[:, 1], oven_w[: 2 * DAY_MIN])
        assert "taken back" in s.teach("take-back", "oven")
        s.feed(2 * DAY_MIN)
        s.teach("review")
        wait_for(lambda: s.until() and list(s.feed(1)["appliances"]) == [*KINDS, "oven"])
        assert s.model().info["labels"]["oven"]["source"].endswith("measured")


def test_a_switch_is_learned_and_an_empty_lesson_blocks_no_other(embedded, state_dir, long_home):
    hob_row = RECORDED_MIN + 5
    home = long_home.rows(np.arange(RECORDED_MIN + 60))
    home.minutes[RECORDED_MIN:hob_row, 7] = home.minutes[hob_row, 7]
    home.minutes[hob_row : hob_row + 4, 7] += 4000
    learning = {"engine": "bphmm", "first_days": 28}
    with learning_service(embedded, state_dir, home, learning=learning) as s:
        s.feed(1)
        s.teach("on", "Nothing")
        s.feed(4)
        with pytest.raises(InputError, match="the load has not risen since Nothing"):
            s.teach("off")
        with pytest.raises(InputError, match="Nothing is still being watched"):
            s.teach("on", "Sauna")
        s.teach("on", "Sauna", "--replace")
        with pytest.raises(InputError, match="leave it on for 120 s more"):
            s.teach("off")
        s.feed(4)
        wait_for(lambda: s.state()["now_ts"] == START + 60 * (hob_row + 4))
        assert s.state()["watch"]["rise_w"] == pytest.approx(4000, rel=0.1)
        assert "Sauna was switched on from 8 Jan, 01:05 to 01:09" in s.teach("off")
        s.until("readings")
        # As if its history had expired.
        s.learner.teach("home", lambda editor: editor.mark("ghost", START - 7200, START - 3600))
        s.feed(5)
        s.until_learned()
        assert list(s.feed(1)["appliances"]) == [*KINDS, "sauna"]
        assert "showed nothing" in s.appliances()["ghost"]["note"]

        s.teach("kinds", "kettle")
        s.teach("unmark", "Sauna")
        assert "sauna" not in s.appliances()
        s.until_learned()
        assert tuple(s.feed(1)["appliances"]) == KINDS


def test_a_damaged_notebook_is_left_alone_and_its_model_served(embedded, state_dir, long_home):
    meters, learning = {"home": {"kinds": "kettle"}}, {"engine": "bphmm", "first_days": 28}
    with learning_service(embedded, state_dir, long_home, meters=meters, learning=learning) as s:
        s.until_learned()
        learned = s.feed(1)["model"]
    notebook = state_dir / "learning/home/notebook.json"
    notebook.write_text("{")
    with learning_service(embedded, state_dir, long_home, s.sent) as s:
        assert s.feed(1)["model"] == learned != builtin_model().id
        assert "notebook.json cannot be read" in s.state()["text"]
        assert s.post("kinds", kinds="oven").status_code == 400
        assert "lessons cannot be read" in s.http.get(f"{s.url}/readyz").text
    assert notebook.read_text() == "{"


@pytest.mark.usefixtures("no_learning")
def test_lessons_need_the_token_and_our_own_site(embedded, state_dir, long_home, tmp_path):
    (token := tmp_path / "token").write_text("0123456789abcdef")
    settings = {"http": {"port": 0, "token_file": token}, "learning": {"first_days": 28}}
    with learning_service(embedded, state_dir, long_home, **settings) as s:
        with pytest.raises(InputError, match="needs its token"):
            s.teach("status")
        lesson = {"kinds": "kettle"}
        foreign = s.http.post(
            "learning/kinds", json=lesson, headers={"Origin": "http://example.com"}
        )
        assert foreign.status_code == 403
        assert s.post("kinds", kinds="k" * 70_000).status_code == 413
        for action, lesson, words in [
            ("kinds", {"kinds": "ketle"}, "did you mean kettle"),
            ("mark", {"appliance": "a", "start": 5, "stop": 600}, "no readings"),
            ("mark", {"appliance": "a", "start": START, "stop": START + 86_400}, "12 hours"),
            ("mark", {"appliance": "a", "start": "soon", "stop": "00:30"}, "ISO 8601"),
            (
                "lend",
                {"appliance": "a", "plug": {"topic": "plugs/+"}},
                "no + or #",
            ),
            ("lend", {"appliance": "a", "plug": {"topic": "wattsplit/x"}}, "own topics"),
            ("lend", {"appliance": "a", "plug": {"topic": "a", "unit": "x"}}, "plug's unit will"),
            ("rollback", {}, "nothing to undo"),
            ("rollback", {"version": 0}, "undo the lesson that was wrong"),
            ("undo", {"lesson": 7}, "lesson 7 is not in the list"),
        ]:
            assert words in s.post(action, **lesson).json()["error"]
        assert s.learner.meters["home"].state.entries == {}
        shown = wattsplit(
            "teach", "mark", "Tea", "5:00", "9:00", "--url", s.url, "--token-file", token
        )
        assert "1  Tea ran from 7 Jan, 05:00 to 09:00" in shown
