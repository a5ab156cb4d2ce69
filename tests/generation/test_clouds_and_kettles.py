import numpy as np

from wattsplit_models import minutes as m
from wattsplit_models.decoder import decode
from wattsplit_models.engine import STATE
from wattsplit_models.simulate import Plant, Weather, add_generation, simulate_home
from wattsplit_models.training import train


def test_passing_clouds_do_not_read_as_a_kettle_but_kettles_still_do():
    model = train(simulate_home(10, 1, plant=Plant(4), metered=False), effort=0.15, assess=False)
    home = simulate_home(6, 2)
    ts = home.minutes[:, m.TS]
    broken_sky = Weather(ts[::60], cloud_cover=np.full(len(ts) // 60, 0.5))
    hidden, metered = (add_generation(home, Plant(4), broken_sky, 3, f) for f in (False, True))
    kettle, pv_w = home.names.index("kettle"), metered.minutes[:, m.PV_W]
    kettle_w = home.power_w[:, kettle]
    is_cloud = np.r_[False, False, pv_w[:-2] - pv_w[2:] > 1500] & (kettle_w == 0)
    assert is_cloud.sum() > 50
    for stage in decode(model, hidden.minutes):
        is_on = stage.estimate[:, kettle, STATE] > 0
        assert is_on[is_cloud].mean() < 0.03
        assert is_on[(kettle_w > 2000) & (pv_w > 500)].mean() > 0.5
