"""Learns how often a meter reports, and so how long one of its readings stands."""

from wattsplit_models.kernels import kernel
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.signals.state import Record

LONGEST_S = 3660.0  # an hour, and jitter
SHORTEST_S = 0.5  # readings closer than this are a burst, and tell no rate
FAST_S = 10.0  # any period under a minute is treated alike

_SLOW_S = 1.5 * MINUTE_S
_ON_CHANGE_S = 900.0
_IRREGULAR = 0.3  # the share of steps unlike the one before, in a meter that reports on change
_STEADY_STEPS = 10  # of a minute or more, to stop averaging


@kernel
def learn_step(s: Record, step_s: float, least_hold_s: float, may_be_slow: bool) -> None:
    """Set `period_s` and `hold_s` for a reading that comes `step_s` after the last."""
    is_similar = abs(step_s - s.step_s) <= min(20, step_s / 2) + step_s / 50
    s.beats = s.beats + 1 if is_similar else 0
    # A first step that is a usual period is believed at once. After that, one may be an outage.
    is_usual = step_s < 300 or (step_s < 2000 and abs((step_s + 150) % 300 - 150) <= 20)
    is_beat = s.beats >= (1 if step_s > s.beat_s else 2) or (not s.steps and is_usual)
    if is_beat and step_s <= LONGEST_S:
        s.beat_s = step_s if step_s > _SLOW_S else min(step_s, MINUTE_S)
    is_steady = s.beats >= _STEADY_STEPS and step_s > MINUTE_S - 2 and may_be_slow
    if s.period_s >= MINUTE_S or is_steady:
        s.period_s = max(round(s.beat_s / 10) * 10, MINUTE_S)

    s.hold_s = max(least_hold_s, 2 * s.beat_s + 30)
    if s.irregular > _IRREGULAR:
        reach_s = min(max(_ON_CHANGE_S, 4 * s.longest_s), LONGEST_S)
        s.hold_s = max(s.hold_s, step_s if step_s <= reach_s else 0.0, s.longest_s)
    s.longest_s *= 0.5 ** min(step_s / 259_200, 1.0)
    if step_s <= LONGEST_S:
        s.longest_s = max(s.longest_s, step_s)
    if s.steps:
        s.irregular += (1 - is_similar - s.irregular) / min(max(s.steps, 6), 30)
    s.steps, s.step_s, s.crowding = s.steps + 1, step_s, 0.9 * s.crowding


@kernel
def is_faster(s: Record, step_s: float) -> bool:
    """A slow meter has sent a new reading for a minute that had one. Once may be a stray."""
    s.crowding += 1
    return step_s <= 20 or s.crowding > 1.3
