"""The figures in docs/accuracy.md, on real homes.

learning.py discovery HOME.csv APPLIANCE    withhold its column, discover it, and name it
learning.py plugs HOME.csv [DAYS ...]       lend every appliance a plug for some days
learning.py adapt METERS.csv                the mains is the sum of the file's columns
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from wattsplit.importing.homes import read_home
from wattsplit.importing.options import FileOptions
from wattsplit_models.adaptation.replay import decode_adapting
from wattsplit_models.adaptation.retraining import with_columns
from wattsplit_models.adaptation.review import review
from wattsplit_models.adaptation.teaching import train_taught
from wattsplit_models.appliance import describe
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.minutes import DAY_S, TS
from wattsplit_models.scoring import measure


def days_of(home):
    return (home.minutes[:, TS] - home.minutes[0, TS]) // DAY_S


def split(home, days):
    return home.rows(days_of(home) < days), home.rows(days_of(home) >= days)


def score(model, first, rest):
    """On and off are told apart at the thresholds that the true columns give in training."""
    on_w = [describe("", column).on_w for column in first.power_w.T]
    estimate = decode(model, rest.minutes).settled.estimate
    order = [model.names.index(name) for name in rest.names]
    return measure(rest.power_w, estimate[:, order, WATTS], np.array(on_w))


def discovery(path, withheld):
    first, rest = split(read_home([path]), 28)
    columns = dict(zip(first.names, first.power_w.T, strict=True))
    del columns[withheld]
    model, mains = train_taught(with_columns(first, columns)), with_columns(first, {})
    found = review(mains, current=model, known=(), effort=0).discoveries
    for each in found:
        print(f"{each.kind}? {each.runs} runs of {each.minutes:.0f} min at {each.watts:.0f} W")
    proposed = next(each for each in found if each.kind == withheld)
    outcome = review(mains, [proposed.lesson(withheld)], model)
    print(outcome.verdict)
    for name, candidate in ("before", model), ("named", outcome.model):
        known = [n for n in first.names if n in candidate.names]
        then, later = (
            with_columns(home, {n: home.power_w[:, home.names.index(n)] for n in known})
            for home in (first, rest)
        )
        scores = score(candidate, then, later)
        print(
            name,
            *(
                f"{n} {e:.1f}% F1 {f:.2f};"
                for n, e, f in zip(known, scores.errors, scores.f1, strict=True)
            ),
        )


def plugs(path, *lent_days):
    first, rest = split(read_home([path]), 28)
    for days in map(int, lent_days or (1, 3, 7, 28)):
        lent = replace(
            first, power_w=np.where(days_of(first)[:, None] < days, first.power_w, np.nan)
        )
        scores = score(review(lent).model, first, rest)
        print(f"{days:2} days: error {scores.error:.1f}%  F1 {scores.mean_f1:.2f}", flush=True)


def adapt(path):
    first, rest = split(read_home([path], FileOptions(columns={"power_w": "appliances"})), 14)
    model = train_taught(first)
    times_s = [time.process_time()]
    fixed = decode(model, rest.minutes)
    times_s.append(time.process_time())
    adapted, reviews = decode_adapting(model, rest.minutes)
    times_s.append(time.process_time())
    months = rest.minutes[:, TS].astype("datetime64[s]").astype("datetime64[M]")
    print("month    fixed  --adapt")
    for name, rows in [*((str(m), months == m) for m in np.unique(months)), ("all", slice(None))]:
        truth_w, on_w = rest.power_w[rows], np.zeros(len(rest.names))
        errors = [
            measure(truth_w, each.settled.estimate[rows, :, WATTS], on_w).error
            for each in (fixed, adapted)
        ]
        print(f"{name:8} {errors[0]:5.2f} {errors[1]:8.2f}")
    verdicts = [each.verdict.accepted for each in reviews if each.verdict]
    print(f"{len(reviews)} reviews, {len(verdicts)} candidates, {sum(verdicts)} accepted")
    print("CPU: fixed {:.0f} s, --adapt {:.0f} s".format(*np.diff(times_s)))


if __name__ == "__main__":
    figures = {"discovery": discovery, "plugs": plugs, "adapt": adapt}
    if len(sys.argv) < 3 or sys.argv[1] not in figures:
        sys.exit(__doc__)
    figures[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
