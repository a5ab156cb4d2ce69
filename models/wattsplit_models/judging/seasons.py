"""Whether a day is in winter or summer, as far as a time zone tells."""

from datetime import date, tzinfo
from functools import cache
from importlib.resources import files

WINTER, SUMMER = range(2)
_NORTH = dict.fromkeys((11, 12, 1, 2, 3), WINTER) | dict.fromkeys((6, 7, 8), SUMMER)


def season(day: date, zone: tzinfo) -> int | None:
    """None between the two. A zone with no place, such as UTC, is taken to be in the north."""
    return _NORTH.get((day.month + 5) % 12 + 1 if str(zone) in _southern_zones() else day.month)


@cache
def _southern_zones() -> frozenset[str]:
    rows = files("tzdata").joinpath("zoneinfo", "zone.tab").read_text("utf-8").splitlines()
    places = (row.split("\t") for row in rows if not row.startswith("#"))
    return frozenset(place[2] for place in places if place[1].startswith("-"))
