"""Fits kinds to a home: the level of each, and which of them gave each burst.

Kinds that nobody asked for take part too, so that a dishwasher's bursts do not pass for the
washing machine's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.catalogue import builtin
from wattsplit_models.catalogue.kind import Kind, log_normal
from wattsplit_models.discovery.matching import Scene
from wattsplit_models.discovery.signature import Run, Signature

LEAST_EVIDENCE = 7.0  # the log odds that a kind must add if nobody asked for it
LEAST_RUNS = 3
RATING_SD = 0.05  # a rating plate against what the appliance draws from this home's supply
TELLTALES = {230: ("kettle", "dishwasher", "washing_machine"), 120: ("dishwasher", "tumble_dryer")}
FAVOUR = 0.7  # log odds for an appliance that the home is known to have
HOPEFUL = 0.2  # a newcomer starts as if it gave most of the bursts like its own


class Fit(NamedTuple):
    signature: Signature
    runs: list[Run]
    evidence: float = 0  # the runs' log odds


def fit_home(
    scene: Scene, asked: Sequence[Kind | Signature], others: Sequence[Kind], volts: int
) -> list[Fit]:
    """A fit for each of `asked`, and then for those of `others` that the load shows."""
    board = _Board(scene, len(asked))
    _fill(board, [k.at(volts) if isinstance(k, Kind) else k for k in (*asked, *others)])
    return [
        Fit(signature, runs := board.runs[key], sum(board.worth[run].sum() for run in runs))
        for key, signature in sorted(board.signatures.items())
    ]


def supply_volts(scene: Scene) -> int:
    """120 or 230, by the appliances that only one of the two supplies can feed."""
    evidence = {}
    for volts, names in TELLTALES.items():
        fits = fit_home(scene, [builtin()[name] for name in names], [], volts)
        # Too many runs are another appliance's: a heat pump can pass for a dishwasher.
        evidence[volts] = sum(
            fit.evidence
            for fit in fits
            if len(fit.runs) <= 3 * fit.signature.kind.runs_per_week * max(scene.weeks, 0.5)
        )
    return 120 if evidence[120] > evidence[230] + LEAST_EVIDENCE else 230


class _Board:
    """The signatures so far, and which bursts each holds. Keys below `asked` were asked for."""

    def __init__(self, scene: Scene, asked: int) -> None:
        self.scene, self.asked = scene, asked
        self.signatures: dict[int, Signature] = {}
        self.runs: dict[int, list[Run]] = {}
        self.worth = np.zeros(len(scene.bursts))  # each burst's log odds with its owner
        self.price = scene.log_usual(self.worth > 0, HOPEFUL)  # what a newcomer must beat

    def add(self, key: int, signature: Signature) -> None:
        self.signatures[key] = signature
        self._share(HOPEFUL)
        self.refine()

    def refine(self) -> None:
        bursts, weeks = self.scene.bursts, self.scene.weeks
        for _ in range(2):
            for key, runs in self.runs.items():
                self.signatures[key] = self.signatures[key].refit(bursts, runs, weeks)
            log_usual = self._share(1)
        hopeful = self.scene.log_usual(self.worth > 0, HOPEFUL)
        self.price = np.where(self.worth > 0, log_usual + self.worth, hopeful)

    def _share(self, share: float) -> Array:
        """Kinds with longer chains of bursts go later, and take a burst only if they gain by it."""
        log_usual = self.scene.log_usual(self.worth > 0, share)
        self.worth, owner = np.zeros(len(log_usual)), np.full(len(log_usual), -1)
        found = {}
        for key, signature in sorted(self.signatures.items(), key=lambda item: item[1].kind.bursts):
            favour = FAVOUR if key < self.asked else 0
            price = log_usual + np.where(self.worth == 0, -favour, self.worth)
            found[key], scores = self.scene.match(signature, price)
            if found[key]:
                members, sizes = np.concatenate(found[key]), [len(run) for run in found[key]]
                self.worth[members] += np.repeat(scores / sizes, sizes)
                owner[members] = key
        self.runs = {
            key: [run[owner[run] == key] for run in runs if owner[run[0]] == key]
            for key, runs in found.items()
        }
        return log_usual


def _fill(board: _Board, given: list[Kind | Signature]) -> None:
    """Add the kind with most evidence, refit, and repeat."""
    kinds = {key: kind for key, kind in enumerate(given) if isinstance(kind, Kind)}
    for key, signature in enumerate(given):
        if isinstance(signature, Signature):
            board.add(key, signature)
    # A kind's evidence falls as others are added, so stale figures serve as upper bounds.
    bounds = dict.fromkeys(kinds, np.inf)
    while bounds:
        is_early = min(bounds) < board.asked
        # Any single burst passes for many kinds, so only a whole cycle may go before those asked.
        pool = [key for key in bounds if not is_early or key < board.asked or kinds[key].motor]
        fresh: dict[int, Signature] = {}
        while (best := max(pool, key=bounds.__getitem__)) not in fresh:
            is_asked = best < board.asked
            rivals = [] if is_asked else list(board.signatures.values())
            price = board.price - FAVOUR if is_asked else board.price
            bounds[best], fresh[best] = _search(board.scene, kinds[best], price, rivals)
        if best < board.asked or bounds[best] >= LEAST_EVIDENCE:
            board.add(best, fresh[best])
        elif not is_early:
            break
        del bounds[best]
    board.refine()


def _search(
    scene: Scene, kind: Kind, price: Array, rivals: list[Signature]
) -> tuple[float, Signature]:
    """The evidence for the kind at its best level, and its signature there."""
    centre_w, sd = log_normal(kind.watts, RATING_SD)
    best = (-np.inf, Signature.of(kind, centre_w))
    for watts in _levels(scene, kind, centre_w * np.exp(-2.5 * sd), centre_w * np.exp(2.5 * sd)):
        signature = Signature.of(kind, watts)
        if any(_are_twins(signature, rival) for rival in rivals):
            continue
        runs, scores = scene.match(signature, price)
        if len(runs) >= (LEAST_RUNS if rivals else 1):
            # Poisson at the rate seen, which may lie a factor of e or so from the catalogue's.
            surplus = np.log(len(runs) / (kind.runs_per_week * scene.weeks))
            evidence = scores.sum() + len(runs) * (surplus - 1) - surplus**2 / 2
            evidence += _level_prior(kind, watts)
            if evidence > best[0]:
                best = (float(evidence), signature)
    return best


def _levels(scene: Scene, kind: Kind, low_w: float, high_w: float) -> list[float]:
    """The few heights at which bursts of about the kind's length gather."""
    bursts = scene.bursts
    centre_min, sd = log_normal(kind.minutes, 0.2)
    fits = np.abs(np.log(bursts.minutes / centre_min)) < 2.5 * sd
    log_w = scene.log_w[fits & ~bursts.is_brief & (bursts.watts > low_w) & (bursts.watts < high_w)]
    levels: list[float] = []
    while len(log_w) and len(levels) < 6:
        log_w = np.sort(log_w)
        width = 1.5 * kind.variation
        lows, highs = np.searchsorted(log_w, [log_w - width, log_w + width])
        peak = np.argmax(highs - lows)
        level = np.median(log_w[lows[peak] : highs[peak]])
        levels.append(float(np.exp(level)))
        log_w = log_w[np.abs(log_w - level) > 2 * width]
    return levels


def _level_prior(kind: Kind, watts: float) -> float:
    centre_w, sd = log_normal(kind.watts, RATING_SD)
    return float(-0.5 * (np.log(watts / centre_w) / sd) ** 2 - np.log(sd / RATING_SD))


def _are_twins(new: Signature, old: Signature) -> bool:
    """Whether the new one could only split the old one's runs between them."""
    is_alike = new.is_like(old) and new.is_like(Signature.of(old.kind, old.watts[0]))
    return is_alike and not (new.kind.motor and new.kind.name != old.kind.name)
