"""Splits each change at the meter between the load and unmetered panels.

A switching Kalman filter with one guess for each band of load. From minute to minute the load
stays put or jumps to a band, and the light drifts or meets a cloud's edge. Later minutes
choose between the guesses: appliances hold a level and go back to the floor, and clouds do not.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel, vector_kernel

BAND_EDGES_W = np.array([-40, 90, 250, 550, 1000, 1650, 2400, 3300, 4600, 9000.0])  # over the floor
BANDS = len(BAND_EDGES_W) - 1

# `habits` is (BANDS + 3, BANDS): the chance of a jump from each band to each, then these rows.
MEAN_W, VARIANCE, SHARE = range(BANDS, BANDS + 3)

# `guesses` is (4, BANDS), flat, then the sky's slow volatility: the light's usual change.
_WEIGHT, _PV, _PV_VARIANCE, _VOLATILITY, _SLOW_VOLATILITY = range(0, 5 * BANDS, BANDS)
GUESSES_SIZE = _SLOW_VOLATILITY + 1

_QUIET_W = 4.0  # how much a load that stays put moves in a minute
_QUIET_SHARE = 0.01
_JUMP_W, _JUMP_SHARE = 40.0, 0.03  # a larger move counts as a jump
_PULL = 0.02  # back to its band's mean
_DRIFT = 0.7  # of the light in a minute, in units of volatility
_LEAST_DRIFT = 0.0075
_EDGE_CHANCE = 0.0005
_EDGE_PER_VOLATILITY = 1.0
_EDGE_SD = 0.19  # of the clear-sky output
_EDGE_KEEP = 0.52
_EDGE_MEAN = 0.6
_VOLATILITY_RATE = 0.3
_SLOW_RATE = 0.04
_DARKEST = 0.1  # the least share of the clear-sky output that is common
_DARK_COST = 0.5
_SLACK = 0.012  # how firm the clear-sky limit is
_MODEL_SD = 0.02  # for what the filter takes as known: the floor and the envelope
_NEGLIGIBLE = 1e-5


def learn_habits(above_floor_w: Array) -> Array:
    """How a load moves between bands: from its minutes, (n,), and a day's worth of a usual home."""
    widths_w = np.diff(BAND_EDGES_W)
    middles_w = BAND_EDGES_W[:-1] + widths_w / 2
    usual = np.array([560, 400, 200, 100, 60, 60, 40, 15, 5.0])
    leaving = np.array([0.05, 0.07, 0.1, 0.2, 0.25, 0.2, 0.25, 0.3, 0.3])
    landing = usual * leaving / (usual * leaving).sum()

    band = np.searchsorted(BAND_EDGES_W[1:-1], above_floor_w)
    jumped = np.abs(np.diff(above_floor_w)) > _JUMP_W + _JUMP_SHARE * np.abs(above_floor_w[:-1])
    jumps = np.bincount((band[:-1] * BANDS + band[1:])[jumped], minlength=BANDS**2)
    counts = np.bincount(band, minlength=BANDS) + usual
    chances = (jumps.reshape(BANDS, BANDS) + np.outer(usual * leaving, landing)) / counts[:, None]
    mean_w = (np.bincount(band, above_floor_w, BANDS) + usual * middles_w) / counts
    squares = np.bincount(band, (above_floor_w - mean_w[band]) ** 2, BANDS)
    variance = squares / counts + (widths_w / 3.5) ** 2
    return np.vstack([chances, mean_w, variance, counts / counts.sum()])


@kernel
def restart(
    guesses: Array, habits: Array, above_w: float, clear_w: float, pv_w: float, volatility: float
) -> None:
    """Start from a known output, or from none if `pv_w` is NaN. `above_w` is net less floor."""
    for j in range(BANDS):
        implied_w = habits[MEAN_W, j] - above_w
        is_known = not np.isnan(pv_w)
        mean_w = pv_w if is_known else min(max(implied_w, 0.0), clear_w)
        miss = (implied_w - mean_w) ** 2 / habits[VARIANCE, j]
        guesses[_WEIGHT + j] = habits[SHARE, j] / (1 + miss / 4) ** 4
        guesses[_PV + j] = mean_w
        guesses[_PV_VARIANCE + j] = 0.0 if is_known else min(habits[VARIANCE, j], clear_w**2 / 9)
        guesses[_VOLATILITY + j] = volatility
    guesses[_SLOW_VOLATILITY] = volatility


