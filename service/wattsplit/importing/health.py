"""Tells what the signal checks found in a file."""

import numpy as np

from wattsplit.importing.series import log
from wattsplit.importing.zones import show
from wattsplit_models import faults
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array


def is_reversed(ts: Array, power_w: Array) -> bool:
    """Whether it exports day and night. A file shows that at once, where a meter takes hours."""
    imports, exports = (np.count_nonzero(sign * power_w > 0) for sign in (1, -1))
    read_ts = ts[~np.isnan(power_w)]
    span_s = np.ptp(read_ts) if len(read_ts) else 0
    return bool(span_s >= m.NO_NIGHT_MIN * m.MINUTE_S and imports < exports / 200)


def tell_faults(source: str, minutes: Array) -> None:
    ts, flags = minutes[:, m.TS], minutes[:, m.FLAGS].astype(int)
    seen = int(np.bitwise_or.reduce(flags, initial=0))
    for name in m.flag_names(seen & faults.ANY_FAULT):
        has = flags & faults.BITS[name] > 0
        left_out = np.count_nonzero(flags[has] & m.LEFT_OUT)
        span = f"{has.sum():,} minute(s) from {show(ts[has][0])} UTC"
        span += f", {left_out:,} of them left out" if left_out else ""
        log.warning("%s: %s: %s (%s)", source, span, faults.FAULTS[name], name)
    if seen & m.FILLED:
        count = np.count_nonzero(flags & m.FILLED)
        log.warning(
            "%s: %s minute(s) without power were filled from its kWh counter", source, count
        )
    missed = np.diff(ts) / m.MINUTE_S - 1
    day = np.unique(ts[1:] // m.DAY_S, return_inverse=True)[1]
    daily = np.bincount(day, missed * (missed <= faults.LONGEST_GAP_MIN))
    if lost := daily[daily >= faults.LOSS_MIN].sum():
        supply_w = np.nansum(minutes[:, m.PV_W :], axis=1) + minutes[:, m.POWER_W]
        usual_w = float(np.nan_to_num(supply_w).clip(0).mean())
        log.warning("%s: %s", source, faults.describe_loss(lost, usual_w))
