from wattsplit.core import runs
from wattsplit_models.appliance import Appliance

WASHER = Appliance("washer", on_w=20, pause_min=3)


def events_of(watts_by_minute):
    state = {}
    return [
        event
        for minute, watts in watts_by_minute
        for event in runs.track(
            state, WASHER, "", 60 * minute, {"on": watts > 20, "power_w": watts}
        )
    ]


def test_a_quiet_pause_does_not_split_a_run():
    start, end = events_of(enumerate([0, 600, 600, 10, 10, 10, 570, 5, 5, 5, 5]))
    assert (start["kind"], start["ts"]) == ("start", 60)
    assert (end["kind"], end["ts"], end["duration_s"], end["energy_kwh"]) == ("end", 420, 360, 0.03)
    assert start["id"] != end["id"]


def test_a_longer_pause_or_gap_ends_it():
    paused = events_of(enumerate([600, 0, 0, 0, 0, 600]))
    assert [(e["kind"], e["ts"]) for e in paused] == [("start", 0), ("end", 60), ("start", 300)]
    assert events_of([(0, 600), (5, 600)]) == paused