@vector_kernel
def step(
    guesses: Array, habits: Array, before_w: float, now_w: float, clear_w: float, rise: float
) -> tuple[float, float]:
    """The panels' output and its standard deviation.

    `before_w` and `now_w` are net power less the load's floor. `rise` is the ratio of this minute's
    clear-sky output to the last one's.
    """
    sums = np.zeros((4, BANDS))  # weight, and weighted PV, its square and volatility
    total = 0.0
    for i in range(BANDS):
        total += guesses[_WEIGHT + i]
    for i in range(BANDS):
        weight = guesses[_WEIGHT + i] / total
        if weight < _NEGLIGIBLE:
            continue
        pv_w, variance = guesses[_PV + i], guesses[_PV_VARIANCE + i]
        volatility = guesses[_VOLATILITY + i]
        scale_w = pv_w + 0.1 * clear_w + 20
        mixed = 0.5 * (volatility + guesses[_SLOW_VOLATILITY])
        edge_chance = min(_EDGE_CHANCE + _EDGE_PER_VOLATILITY * mixed, 0.4)
        quiet_w = _QUIET_W + _QUIET_SHARE * abs(pv_w + before_w)
        stay_chance = 1.0
        for j in range(BANDS):
            stay_chance -= habits[i, j]
        for is_edge in range(2):
            # The new output is keep * old + add_w, give or take sky_w.
            if is_edge:
                chance, sky_w = edge_chance, _EDGE_SD * clear_w
                keep, add_w = _EDGE_KEEP, (1 - _EDGE_KEEP) * _EDGE_MEAN * clear_w
            else:
                chance, sky_w = 1 - edge_chance, scale_w * (_DRIFT * volatility + _LEAST_DRIFT)
                keep, add_w = rise, 0.0
            for option in range(BANDS + 1):
                # The new load is hold * old + (1 - hold) * its band's mean.
                if option == BANDS:
                    j, hold, prior, load_variance = i, 1 - _PULL, stay_chance, quiet_w**2
                else:
                    j, hold = option, 0.0
                    prior, load_variance = habits[i, j], habits[VARIANCE, j]
                slope = hold - keep
                surprise_w = now_w + add_w - slope * pv_w - hold * before_w
                surprise_w -= (1 - hold) * habits[MEAN_W, j]
                spread = slope**2 * variance + load_variance + sky_w**2
                if surprise_w**2 > 25 * spread and not (is_edge and option >= BANDS - 1):
                    continue  # the two widest options always count, so that some weight is left
                precision = 1 / spread
                covariance = keep * slope * variance - sky_w**2
                new_w = keep * pv_w + add_w + covariance * precision * surprise_w
                new_variance = max(keep**2 * variance + sky_w**2 - covariance**2 * precision, 0.0)
                possible_w = min(max(new_w, 0.0), clear_w)
                miss = surprise_w**2 * precision
                miss += (new_w - possible_w) ** 2 / (new_variance + (_SLACK * clear_w + 10) ** 2)
                miss += _DARK_COST * max(1 - possible_w / (_DARKEST * clear_w), 0.0)
                fit = weight * chance * prior * np.sqrt(precision) / (1 + miss / 15) ** 8
                moved_w = abs(possible_w - rise * pv_w)
                unseen_w = 0.8 * sky_w * np.sqrt(1 - min(sky_w**2 * precision, 1.0))
                change = min(max(moved_w, unseen_w) / scale_w, 0.5)
                sums[0, j] += fit
                sums[1, j] += fit * possible_w
                sums[2, j] += fit * (new_variance + possible_w**2)
                sums[3, j] += fit * (volatility + _VOLATILITY_RATE * (change - volatility))

    total = mean_w = square = volatility = sharp_total = sharp_w = 0.0
    for j in range(BANDS):
        total += sums[0, j]
    for j in range(BANDS):
        weight = guesses[_WEIGHT + j] = sums[0, j] / total
        if weight > 0:
            pv_w = guesses[_PV + j] = sums[1, j] / sums[0, j]
            guesses[_PV_VARIANCE + j] = max(sums[2, j] / sums[0, j] - pv_w**2, 0.0)
            guesses[_VOLATILITY + j] = sums[3, j] / sums[0, j]
            mean_w += weight * pv_w
            square += sums[2, j] / total
            volatility += sums[3, j] / total
            # Leaning to the likeliest guess keeps an appliance's edge whole.
            sharp_total += weight**2
            sharp_w += weight**2 * pv_w
    guesses[_SLOW_VOLATILITY] += _SLOW_RATE * (volatility - guesses[_SLOW_VOLATILITY])
    sharp_w /= sharp_total
    variance = max(square - 2 * sharp_w * mean_w + sharp_w**2, 0.0)
    return sharp_w, np.sqrt(variance + (_MODEL_SD * clear_w) ** 2)
