"""Scores as rows of text, for the terminal and for the page."""

from wattsplit_models.scoring import Scores, cell, known_mean


def score_rows(
    names: tuple[str, ...], scores: Scores, title: str = "Appliance"
) -> list[tuple[str, ...]]:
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
        (measure, *(cell(value, form) for value in (*each, whole)))
        for measure, form, each, whole in measures
    ]
    return list(zip((title, *names, "All"), *columns, strict=True))
