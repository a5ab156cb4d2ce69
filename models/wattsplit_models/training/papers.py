"""Fits what the papers' engines are made from."""

from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array, Arrays, nest
from wattsplit_models.engine import Progress
from wattsplit_models.hmm.fitting import fit_chain, unmetered_w
from wattsplit_models.home import Home
from wattsplit_models.pattern.extraction import fit_patterns


def fit_arrays(home: Home, on_w: Array, progress: Progress) -> Arrays:
    chain = fit_chain(home, on_w, progress)
    progress(0.9)
    patterns = fit_patterns(home.minutes[:, m.TS], home.power_w, on_w, unmetered_w(home))
    progress(1.0)
    return nest("hmm", chain) | nest("pattern", patterns)
