"""What the page and the command line show of a meter's learning, as JSON."""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import Any

import numpy as np

from wattsplit.learning import wording
from wattsplit.learning.learner import Learner
from wattsplit.learning.schedule import Learning
from wattsplit.learning.taught import ApplianceRecord, Finding
from wattsplit_models.appliance import stretches, title
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.hindsight.tuned import LOST_TUNING, is_outdated
from wattsplit_models.kinds import KINDS
from wattsplit_models.model import Model

Json = dict[str, Any]

USUAL_SHARE = 0.75  # of the runs, in the usual hours
MOST_USUAL_HOURS = 12


def describe(
    learner: Learner, meter: str, model: Model | None, hidden: set[str], zone: tzinfo
) -> Json:
    """`model` is the one that the meter has now."""
    learning, model = learner.meters[meter], model or Model.blank()
    state, phase = learning.state, learning.phase
    if state.since_ts >= max(learning.now_ts, 1) and not learning.given:
        hidden = set(KINDS)  # the new home has shown nothing yet
    entries = {
        name: ApplianceRecord(lesson=Lesson(name=name))
        for name in model.names
        if name not in hidden and not _is_leaving(learning, name)
    }
    if not learning.why_fixed:
        entries |= {name: record for name, record in state.entries.items() if _is_listed(record)}
    if (
        state.learned
        and state.learned.model not in ("", model.id)
        and phase.waiting_for == "review"
    ):
        phase = phase._replace(text="its new model takes over at the next reading")
    if learning.why_fixed and is_outdated(model.hindsight):
        phase = phase._replace(text=f"{phase.text}; and {LOST_TUNING}")
    appliances = [
        _appliance(learning, record, model, zone)
        | {"plug": _plug(learning, record, learner.plugs.text(meter, name))}
        for name, record in entries.items()
    ]
    return {
        **phase._asdict(),
        "progress": learning.turn.progress,
        "history_minutes": learning.minutes,
        "needed_minutes": learning.needed_minutes,
        "drift": state.drift,
        "review": state.review and {"ts": state.review.ts, "reason": state.review.reason},
        "next_review_ts": learning.next_review_ts,
        "learned_model": state.learned and state.learned.model,
        "since_ts": state.since_ts or None,
        "lessons": [] if learning.why_fixed else _lessons(learning, model, zone),
        "watch": state.watch and state.watch.model_dump(),
        "appliances": appliances,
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


def _lessons(learning: Learning, model: Model, zone: tzinfo) -> list[Json]:
    """The latest first."""
    state = learning.state
    renamed = {line.appliance for line in state.taught}  # the model has their new names
    own_labels = {each.name: each.label for each in model.appliances if each.name not in renamed}
    texts = wording.lines(state, own_labels, zone)
    return [
        line.model_dump(include={"id", "ts", "action", "appliance", "span"})
        | {"text": texts[line.id]}
        for line in reversed(state.taught)
    ]


def _is_leaving(learning: Learning, name: str) -> bool:
    """Its lessons are undone, and the model has it only until the next round."""
    state = learning.state
    return name in state.former_labels and (state.must_unlearn or not learning.given)


def _is_listed(record: ApplianceRecord) -> bool:
    if record.found:
        return record.is_wanted or record.found.is_seen or not record.is_active
    return record.is_taught or record.has_had_plug or not record.is_active


def _appliance(learning: Learning, record: ApplianceRecord, model: Model, zone: tzinfo) -> Json:
    state, lesson, name = learning.state, record.lesson, record.lesson.name
    labels = {each.name: each.label for each in model.appliances}
    labels |= {} if learning.why_fixed else state.labels()
    if record.is_active:
        stand = "counted" if name in model.names else "waiting"
        stand = stand if record.is_wanted else "proposed"
    else:
        stand = "dismissed" if record.is_dismissed else "merged"
    problem = state.review and not learning.has_news and state.review.problems.get(name)
    origin = model.info.get("labels", {}).get(name, {})
    return {
        "id": name,
        "label": title(name, labels.get(name, "")),
        "is_unnamed": record.is_unnamed,
        "is_removable": _is_listed(record) or (not learning.given and name in KINDS),
        "state": stand,
        "merged_into": record.merged_into or None,
        "kind": lesson.kind or None,
        "watts": lesson.watts,
        "marks": lesson.marks,
        "absences": lesson.absences,
        "switches": lesson.switches,
        "note": (record.is_active and (problem or origin.get("note"))) or None,
        "found": record.found and _found(record.found, zone),
    }


def _found(finding: Finding, zone: tzinfo) -> Json:
    found, offset = finding.discovery, datetime.fromtimestamp(finding.ts, zone).utcoffset()
    offset_s = int(offset.total_seconds()) if offset else 0
    return found.model_dump(exclude={"id", "signature", "hours"}) | {
        "hours": np.roll(found.hours, offset_s // 3600).tolist(),
        "usual_hours": usual_hours(found.hours, offset_s),
    }


def _plug(learning: Learning, record: ApplianceRecord, text: str) -> Json | None:
    if not record.has_had_plug:
        return None
    minutes = None
    with suppress(OSError):
        minutes = learning.folder.plugs.count(record.lesson.name)
    return {"topic": record.plug and record.plug.topic, "minutes": minutes, "text": text}
