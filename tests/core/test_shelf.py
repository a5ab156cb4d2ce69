"""What keeps a meter small: packed arrays, and the shelf."""

import os

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wattsplit.store.shelf import PLACE_BYTES, DiskShelf
from wattsplit_models.hindsight.pile import Pile
from wattsplit_models.packing import pack, unpack

VALUES = st.floats() | st.integers(-(2**32), 2**32).map(lambda hundredths: hundredths / 100)


@given(st.lists(st.tuples(VALUES, st.integers(1, 40)), min_size=1, max_size=8))
def test_packing_loses_nothing(runs):
    row = np.array([value for value, count in runs for _ in range(count)], float)
    rows = np.array([row, row[::-1], -row])
    packed = pack(rows[:1]).tobytes() + pack(rows[1:]).tobytes()
    np.testing.assert_array_equal(unpack(packed, *rows.shape), rows)
    assert pack(rows[:1]).nbytes <= 8 * len(runs) + len(row) // 4 + 4


def test_a_reading_is_packed_in_half_its_bytes():
    assert pack(np.array([[1234.56, -0.07, 230.1, np.nan, np.nan]])).nbytes == 4 + 3 * 4


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, PLACE_BYTES // 2), st.booleans())))
def test_piles_that_share_a_shelf_keep_their_own_bytes(tmp_path_factory, steps):
    shelf = DiskShelf(tmp_path_factory.getbasetemp())
    piles, expected = [Pile() for _ in range(4)], [b""] * 4
    for step, (which, size, is_new) in enumerate(steps):
        if is_new:
            piles[which], expected[which] = Pile(), b""
        piles[which].top += (data := bytes([step % 255 + 1]) * size)
        expected[which] += data
        piles[which].shelve(shelf)
        assert list(map(bytes, piles)) == expected


def test_the_shelf_frees_memory_has_no_name_and_is_wiped(tmp_path):
    shelf, pile = DiskShelf(tmp_path), Pile(b"reading" * 100)
    pile.shelve(shelf)
    assert (pile.top, shelf.get(0, 7), list(tmp_path.iterdir())) == (b"", b"reading", [])
    del pile
    assert shelf.get(0, 700) == bytes(700)


def test_a_full_disk_leaves_the_bytes_in_memory(tmp_path, monkeypatch):
    shelf, pile = DiskShelf(tmp_path), Pile(b"a" * 200)
    pile.shelve(shelf)
    pile.top += b"b" * 200
    write = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, at: write(file, data[:50], at))
    pile.shelve(shelf)
    assert (pile.top, bytes(pile)) == (b"b" * 200, b"a" * 200 + b"b" * 200)
