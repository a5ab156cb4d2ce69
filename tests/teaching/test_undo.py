"""The list of lessons: undoing any of them, starting afresh, and what format 1 stored."""

import itertools
import shutil
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import orjson
import pytest

from serve_support import START
from support import wait_for
from teaching.parts import RECORDED_MIN, found, learning_service
from wattsplit.learning import wording
from wattsplit.learning.folder import Folder
from wattsplit.learning.lessons import Editor
from wattsplit.learning.process import Result
from wattsplit.learning.rounds import take_result
from wattsplit.learning.schedule import Learning
from wattsplit.learning.state import Learned, LearningState
from wattsplit.settings.config import LearningSettings, MeterSettings
from wattsplit.settings.sources import SourceSettings
from wattsplit_models.catalogue import builtin
from wattsplit_models.errors import InputError
from wattsplit_models.minutes import POWER_W

PLUG = SourceSettings(topic="plugs/7")
LESSONS = {
    "The home has: Kettle (2,800 W)": lambda e: e.kinds("kettle=2800"),
    "Sauna ran from 1 Jan, 00:00 to 00:10": lambda e: e.mark("Sauna", 0, 600),
    "Sauna ran from 1 Jan, 23:50 to 2 Jan, 00:10": lambda e: e.mark("Sauna", 85_800, 87_000),
    "Kettle was off from 1 Jan, 00:00 to 00:01": lambda e: e.mark("kettle", 0, 60, is_absence=True),
    "Unnamed 1 is called Pump": lambda e: e.name("unnamed_1", "Pump"),
    "Unnamed 2 is a part of Fridge": lambda e: e.merge("unnamed_2", "fridge"),
    "EV charger is dismissed": lambda e: e.dismiss("ev_charger"),
    "Oven has a plug on plugs/7": lambda e: e.lend("Oven", PLUG),
}


def new_editor():
    state = LearningState()
    state.take_discoveries([found(1), found(2, 1200, "microwave")], 0)
    return Editor(state, None, builtin())


def listed(editor):
    return {text: id for id, text in wording.lines(editor.state, {}, UTC).items()}


def taught(texts):
    editor = new_editor()
    for text in texts:
        LESSONS[text](editor)
    return editor


def test_any_two_lessons_are_undone_as_if_they_had_never_been_given():
    for pair in itertools.combinations(LESSONS, 2):
        editor, rest = taught(LESSONS), [text for text in LESSONS if text not in pair]
        for text in pair:
            editor.undo(listed(editor)[text])
        assert list(listed(editor)) == rest
        assert editor.state.entries == taught(rest).state.entries


def test_only_the_undo_of_what_the_model_has_learned_starts_it_over():
    editor = taught(LESSONS)
    state = editor.state
    editor.name("Pump", "Well")
    editor.name("fridge", "Cooler")
    state.learned = Learned(lessons=state.shaping())
    editor.mark("Grill", 0, 600)
    for _ in range(3):
        editor.undo(None)
    editor.take_back("Oven")
    assert not state.must_unlearn
    editor.undo(listed(editor)["Oven had a plug on plugs/7"])
    assert state.must_unlearn


def test_a_round_is_dropped_if_one_of_its_lessons_is_undone_meanwhile(tmp_path):
    before = Learning(Folder(tmp_path, "home"), LearningSettings(), taught(LESSONS).state)
    editor = taught(LESSONS)
    editor.unmark("Sauna")
    assert take_result("home", before, Result(reason="", model="a"), editor.state) == "unchanged"
    assert editor.state.learned is None


def test_a_review_is_due_at_once_when_the_shared_weights_have_changed(tmp_path):
    month = {"given": "", "now_ts": START, "minutes": 40_000}
    before = Learning(Folder(tmp_path, "home"), LearningSettings(), LearningState(), **month)
    after = replace(before, state=LearningState())
    take_result("home", before, Result(reason=""), after.state)
    assert not after.is_due
    after.state.review.weights += 1
    assert after.is_due


def test_an_appliance_goes_with_its_last_lesson_and_frees_its_name():
    editor = new_editor()
    editor.mark("Сауна", 0, 600)
    editor.name("Сауна", "Spa")
    editor.merge("unnamed_1", "Spa")
    editor.unmark("Spa")
    assert (listed(editor), editor.state.forgotten()) == ({}, [])
    editor.name("unnamed_1", "Spa")
    editor.mark("Печь", 0, 600)
    assert editor.state.former_labels == {"appliance_1": "Spa"}  # for its history
    assert editor.state.labels() == {"unnamed_1": "Spa", "appliance_2": "Печь"}


def test_a_kind_that_is_listed_again_is_a_second_appliance():
    editor = new_editor()
    for text in ("fridge=90", "fridge=150", "car=ev_charger", "car=ev_charger=7kW", "ev_charger"):
        editor.kinds(text)
    editor.kinds("ev_charger")
    assert [text.removeprefix("The home has: ") for text in listed(editor)] == [
        "Fridge (90 W)",
        "Fridge 2 (150 W)",
        "Car (EV charger, 7,000 W)",
        "EV charger",
        "EV charger 2",
    ]


