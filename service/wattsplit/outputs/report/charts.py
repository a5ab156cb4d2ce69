"""Truth against estimate as inline SVG. The plot stretches to any width; its labels do not."""

from html import escape

import numpy as np

from wattsplit_models.appliance import stretches
from wattsplit_models.arrays import Array

HEIGHT = 500  # steps on the vertical axis


def chart(
    title: str, truth: Array, estimate: Array, unit: str, ticks: list[tuple[float, str]]
) -> str:
    """Both series are (slots,), with NaN for gaps. A tick is a share of the width, and a label."""
    top = _round_up(max(np.nan_to_num(truth).max(), np.nan_to_num(estimate).max(), 1e-3))
    levels = "".join(
        f"<span>{top * share:,.6g}{' ' + unit if share == 1 else ''}</span>"
        for share in (1, 0.5, 0)
    )
    grid = "".join(f"M0 {y}H{len(truth)}" for y in (0, HEIGHT // 2, HEIGHT))
    labels = "".join(f'<span style="left:{share:.1%}">{text}</span>' for share, text in ticks)
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<div class="chart"><div class="y">{levels}</div>'
        f'<svg viewBox="0 0 {len(truth)} {HEIGHT}" preserveAspectRatio="none" role="img" '
        f'aria-label="{escape(title)}">'
        f'<path class="grid" d="{grid}"/>'
        f'<path class="truth" d="{_steps(truth / top, is_filled=True)}"/>'
        f'<path class="estimate" d="{_steps(estimate / top, is_filled=False)}"/>'
        f'</svg><div class="x">{labels}</div></div></figure>'
    )


def _round_up(value: float) -> float:
    decade = 10 ** np.floor(np.log10(value))
    return float(
        decade * next(step for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * decade >= value)
    )


def _steps(shares: Array, *, is_filled: bool) -> str:
    heights, path = np.rint(HEIGHT * (1 - np.nan_to_num(shares))).astype(int), []
    for start, stop in zip(*stretches(~np.isnan(shares)), strict=True):
        path.append(
            f"M{start} {HEIGHT}V{heights[start]}" if is_filled else f"M{start} {heights[start]}"
        )
        changes = start + 1 + np.flatnonzero(np.diff(heights[start:stop]))
        path += [f"H{x}V{heights[x]}" for x in changes]
        path.append(f"H{stop}V{HEIGHT}Z" if is_filled else f"H{stop}")
    return "".join(path)
