"""No kettle or microwave runs for hours, but a thermostat's bursts can look like theirs.

The built-in network has too short a memory to tell, so each has a leaky bucket of energy.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.engine import CONFIDENCE, STATE, WATTS
from wattsplit_models.kernels import kernel

# For the first two of KINDS. Two real homes reached 422 and 253 Wh in eight weeks.
MOST_WH = (700.0, 1000.0)
KEPT = float(np.exp(-1 / 120))  # each minute
REFILL = 1.5  # so that it stays off until the bursts have stopped for 50 minutes


@kernel
def cut_bursts(estimate: Array, recent_wh: Array) -> None:
    """Turn either off in `estimate` while its bucket overflows. Both arrays change in place."""
    for t in range(len(estimate)):
        for a in range(len(MOST_WH)):
            part = estimate[t, a]
            recent_wh[a] = KEPT * recent_wh[a] + (part[WATTS] / 60 if part[STATE] > 0 else 0.0)
            if recent_wh[a] > MOST_WH[a] and part[STATE] > 0:
                part[WATTS], part[STATE], part[CONFIDENCE] = 0.0, 0.0, 0.5
                recent_wh[a] = REFILL * MOST_WH[a]
