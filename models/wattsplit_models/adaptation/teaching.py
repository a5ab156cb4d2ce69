"""Training from measured columns and lessons together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wattsplit_models.adaptation.exemplars import remember
from wattsplit_models.adaptation.relabel import residual_shares
from wattsplit_models.arrays import Array
from wattsplit_models.catalogue import Catalogue, builtin
from wattsplit_models.discovery.guessing import guess
from wattsplit_models.discovery.labelling import Labelled, Origin, label
from wattsplit_models.discovery.lessons import Lesson
from wattsplit_models.engine import DEFAULT_ENGINE
from wattsplit_models.generation import Generation
from wattsplit_models.home import Home
from wattsplit_models.minutes import LOAD_W, TS
from wattsplit_models.model import Model
from wattsplit_models.revision import with_kinds
from wattsplit_models.training import train

RESIDUAL_MIN = 56 * 1440  # enough to measure the usual residual, however long the data


def train_taught(
    home: Home,
    lessons: Sequence[Lesson] = (),
    catalogue: Catalogue | None = None,
    engine: str = DEFAULT_ENGINE,
    **options: Any,
) -> Model:
    """Train on the home's columns and on those that the lessons give. `options` go to `train`."""
    home = home.usable()
    labelled = Labelled(home, home.power_w, {})
    if lessons:
        prepared = _prepared(home, Generation.fit(home, options.get("location")))
        catalogue = catalogue or builtin()
        guesses = guess(prepared, lessons, catalogue)
        labelled = label(home, prepared[:, LOAD_W], lessons, catalogue, guesses)
    model = train(labelled.home, engine, **options)
    return annotate(model, labelled)


def annotate(model: Model, labelled: Labelled) -> Model:
    """The model with its appliances' labels, where their watts came from, and its memory."""
    home = labelled.home.rows(slice(-RESIDUAL_MIN, None))
    origins = {name: labelled.origins.get(name, Origin()) for name in model.names}
    usual = residual_shares(
        home.minutes[:, TS], _prepared(home, model.generation)[:, LOAD_W], home.power_w
    )
    memory = {
        appliance.name: {"echo": round(float(share), 4), "runs": remember(appliance, power_w)}
        for appliance, share, power_w in zip(
            model.appliances, usual, labelled.real_w.T, strict=True
        )
    }
    labels = {name: origin.model_dump(exclude={"label"}) for name, origin in origins.items()}
    appliances = tuple(replace(a, label=origins[a.name].label) for a in model.appliances)
    info = model.info | {"labels": labels, "memory": memory}
    model, guesses = replace(model, appliances=appliances, info=info), labelled.guesses
    # The shared network knows nothing of plugs and marks, so those appliances are the engine's.
    kinds = {
        name: kind
        for name, kind in guesses.kinds.items()
        if name in origins and origins[name].source == "hindsight"
    }
    return with_kinds(model, kinds, guesses.has, guesses.lacks) if guesses.kinds else model


def _prepared(home: Home, generation: Generation) -> Array:
    minutes = home.minutes.copy()
    generation.prepare(generation.start(), minutes)
    return minutes
