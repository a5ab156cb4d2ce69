"""Scores as rows of text, for the terminal and for the page."""

import math

from wattsplit_models.scoring import Scores, known_mean


def cell(value: float | None, form: str) -> str:
    return "-" if value is None or math.isnan(value) else format(value, form)


def score_rows(names: tuple[str, ...], scores: Scores) -> list[tuple[str, ...]]:
    """The header, a row for each appliance, and one for all."""
    measures = (
        ("Misassigned", ".1%", scores.errors / 100, scores.error / 100),
        ("F-score", ".3f", scores.f1, scores.mean_f1),
        ("State accuracy", ".1%", scores.state_accuracy, known_mean(scores.state_accuracy)),
        ("MAE W", ",.1f", scores.mae_w, known_mean(scores.mae_w)),
        ("RMSE W", ",.1f", scores.rmse_w, known_mean(scores.rmse_w)),
        ("NRMSE", ".1%", scores.normalised_rmse, known_mean(scores.normalised_rmse)),
        ("True kWh", ",.2f", scores.true_kwh, scores.true_kwh.sum()),
        ("Est. kWh", ",.2f", scores.estimated_kwh, scores.estimated_kwh.sum()),
    )
    columns = [
        (title, *(cell(value, form) for value in (*each, whole)))
        for title, form, each, whole in measures
    ]
    return list(zip(("Appliance", *names, "All"), *columns, strict=True))
