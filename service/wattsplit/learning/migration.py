"""Format 1 stored each appliance as its lessons had left it. They become lines of the list."""

from collections.abc import Iterator
from typing import Any

from wattsplit.learning.state import Learned, LearningState
from wattsplit.learning.taught import RANGES, Finding, Taught
from wattsplit_models.appliance import title
from wattsplit_models.discovery.lessons import ID_PREFIX, Lesson


def from_format_1(data: dict[str, Any]) -> LearningState:
    """The version that was served stays, as the learned model."""
    entries = data.get("entries", {})
    found = {
        name: Finding(
            discovery=e["found"], ts=e.get("found_ts", 0), is_seen=e.get("is_seen", False)
        )
        for name, e in entries.items()
        if e.get("found")
    }
    same = ("configured_kinds", "configured_plugs", "base", "review", "drift", "watch")
    state = LearningState(
        found=found,
        last_discovery=max((int(name.removeprefix(ID_PREFIX)) for name in found), default=0),
        **{key: data[key] for key in same if key in data},
    )
    for name, entry in entries.items():
        for line in _lines(name, entry):
            state.add(line)
    if serving := data.get("serving"):
        state.learned = Learned(file=f"version-{serving}.model", lessons=state.shaping())
    if state.review:
        state.review.digest = state.digest()
    return state


def _lines(name: str, entry: dict[str, Any]) -> Iterator[Taught]:
    lesson = Lesson.model_validate(entry["lesson"])
    about: dict[str, Any] = {"appliance": name}
    if lesson.label == title(name) and not entry.get("found"):  # it was added under that name
        about["label"] = lesson.label
    elif lesson.label:
        yield Taught(action="name", label=lesson.label, **about)
    elif entry.get("found") and entry.get("is_wanted", True):
        yield Taught(action="count", **about)
    if lesson.kind or lesson.watts:
        yield Taught(action="kind", kind=lesson.kind, watts=lesson.watts, **about)
    for action, field in RANGES.items():
        for span in getattr(lesson, field):
            yield Taught(action=action, span=span, **about)
    if entry.get("has_had_plug"):
        plug = entry.get("plug")
        yield Taught(action="lend", plug=plug, is_taken_back=not plug, **about)
    if into := entry.get("merged_into"):
        yield Taught(action="merge", into=into, **about)
    if entry.get("is_dismissed"):
        yield Taught(action="dismiss", **about)
