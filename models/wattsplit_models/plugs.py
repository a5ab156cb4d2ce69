"""Appliances that smart plugs measure. Their watts stand, and the engine splits what is left.

The minutes of a model with plugs have a further column for each, after WIDTH: its watts, or NaN
where the estimate is to stand.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.appliance import Appliance
from wattsplit_models.arrays import Array
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS, Engine
from wattsplit_models.engines.hybrid import Hybrid
from wattsplit_models.model import Model

ON_W, PAUSE_MIN = 10.0, 5  # of an appliance that no model knows yet


def with_plugs(model: Model, names: Iterable[str], labels: Mapping[str, str] = {}) -> Model:
    """The model with plugs on these appliances, and no others. It gains those that it lacks."""
    base = model.unplugged or model
    if not (listed := list(names)):
        return base
    plugs = _appliances(listed, base)
    new = [
        Appliance(name, ON_W, PAUSE_MIN, labels.get(name, ""))
        for name in plugs
        if name not in base.names
    ]
    return replace(base, appliances=(*base.appliances, *new), plugs=plugs, unplugged=base)


def _appliances(names: list[str], model: Model) -> tuple[str, ...]:
    """A plug joins an appliance that is known by a like name: "Washer" is `washing_machine`."""
    from wattsplit_models.catalogue import ALIASES, key  # loads pydantic, which decoding need not

    known = {key(text): a.name for a in model.appliances for text in (a.label, a.name) if text}
    for place, name in enumerate(names):
        twin = known.get(key(name)) or known.get(ALIASES.get(key(name), ""))
        if twin and name not in model.names and twin not in names:
            names[place] = twin
    return tuple(names)


def unmeasured(minutes: Array) -> Array:
    """(n, WIDTH) prepared minutes, as they would be without the appliances that were measured."""
    rest, load_w = minutes[:, : m.WIDTH].copy(), minutes[:, m.LOAD_W]
    rest[:, m.LOAD_W] = np.maximum(load_w - np.nansum(minutes[:, m.WIDTH :], axis=1), 0)
    rest[:, m.LOAD_CURRENT_A] *= (rest[:, m.LOAD_W] + 1) / (load_w + 1)
    return rest


def engine_without(model: Model, is_measured: Array) -> Engine:
    """Told that these of its plugs' appliances are gone from the load, it looks to the others."""
    names, engine = (model.unplugged or model).names, model.engine
    gone = [names.index(name) for name in compress(model.plugs, is_measured) if name in names]
    return engine.without(gone) if gone and isinstance(engine, Hybrid) else engine


def overlay(model: Model, minutes: Array, estimate: Array) -> Array:
    """The estimate of a model with plugs, from its engine's of the `unmeasured` minutes.

    Unmetered panels give at least what the plugs need, so this may raise PV_CLEAR_W in place.
    """
    whole = np.zeros((len(minutes), len(model.names), 3))
    whole[:, :, CONFIDENCE] = 0.5  # nothing is known of one that has only a quiet plug
    whole[:, : estimate.shape[1]] = estimate
    plug_w = np.full(whole.shape[:2], np.nan)
    plug_w[:, list(map(model.names.index, model.plugs))] = minutes[:, m.WIDTH :]
    is_measured = ~np.isnan(plug_w)
    measured_w, clear_w = np.nansum(plug_w, axis=1), minutes[:, m.PV_CLEAR_W]
    needed_w = measured_w - minutes[:, m.LOAD_W] + minutes[:, m.PV_W]
    np.fmax(clear_w, needed_w, out=clear_w, where=(clear_w > 0) & (measured_w > 0))
    # Where the load is short, estimates give way before measurements.
    guessed_w = np.where(is_measured, 0, whole[:, :, WATTS].clip(min=0))
    room_w = np.maximum(_load_under_w(minutes, clear_w) - measured_w, 0)
    share = np.minimum(room_w / np.maximum(guessed_w.cumsum(axis=1)[:, -1], 1e-9), 1)
    guessed_w *= np.where(is_measured.any(axis=1), share, 1)[:, None]
    whole[:, :, WATTS] = np.where(is_measured, plug_w, guessed_w)
    is_on = plug_w > [each.on_w for each in model.appliances]
    whole[is_measured, STATE], whole[is_measured, CONFIDENCE] = is_on[is_measured], 1
    return whole


def most_load_w(minutes: Array) -> Array:
    """(n,) what the load may be. Unmetered panels are known only by what the home has left."""
    clear_w = minutes[:, m.PV_CLEAR_W]
    return _load_under_w(minutes, np.where(clear_w > 0, 2 * clear_w + 500, 0))


def _load_under_w(minutes: Array, sun_w: Array) -> Array:
    return minutes[:, m.LOAD_W] + np.fmax(sun_w - minutes[:, m.PV_W].clip(0), 0)
