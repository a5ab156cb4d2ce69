"""Turns lessons into columns of watts, as if each appliance had had a plug."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.appliance import describe, stretches
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.catalogue import Catalogue
from wattsplit_models.catalogue.kind import Kind, Record
from wattsplit_models.discovery.examples import targets
from wattsplit_models.discovery.fitting import Fit, fit_home, supply_volts
from wattsplit_models.discovery.guessing import NO_GUESSES, Guesses
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.discovery.matching import Scene
from wattsplit_models.discovery.signature import Signature
from wattsplit_models.discovery.synthetic import draw_run, scatter
from wattsplit_models.discovery.tracing import excess_w, trace_w
from wattsplit_models.errors import InputError
from wattsplit_models.generation.remix import with_load
from wattsplit_models.home import Home

ENOUGH_RUNS = 6  # with fewer, drawn runs make up the number
WATCHED_RUNS = 60  # the same, for an appliance of no kind that was only watched
LOW_SUPPLY_V = 160  # a higher reading may still be both halves of a 120 V supply


class EmptyLesson(InputError):
    def __init__(self, appliance: str) -> None:
        super().__init__(
            f"nothing is known of {appliance}: give its kind or its watts, "
            "or mark a time in this data at which it ran"
        )
        self.appliance = appliance


class Origin(Record):
    """Where an appliance's watts came from. Scores are true scores only if they were measured."""

    source: str = (
        "measured"  # or partly measured, hindsight, catalogue, taught, discovered or adapted
    )
    note: str = ""
    runs: int | None = None  # found in the load
    watts: int | None = None
    label: str = ""
    lesson: str = ""  # a digest of what was told, to notice a change

    @classmethod
    def adapted(cls, label: str = "", lesson: str = "") -> "Origin":
        note = "an earlier model's output, corrected by the meter"
        return cls(source="adapted", note=note, label=label, lesson=lesson)


class Labelled(NamedTuple):
    home: Home  # with any drawn runs in both its load and its columns
    real_w: Array  # the columns without them
    origins: dict[str, Origin]  # of the columns that are not as measured
    guesses: Guesses = NO_GUESSES

    @property
    def has_own_labels(self) -> bool:
        """Whether a meter gave any."""
        return any(
            self.origins.get(n, Origin()).source.endswith("measured") for n in self.home.names
        )


def label(
    home: Home,
    load_w: Array,
    lessons: Sequence[Lesson],
    catalogue: Catalogue,
    guesses: Guesses,
    adapted: Arrays | None = None,
) -> Labelled:
    """The home with a column for each lesson. Measured watts stand; a lesson fills their holes.

    Where a trusted model gives an appliance's `adapted` watts, its lesson only amends them.
    So with `guesses`, but the load is also searched for runs like any that were shown.
    """
    adapted = adapted or {}
    columns = dict(zip(home.names, home.power_w.T.astype(float), strict=True))
    unknown_w = np.full(len(load_w), np.nan)
    plugs = {lesson.name: columns.get(lesson.name, unknown_w) for lesson in lessons}
    origins = {lesson.name: Origin(label=lesson.label) for lesson in lessons}
    lessons = [lesson for lesson in lessons if np.isnan(plugs[lesson.name]).any()]
    if not lessons:
        return Labelled(home, home.power_w, origins)
    is_known = [name not in {lesson.name for lesson in lessons} for name in home.names]
    scene = Scene(home.minutes[:, m.TS], load_w, np.nansum(home.power_w[:, is_known], axis=1))
    is_low = np.count_nonzero(home.minutes[:, m.VOLTAGE_V] < LOW_SUPPLY_V) > len(load_w) / 2
    volts = 120 if is_low else supply_volts(Scene(scene.ts, load_w))
    guessed = {name: power_w for name, power_w in guesses.power_w.items() if name not in adapted}

    def search_for(lesson: Lesson) -> list[Kind | Signature]:
        plug_w = plugs[lesson.name]
        if lesson.name in adapted:
            return list(lesson.signatures)
        if lesson.name in guessed and not lesson.has_examples and np.isnan(plug_w).all():
            is_missed = guesses.kinds[lesson.name] in guesses.has and not guessed[lesson.name].any()
            if not is_missed:
                return []
        return targets(scene, lesson, plug_w, catalogue)

    wanted = list(map(search_for, lessons))
    asked = [target for each in wanted for target in each]
    taken = {(t.kind if isinstance(t, Signature) else t).name for t in asked} | set(home.names)
    others = [kind for kind in catalogue.values() if kind.name not in taken]
    all_fits, rng = (
        iter(fit_home(scene, asked, others, volts) if asked else []),
        np.random.default_rng(0),
    )
    drawn = {}
    for lesson, its_targets in zip(lessons, wanted, strict=True):
        fits = [_without_absences(scene, next(all_fits), lesson) for _ in its_targets]
        plug_w = plugs[lesson.name]
        least_w = (guessed | adapted).get(lesson.name)
        found_w = _found_w(
            scene, fits, lesson, np.zeros(len(load_w)) if least_w is None else least_w
        )
        origin = origins[lesson.name] = _origin(lesson, fits, its_targets, plug_w, volts)
        # With nothing to search for, a plug's holes stay unknown.
        is_searched = bool(fits) or found_w.any() or least_w is not None
        columns[lesson.name] = power_w = np.where(np.isnan(plug_w) & is_searched, found_w, plug_w)
        if lesson.name in adapted:
            origins[lesson.name] = Origin.adapted(label=lesson.label, lesson=origin.lesson)
        elif lesson.name in guessed and not fits:
            origins[lesson.name] = _guessed_origin(origin, power_w)
        elif fits:
            runs_w = _drawn_runs(fits[0], lesson, origin.runs or 0, rng)
            drawn[lesson.name] = scatter(runs_w, (power_w == 0) & np.isnan(plug_w), rng)
        elif np.isnan(power_w).all():
            raise EmptyLesson(lesson.name)
    _give_way(columns, [name for name, one in origins.items() if one.source == "hindsight"], load_w)
    real_w = np.column_stack(list(columns.values())).astype(np.float32)
    drawn_w = np.column_stack([drawn.get(name, np.zeros(len(load_w))) for name in columns])
    minutes, power_w = with_load(home.minutes, drawn_w.sum(axis=1)), real_w + drawn_w
    home = replace(home, minutes=minutes, names=tuple(columns), power_w=power_w.astype(np.float32))
    return Labelled(home, real_w, origins, guesses)


