"""Too much data is refused in a line, before it is all read."""

import pytest

from wattsplit.importing import blocks, memory
from wattsplit.importing.homes import load
from wattsplit.importing.options import FileOptions
from wattsplit_models.errors import InputError

T0 = 1_000_000_000
YEAR_S = 365 * 86_400


@pytest.mark.parametrize("limit", ["memory", "cells"])
def test_a_long_file_is_judged_by_its_start(write, monkeypatch, limit):
    path, shares = write("ts,power_w", *(f"{T0 + i},400" for i in range(50_000))), []
    monkeypatch.setattr(blocks, "BLOCK_CHARS", 50_000)
    monkeypatch.setattr(blocks, "_SAMPLE_CELLS", 10_000)
    if limit == "memory":
        monkeypatch.setattr(memory, "_SMALL", 0)
        monkeypatch.setattr(memory, "CONTAINER_LIMIT", write("1000000", name="memory.max"))
    else:
        monkeypatch.setattr(blocks, "MAX_CELLS", 50_000)
    with pytest.raises(InputError, match=limit):
        load([path], FileOptions(), shares.append)
    assert max(shares) < 0.2


def test_more_than_can_be_allocated():
    with pytest.raises(InputError, match=r"rows would take .* which is not free"):
        memory.check_room(1e18, "rows")


def test_few_rows_that_stand_for_many_minutes(write, read):
    sensors = ["grid_power", *(f"plug_{k}x" for k in range(30))]
    lines = (f"sensor.{name},400,{T0 + s}" for name in sensors for s in (1, 61, 121, 19 * YEAR_S))
    with pytest.raises(InputError, match=r"minutes in all.*--appliances"):
        read(write("entity_id,state,last_changed", *lines))
