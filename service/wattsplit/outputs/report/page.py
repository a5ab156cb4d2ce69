"""The report: one HTML file with no script and nothing to fetch."""

from datetime import UTC, datetime
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from wattsplit.outputs.report.charts import chart
from wattsplit.outputs.report.pooled import Pooled
from wattsplit.outputs.report.tables import score_rows
from wattsplit.outputs.stages import STAGES
from wattsplit.store.atomic import replacing
from wattsplit_models.arrays import Array
from wattsplit_models.evaluation import Evaluation
from wattsplit_models.minutes import DAY_S, MINUTE_S, TS, WATT_MINUTES_PER_KWH
from wattsplit_models.scoring import Scores, cell

DAY_MINUTES = DAY_S // MINUTE_S
_HOURS = [(hour / 24, f"{hour:02}:00") for hour in range(0, 24, 4)]
_PLOTS = """<h2>Truth against estimate</h2>
<p><span class="key"></span> measured &ensp; <span class="key line"></span> {} estimate.
The median day ranks the days on which the appliance ran by the share misassigned.
The worst day has the most kWh misassigned.</p>"""


def write_report(evaluation: Evaluation, title: str, method: str, path: Path) -> None:
    home = evaluation.home
    ts = home.minutes[:, TS]
    scores = {stage: evaluation.scores(stage) for stage in reversed(evaluation.estimate_w)}
    plotted = next(iter(scores))  # the one with the most hindsight
    facts = (
        f"Estimates of {method}. A reading every {home.period_s:g} s; "
        f"{len(ts):,} minutes are scored, {_span(ts)}."
    )
    plots = (_appliance(evaluation, plotted, i, scores[plotted]) for i in range(len(home.names)))
    details = _folds(evaluation) if len(evaluation.folds) > 1 else ""
    details += _PLOTS.format(plotted) + "".join(plots)
    _write(path, title, facts, home.names, scores, details)


def write_meters_report(pooled: Pooled, title: str, method: str, path: Path) -> None:
    stages = list(reversed(pooled.stages))
    facts = f"Estimates of {method}, for {len(pooled.meters):,} meters. --meter plots one of them."
    details = "".join(
        f"<h2>{stage.capitalize()}, by meter</h2>{_table(pooled.meter_rows(stage))}"
        for stage in stages
    )
    _write(path, title, facts, pooled.names, {s: pooled.by_appliance(s) for s in stages}, details)


def _write(
    path: Path,
    title: str,
    facts: str,
    names: tuple[str, ...],
    scores: dict[str, Scores],
    details: str,
) -> None:
    tiles = [(cell(one.error / 100, ".1%"), f"misassigned, {s}") for s, one in scores.items()]
    tiles += [(cell(one.mean_f1, ".3f"), f"F-score, {s}") for s, one in scores.items()]
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        facts=escape(facts),
        tiles="".join(f"<div><b>{figure}</b>{label}</div>" for figure, label in tiles),
        stages="".join(
            f"<h2>{stage.capitalize()}</h2><p>{STAGES.get(stage, '')}</p>"
            + _table(score_rows(names, one), "totals")
            for stage, one in scores.items()
        ),
        details=details,
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _date(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, UTC):%Y-%m-%d}"


def _span(ts: Array) -> str:
    return " to ".join(dict.fromkeys((_date(ts[0]), _date(ts[-1]))))


def _table(rows: list[tuple[str, ...]], kind: str = "") -> str:
    lines = (
        "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row)
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    )
    return (
        f'<div class="wide"><table class="{kind}"><tr>{"</tr><tr>".join(lines)}</tr></table></div>'
    )


def _folds(evaluation: Evaluation) -> str:
    stages = evaluation.estimate_w
    rows = [("Held out", *(f"{what}, {s}" for what in ("Misassigned", "F-score") for s in stages))]
    for fold in evaluation.folds:
        scores = [evaluation.scores(stage, fold) for stage in stages]
        errors = (cell(one.error / 100, ".1%") for one in scores)
        f1s = (cell(one.mean_f1, ".3f") for one in scores)
        rows.append((_span(evaluation.home.minutes[fold, TS]), *errors, *f1s))
    return f"<h2>Folds</h2>{_table(rows)}"


def _appliance(evaluation: Evaluation, stage: str, index: int, scores: Scores) -> str:
    """Its energy by day, a typical day and its worst. The days are chosen by rule, not by eye."""
    home, on_w = evaluation.home, evaluation.on_w[index]
    is_known = ~np.isnan(home.power_w[:, index])
    if not is_known.any():
        return ""
    ts, truth_w = home.minutes[is_known, TS], home.power_w[is_known, index]
    estimate_w = evaluation.estimate_w[stage][is_known, index]
    first_s = ts[0] // DAY_S * DAY_S
    days = ((ts - first_s) // DAY_S).astype(int)

    def daily_kwh(power_w: Array) -> Array:
        kwh = np.bincount(days, power_w) / WATT_MINUTES_PER_KWH
        return np.where(np.bincount(days), kwh, np.nan)

    def day_chart(label: str, day: int) -> str:
        slots = np.full((2, DAY_MINUTES), np.nan)
        rows = days == day
        slots[:, (ts[rows] % DAY_S // MINUTE_S).astype(int)] = truth_w[rows], estimate_w[rows]
        energy = f"{true_kwh[day]:.2f} kWh used, {missed_kwh[day]:.2f} misassigned"
        title = f"{label}, {_date(first_s + day * DAY_S)}: {energy}"
        return chart(title, slots[0], slots[1], "W", _HOURS)

    true_kwh, missed_kwh = daily_kwh(truth_w), daily_kwh(np.abs(estimate_w - truth_w))
    charts, worst = [], int(np.nanargmax(missed_kwh))
    ran = np.unique(days[truth_w > on_w])
    if len(ran):
        typical = ran[np.argsort(missed_kwh[ran] / true_kwh[ran])[len(ran) // 2]]
        charts += [day_chart("Median day", typical)] if typical != worst else []
    charts.append(day_chart("Worst day", worst))
    marks = {len(true_kwh) * third // 3 for third in range(3)}
    ticks = [(day / len(true_kwh), _date(first_s + day * DAY_S)) for day in sorted(marks)]
    charts.append(chart("Energy by day", true_kwh, daily_kwh(estimate_w), "kWh", ticks))
    return (
        f"<section><h3>{escape(home.names[index])}</h3>"
        f"<p>{cell(scores.errors[index] / 100, '.1%')} misassigned, "
        f"F-score {cell(scores.f1[index], '.3f')}. On above {on_w:g} W.</p>"
        f"{''.join(charts)}</section>"
    )
