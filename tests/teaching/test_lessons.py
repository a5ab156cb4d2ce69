"""The learning state's rules and its storage."""

import pytest

from teaching.parts import found
from wattsplit.learning.folder import Folder
from wattsplit.learning.lessons import Editor
from wattsplit.learning.state import LearningState
from wattsplit.learning.status import usual_hours
from wattsplit.learning.taught import Taught
from wattsplit.settings.config import load_config
from wattsplit.settings.sources import SourceSettings
from wattsplit_models.catalogue import builtin
from wattsplit_models.discovery.lessons import parse_kinds
from wattsplit_models.errors import InputError


@pytest.fixture
def editor():
    state = LearningState()
    state.take_discoveries([found(1), found(2, 1200, "microwave"), found(3, 900, "toaster")], 0)
    for name in state.found:
        state.add(Taught(action="count", appliance=name))
    return Editor(state, (), builtin())


def taught(state):
    return {lesson.name: len(lesson.signatures) for lesson in state.lessons()}


def test_a_name_changes_no_lesson_and_finds_its_appliance(editor):
    digest = editor.state.digest()
    editor.name("Unnamed 1", "  Tea   urn ")
    assert (editor.state.labels(), editor.state.digest()) == ({"unnamed_1": "Tea urn"}, digest)
    assert editor.find("TEA_URN") == "unnamed_1"
    for label in ("tea urn", "unnamed_3", "", "x" * 61, "a\x1b[2Jb"):
        with pytest.raises(InputError, match=r"another appliance|printable"):
            editor.name("unnamed_2", label)


def test_merges_chain_and_are_undone(editor):
    digest = editor.state.digest()
    editor.merge("unnamed_1", "unnamed_2")
    editor.merge("unnamed_2", "unnamed_3")
    assert taught(editor.state) == {"unnamed_3": 3}
    with pytest.raises(InputError, match="Unnamed 1 is merged: undo that first"):
        editor.merge("unnamed_3", "unnamed_1")
    editor.restore("unnamed_2")
    assert (taught(editor.state), editor.state.forgotten()) == (
        {"unnamed_2": 2, "unnamed_3": 1},
        ["unnamed_1"],
    )
    editor.restore("unnamed_1")
    assert editor.state.digest() == digest


def test_a_discovery_waits_for_a_name_and_a_dismissed_one_stays_out(editor):
    state = editor.state
    editor.dismiss("unnamed_1")
    state.take_discoveries([found(number, 100 * number) for number in range(1, 20)], 100)
    assert list(taught(state)) == ["unnamed_2", "unnamed_3"]
    assert state.entries["unnamed_2"].found.discovery.watts == 1200
    editor.name("unnamed_9", "Pump")
    assert list(taught(state)) == ["unnamed_2", "unnamed_3", "unnamed_9"]


def test_the_built_in_kinds_can_be_named_denied_dismissed_and_added_to():
    state = LearningState()
    state.take_discoveries([found(1)], 0)
    editor = Editor(state, None, builtin())
    editor.name("Fridge", "Cooler")
    editor.mark("dishwasher", 0, 60, is_absence=True)
    editor.dismiss("EV charger")
    editor.name("unnamed_1", "Kettle")
    assert state.labels() == {"fridge": "Cooler"}
    assert taught(state) == {"dishwasher": 0, "kettle": 1}
    assert state.forgotten() == ["unnamed_1", "ev_charger"]


def test_a_listed_kind_names_its_discovery_unless_the_watts_differ(editor):
    editor.kinds("kettle, toaster=1500")
    assert editor.state.labels() == {"unnamed_1": "Kettle"}
    assert list(editor.state.entries) == ["unnamed_1", "unnamed_2", "unnamed_3", "toaster"]


@pytest.mark.parametrize(
    ("label", "name"),
    [("Hot tub", "hot_tub"), ("Other!", "appliance_1"), ("Чайник", "appliance_1"),
     ("../x/#", "x"), ("unnamed 9", "appliance_1"), ("3D printer", "appliance_1")],
)  # fmt: skip
def test_a_new_appliance_gets_a_plain_id(editor, label, name):
    editor.mark(label, 0, 60)
    assert editor.state.labels() == {name: label}


def test_the_state_survives_storage_and_has_a_version(editor, tmp_path):
    editor.mark("Hot tub", 0, 60)
    editor.lend("unnamed_1", SourceSettings(topic="a/b", preset="tasmota"))
    folder = Folder(tmp_path, "home")
    folder.save(editor.state)
    loaded = folder.load()
    assert (loaded.model_dump(), loaded.digest()) == (
        editor.state.model_dump(),
        editor.state.digest(),
    )
    (folder.path / "notebook.json").write_text('{"version": 3}')
    assert folder.load() == LearningState()
    assert "format 3: upgrade" in folder.damage


@pytest.mark.parametrize(
    "text",
    ["kettle=2800, Washing machine", "[kettle=2.8kW, washing_machine]",
     "{kettle: 2800, washing_machine: }", "[{Kettle: 2800 W}, washing-machine]"],
)  # fmt: skip
def test_kinds_are_read_however_they_are_listed(text, tmp_path):
    (path := tmp_path / "a.yaml").write_text(f"meters:\n  home:\n    kinds: {text}\n")
    lessons = parse_kinds(load_config(path).meters["home"].kinds, builtin())
    assert [(each.kind, each.watts) for each in lessons] == [
        ("kettle", 2800),
        ("washing_machine", None),
    ]


def test_usual_hours_are_local():
    hours = [0] * 24
    hours[21:24], hours[9] = [5, 5, 5], 1
    assert usual_hours(hours, 0) == ["21:00-00:00"]
    assert usual_hours(hours, 2 * 3600) == ["23:00-02:00"]
    assert usual_hours(hours, -3 * 3600 - 1800) == ["17:30-20:30"]
    assert usual_hours([2] * 24, 0) == []
