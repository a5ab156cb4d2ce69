"""What each part of the hybrid engine is worth, its calibration, and slower meters.

    python benchmarks/accuracy.py parts HOME.csv:DAYS ...
    python benchmarks/accuracy.py periods HOME.csv:DAYS ...

Each home is real, with sub-meters. It trains on its first DAYS and is scored on the rest.
Cells are misassigned energy in percent, live / settled.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from wattsplit.importing.homes import read_home
from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import WATTS
from wattsplit_models.engines.hybrid import Hybrid, to_arrays
from wattsplit_models.hmm.fitting import unmetered_w
from wattsplit_models.hybrid import chain, remix, viterbi
from wattsplit_models.scoring import as_slower, measure
from wattsplit_models.training import train
from wattsplit_models.training.calibration import calibration_error, verdicts

FIELDS = [m.CURRENT_A, m.VOLTAGE_V, m.REACTIVE_VAR]
REMAINDER = [viterbi.CHANGE, viterbi.LEVEL, viterbi.SHARING, viterbi.PERSISTENCE]


def errors(model, test):
    on_w = np.zeros(len(test.names))
    stages = decode(model, test.minutes)
    return " / ".join(
        f"{measure(test.power_w, stage.estimate[:, :, WATTS], on_w).error:.1f}" for stage in stages
    )


def calibration(model, test):
    """The expected calibration error, and the same among the doubtful minutes alone."""
    on_w = np.array([appliance.on_w for appliance in model.appliances])
    overall, doubtful = [], []
    for stage in decode(model, test.minutes):
        confidence, is_right = verdicts(stage, test, on_w)
        unsure = confidence < 0.9
        overall.append(f"{calibration_error(confidence, is_right):.3f}")
        doubtful.append(f"{calibration_error(confidence[unsure], is_right[unsure]):.3f}")
    return " / ".join(overall), " / ".join(doubtful)


def without_fields(home):
    minutes = home.minutes.copy()
    minutes[:, FIELDS] = np.nan
    return replace(home, minutes=minutes)


def muted(evidence_weights, columns):
    evidence_weights = np.array(evidence_weights)
    evidence_weights[columns] = 0
    return {"settings.trust": evidence_weights}


def parts(known, test, effort):
    model = train(known, effort=effort)
    engine, evidence_weights = model.engine, model.engine.settings.evidence_weights

    def changed(arrays):
        return errors(replace(model, engine=Hybrid(engine.arrays | arrays)), test)

    yield "The whole engine", errors(model, test)
    yield "No remainder tracking", changed(muted(evidence_weights, REMAINDER))
    prepared = replace(known, minutes=decode(model, known.minutes).live.minutes)
    with patch.object(chain, "DWELL_EDGES_MIN", ()):
        plain = chain.fit_chain(engine.states, known.power_w, unmetered_w(prepared))
    yield (
        "No dwell times",
        changed(to_arrays(engine.weights, engine.states, plain, engine.settings, {})),
    )
    yield (
        "No transitions or remainder",
        changed(muted(evidence_weights, [*REMAINDER, viterbi.TRANSITION])),
    )
    no_heads = {"network.heads": np.zeros_like(engine.weights.heads)}
    alone = np.array(chain.EVIDENCE_WEIGHTS[0.0])
    alone[viterbi.TRANSITION] = 1
    yield "No learned scores", changed(no_heads | muted(alone, [viterbi.NETWORK]))
    with patch.object(remix, "UNCHANGED", 1):
        yield "No remixing", errors(train(known, effort=effort), test)
    if len(engine.settings.columns):
        plain_model = train(without_fields(known), effort=effort)
        yield "No current or reactive power", errors(plain_model, test)
        yield "Those fields lost after training", errors(model, without_fields(test))
    overall, doubtful = calibration(model, test)
    yield "Calibration error", overall
    yield "Calibration error below 0.9", doubtful


def periods(known, test, effort):
    usual = train(known, effort=effort, assess=False)
    yield "1 minute", errors(usual, test)
    for minutes in (2, 5, 15):
        slow_known, slow_test = (as_slower(home, minutes * m.MINUTE_S) for home in (known, test))
        model = train(slow_known, effort=effort, assess=False)
        yield f"{minutes} minutes", errors(model, slow_test)
        yield f"{minutes} minutes, trained at 1", errors(usual, slow_test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["parts", "periods"])
    parser.add_argument("homes", nargs="+", metavar="HOME.csv:DAYS")
    parser.add_argument("--effort", type=float, default=0.45, help="1 is what `train` spends")
    args = parser.parse_args()
    columns = {}
    for text in args.homes:
        path, _, days = text.rpartition(":")
        home = read_home([Path(path)])
        is_known = home.minutes[:, m.TS] < home.minutes[0, m.TS] + float(days) * m.DAY_S
        table = parts if args.table == "parts" else periods
        columns[Path(path).stem] = dict(
            table(home.rows(is_known), home.rows(~is_known), args.effort)
        )
    print("| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for row in max(columns.values(), key=len):
        print(f"| {row} |", " | ".join(cells.get(row, "") for cells in columns.values()), "|")


if __name__ == "__main__":
    main()
