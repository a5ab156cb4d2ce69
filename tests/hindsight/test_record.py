"""Minutes come back from their bytes, to within a step."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wattsplit_models import minutes as m
from wattsplit_models.hindsight.record import PackedMinutes

LOST = [m.NONACTIVE_VAR, m.WIND_W, m.BATTERY_W]
VALUE = st.floats(-1e9, 1e9) | st.just(np.nan)
ROW = st.tuples(st.integers(1, 10**7), st.integers(0, 4095), st.floats(0, 1e9), *[VALUE] * 11)


@given(st.lists(ROW, max_size=8), st.integers(0, 8))
def test_any_minutes_come_back(rows, cut):
    minutes = np.array(rows, float).reshape(-1, m.WIDTH)
    minutes[:, m.TS] = 60 * minutes[:, m.TS].cumsum()
    first = PackedMinutes()
    first.add(minutes[:cut])
    record = PackedMinutes(bytes(first.data))
    record.add(minutes[cut:])
    minutes[:, LOST] = np.nan
    assert len(record) == len(minutes)
    np.testing.assert_allclose(record.minutes(), minutes, rtol=0, atol=0.5)
    currents = [m.CURRENT_A, m.LOAD_CURRENT_A]
    np.testing.assert_allclose(record.minutes()[:, currents], minutes[:, currents], 0, 0.0051)


def test_an_old_minute_is_left_out(plain_home):
    record = PackedMinutes()
    record.add(plain_home.minutes[[5, 5, 3, 6]])
    assert record.minutes()[:, m.TS].tolist() == plain_home.minutes[5:7, m.TS].tolist()