@pytest.mark.parametrize("label", ["Other", " OTHER", "Always on", "always-on", "load_w"])
def test_no_appliance_is_named_as_a_part_of_the_load(label):
    for lesson in (lambda e: e.name("fridge", label), lambda e: e.mark(label, 0, 60)):
        with pytest.raises(InputError, match="choose another name"):
            lesson(new_editor())


def test_the_configuration_adds_its_lessons_once_and_an_undone_one_stays_out():
    editor, sources = new_editor(), [{"topic": "plugs/7", "appliance": "oven"}]
    editor.configure(MeterSettings(kinds="kettle, fridge", sources=sources))
    editor.undo(listed(editor)["The home has: Kettle"])
    for _ in range(2):
        editor.state = LearningState.model_validate_json(editor.state.model_dump_json())
        editor.configure(MeterSettings(kinds="kettle, fridge=90", sources=sources))
    assert list(listed(editor)) == ["Oven has a plug on plugs/7", "The home has: Fridge (90 W)"]
    editor.start_afresh(60)
    with pytest.raises(InputError, match="the configuration lends that plug"):
        editor.undo(None)


def test_an_undone_plug_takes_only_its_own_minutes_with_it(tmp_path):
    editor, folder = new_editor(), Folder(tmp_path, "home")
    for editor.now_ts, topic in ((0, "plugs/7"), (600, "plugs/wrong")):
        editor.lend("Oven", SourceSettings(topic=topic))
    folder.plugs.add("oven", [(60, 2000), (660, 5)])
    before = editor.state.model_copy(deep=True)
    editor.undo(None)
    folder.forget_plugs(before, editor.state)
    assert folder.plugs.read("oven").tolist() == [[60, 2000]]


def test_no_id_of_the_old_home_is_given_out_in_the_new():
    editor = taught(LESSONS)
    editor.start_afresh(100_000)
    editor.state.take_discoveries([found(1)], 0)
    assert (list(editor.state.entries), listed(editor)) == (["unnamed_3"], {})
    assert editor.state.former_labels["unnamed_1"] == "Pump"
    with pytest.raises(InputError, match="in the old home"):
        editor.mark("Sauna", 0, 600)


def test_every_sort_of_lesson_in_format_1_becomes_a_line(tmp_path):
    stored = Path(__file__).parents[1] / "core/released/format-1/state/learning"
    shutil.copytree(stored, tmp_path / "learning")
    folder = Folder(tmp_path, "home")
    data = orjson.loads((folder.path / "notebook.json").read_bytes())
    car = {"label": "Car", "kind": "ev_charger", "watts": 7000, "absences": [[0, 60]]}
    data["entries"] |= {
        "car": {"lesson": {"name": "car", **car}, "has_had_plug": True},
        "saw": {"lesson": {"name": "saw", "switches": [[0, 180]]}, "merged_into": "car"},
    }
    data |= {"serving": 2, "held_ts": START, "watch": {"appliance": "A", "on_ts": 1, "before_w": 2}}
    (folder.path / "notebook.json").write_bytes(orjson.dumps(data))
    folder.save(folder.load())
    state = folder.load()
    for name, entry in data["entries"].items():
        record = state.entries[name]
        assert record.lesson.model_dump(mode="json", exclude_defaults=True) == entry["lesson"]
        for field, default in (
            ("is_dismissed", False),
            ("merged_into", ""),
            ("has_had_plug", False),
        ):
            assert getattr(record, field) == entry.get(field, default)
    assert (state.watch.appliance, state.last_discovery) == ("A", 2)
    assert {path.stem for path in folder.path.glob("*.model")} == {"served", "version-2"}
    Editor(state, None, builtin()).unmark("Tea urn")
    assert state.must_unlearn


@pytest.mark.usefixtures("no_learning")
def test_a_new_home_gets_nothing_of_the_old_whose_history_stays(embedded, state_dir, long_home):
    home = long_home.rows(list(range(RECORDED_MIN + 400)))
    home.minutes[RECORDED_MIN + 20 :, POWER_W] = [50 + row % 3 for row in range(380)]

    def old_days(s):
        wait_for(lambda: not s.served.running.reviser.waiting)
        span = {"start": START, "stop": START + 7 * 86_400}
        return [s.http.get(path, params=span).json() for path in ("days", "runs")]

    def last_window(s):
        return s.listener.payloads("wattsplit/home/window")[-1]

    with learning_service(embedded, state_dir, home) as s:
        s.feed(20)
        before, window = old_days(s), last_window(s)
        assert s.appliances()["kettle"]["last_week"]["runs"] > 10
        s.teach("mark", "Tea", "5:00", "9:00")
        with pytest.raises(InputError, match="add --yes"):
            s.teach("fresh-start")
        assert "Undone: Tea ran" in s.teach("fresh-start", "--yes")
        assert s.appliances() == {}
    with learning_service(embedded, state_dir, home, s.sent) as s:  # before its next reading
        assert s.feed(380)["always_on_w"] == 51
        assert old_days(s) == before
        assert (s.appliances(), s.lessons()) == ({}, {})
        wait_for(lambda: 0 < s.state()["history_minutes"] <= 380)
        replies = s.listener.payloads("wattsplit/home/reply")
        assert [each["id"] for each in replies].count("fresh-start") == 1
        assert last_window(s)["import_kwh"] > window["import_kwh"] > 0