def _guessed_origin(origin: Origin, power_w: Array) -> Origin:
    if origin.source != "catalogue":
        return origin
    appliance = describe("", power_w)
    starts, stops = stretches(power_w > appliance.on_w)
    runs = len(starts) - int((starts[1:] - stops[:-1] <= appliance.pause_min).sum())
    watts = round(np.quantile(power_w[power_w > appliance.on_w], 0.95)) if runs else None
    note = f"{runs} {'run' if runs == 1 else 'runs'} of up to {watts} W found in hindsight"
    note = note if runs else "no run was found in hindsight"
    found = {"source": "hindsight", "note": note, "runs": runs, "watts": watts}
    return origin.model_copy(update=found)


def _give_way(columns: Arrays, guessed: list[str], load_w: Array) -> None:
    """Where the load has no room for all, what users measured or taught stands."""
    taken_w = np.nansum([w for name, w in columns.items() if name not in guessed], axis=0)
    wanted_w = np.maximum(sum(columns[name] for name in guessed), 1e-9)
    room = np.minimum((load_w - taken_w) / wanted_w, 1)
    for name in guessed:  # with less than half the room, it was the same run
        columns[name] = columns[name] * np.where(room > 0.5, room, 0)


def _without_absences(scene: Scene, fit: Fit, lesson: Lesson) -> Fit:
    starts, stops = scene.spans(fit.runs).T
    is_denied = np.zeros(len(starts), bool)
    for rows in map(scene.rows, lesson.absences):
        is_denied |= (starts < rows.stop) & (stops > rows.start)
    return Fit(fit.signature, [fit.runs[i] for i in np.flatnonzero(~is_denied)])


def _found_w(scene: Scene, fits: list[Fit], lesson: Lesson, least_w: Array) -> Array:
    power_w = np.maximum(sum(trace_w(scene, fit) for fit in fits), least_w)
    for rows in map(scene.rows, lesson.marks + lesson.switches):
        shown_w = excess_w(scene, rows)
        if power_w[rows].sum() < 0.3 * shown_w.sum():  # the user knows better than the match
            power_w[rows] = shown_w
    for rows in map(scene.rows, lesson.absences):
        power_w[rows] = 0
    return power_w


def _drawn_runs(fit: Fit, lesson: Lesson, found: int, rng: np.random.Generator) -> list[Array]:
    signature = fit.signature
    if lesson.switches and not (lesson.marks or signature.kind.name):
        # The watch showed its watts, and nothing of how long it runs.
        of_any_length = Signature.of(signature.kind, signature.watts[0])
        return [draw_run(of_any_length, rng) for _ in range(WATCHED_RUNS - found)]
    return [_draw(fit, rng) for _ in range(ENOUGH_RUNS - found)]


def _draw(fit: Fit, rng: np.random.Generator) -> Array:
    """With no run to go by, the level may be any of the kind's."""
    if fit.runs:
        return draw_run(fit.signature, rng)
    kind = fit.signature.kind
    return draw_run(Signature.of(kind, rng.uniform(*kind.watts)), rng)


def _origin(
    lesson: Lesson, fits: list[Fit], wanted: Sequence[Kind | Signature], plug_w: Array, volts: int
) -> Origin:
    runs = sum(len(fit.runs) for fit in fits)
    watts = round(max(fits, key=lambda fit: len(fit.runs)).signature.watts[0]) if runs else None
    if not fits:
        note = "it has no steady level to search for, so only the times shown teach it"
    elif not runs:
        note = "no run was found, so drawn runs alone teach it: type its watts, or mark a run"
    else:
        note = f"{runs} run{'s' if runs > 1 else ''} of about {watts} W found in the load"
        if runs < ENOUGH_RUNS:
            note += ", and more drawn like them"
    if any(isinstance(kind, Kind) and kind.watts_120v for kind in wanted):
        note = f"at {volts} V, {note}"
    if not np.isnan(plug_w).all():
        source = "partly measured"
    elif lesson.marks or lesson.switches or lesson.absences:
        source = "taught"
    else:
        source = "discovered" if lesson.signatures else "catalogue"
    told = lesson.model_dump_json(exclude={"name", "label"}, exclude_defaults=True)
    digest = hashlib.sha256(told.encode()).hexdigest()[:12] if told != "{}" else ""
    return Origin(
        source=source, note=note, runs=runs, watts=watts, label=lesson.label, lesson=digest
    )
