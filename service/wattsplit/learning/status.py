"""What the page and the command line show of a meter's learning, as JSON."""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from wattsplit.core.jobs import BLANK
from wattsplit.learning.lessons import shown
from wattsplit.learning.notebook import Entry
from wattsplit.learning.pupil import Pupil
from wattsplit_models.appliance import stretches
from wattsplit_models.discovery.lessons import Discovery, Lesson
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model

Json = dict[str, Any]

USUAL_SHARE = 0.75  # of the runs, in the usual hours
MOST_USUAL_HOURS = 12


def describe(pupil: Pupil, model: Model | None, zone: tzinfo) -> Json:
    """`model` is the one that the meter has now."""
    phase = pupil.phase  # first, so that it never speaks of a round that `book` lacks
    book, model = pupil.book, model or Model.blank()
    entries = {name: Entry(lesson=Lesson(name=name)) for name in model.names}
    if not pupil.refusal:
        entries |= {name: entry for name, entry in book.entries.items() if _is_listed(entry)}
    own = [{"number": 0, "ts": None, "names": None, "reason": "your own model file"}]
    versions = own * (book.base != BLANK) + [each.model_dump() for each in book.versions]
    return {
        **phase._asdict(),
        "progress": pupil.progress,
        "history_minutes": pupil.minutes,
        "needed_minutes": pupil.needed_minutes,
        "drift": book.drift,
        "review": book.review and {"ts": book.review.ts, "reason": book.review.reason},
        "next_review_ts": pupil.next_review_ts,
        "serving": book.serving,
        "versions": [] if pupil.refusal else versions[::-1],
        "watch": book.watch and book.watch.model_dump(),
        "appliances": [_appliance(pupil, entry, model, zone) for entry in entries.values()],
    }


def usual_hours(hours: tuple[int, ...], offset_s: int) -> list[str]:
    """The few local hours in which most runs start, from counts by UTC hour. [] if any will do."""
    counts = np.roll(hours, offset_s // 3600)
    # Of hours with equal counts, those among busy ones come first.
    order = np.argsort(-(counts + (np.roll(counts, 1) + np.roll(counts, -1)) / (counts.sum() + 1)))
    size = int(np.searchsorted(np.cumsum(counts[order]), USUAL_SHARE * counts.sum())) + 1
    is_usual = np.isin(np.arange(24), order[:size])
    is_usual |= np.roll(is_usual, 1) & np.roll(is_usual, -1)
    first = int(is_usual.argmin())  # start at a quiet hour, so that a night is one stretch
    spans = np.column_stack(stretches(np.roll(is_usual, -first))) + first
    if is_usual.sum() > MOST_USUAL_HOURS or len(spans) > 3:
        return []
    minute = offset_s % 3600 // 60
    return sorted("-".join(f"{hour % 24:02}:{minute:02}" for hour in span) for span in spans)


def _is_listed(entry: Entry) -> bool:
    if entry.found:
        return entry.is_wanted or entry.is_seen or not entry.is_active
    return entry.is_taught or entry.has_had_plug or not entry.is_active


def _appliance(pupil: Pupil, entry: Entry, model: Model, zone: tzinfo) -> Json:
    book, lesson, name = pupil.book, entry.lesson, entry.lesson.name
    labels = {each.name: each.label for each in model.appliances}
    labels |= {} if pupil.refusal else book.labels()
    if entry.is_active:
        state = "counted" if name in model.names else "waiting" if entry.is_wanted else "proposed"
    else:
        state = "dismissed" if entry.is_dismissed else "merged"
    problem = book.review and not pupil.has_news and book.review.problems.get(name)
    origin = model.info.get("labels", {}).get(name, {})
    return {
        "id": name,
        "label": shown(name, labels.get(name, "")),
        "is_unnamed": entry.is_unnamed,
        "is_removable": _is_listed(entry),
        "state": state,
        "merged_into": entry.merged_into or None,
        "kind": lesson.kind or None,
        "watts": lesson.watts,
        "marks": lesson.marks,
        "absences": lesson.absences,
        "switches": lesson.switches,
        "note": (entry.is_active and (problem or origin.get("note"))) or None,
        "found": entry.found and _found(entry.found, entry.found_ts, zone),
        "plug": _plug(pupil, entry) if entry.has_had_plug else None,
    }


def _found(found: Discovery, ts: int, zone: tzinfo) -> Json:
    offset = datetime.fromtimestamp(ts, zone).utcoffset()
    offset_s = int(offset.total_seconds()) if offset else 0
    return found.model_dump(exclude={"id", "signature", "hours"}) | {
        "hours": np.roll(found.hours, offset_s // 3600).tolist(),
        "usual_hours": usual_hours(found.hours, offset_s),
    }


def _plug(pupil: Pupil, entry: Entry) -> Json:
    name, minutes = entry.lesson.name, None
    with suppress(OSError, InputError):
        minutes = pupil.folder.plugs.count(name)
    plug = pupil.plugs.get(name)
    if not plug:
        text = "taken back"
    elif plug.problem:
        text = plug.problem
    elif plug.power_w is not None:
        text = f"it reads {plug.power_w:,.0f} W"
    elif plug.messages:
        text = "its messages hold no power that can be read: give its preset, or another topic"
    else:
        text = "listening, and nothing heard yet" if plug.is_listening else "connecting"
    return {"topic": entry.plug and entry.plug.topic, "minutes": minutes, "text": text}
