"""Rows of floats in fewer bytes, exactly. Most of a meter's state is for what its home lacks, and
so is runs of 0, NaN or -inf. Most of the rest is readings, with two decimals.

A row is groups of 32-bit words: one with a tag for each of 16 values, and then none, one or two for
each value. Packed rows can be joined end to end.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

_GROUP = 16
_AS_BEFORE, _NAN, _HUNDREDTHS, _WHOLE = range(4)


@kernel
def pack(rows: Array) -> Array:
    """Keep its `tobytes()`: an array takes 200 bytes more."""
    count, width = rows.shape
    words, size = np.empty(count * (2 * width + width // _GROUP + 1), np.uint32), 0
    for r in range(count):
        last = 0.0
        for start in range(0, width, _GROUP):
            head, tags, size = size, 0, size + 1
            for c in range(start, min(start + _GROUP, width)):
                value = rows[r, c]
                if value == last:
                    continue
                last, hundredths = value, np.rint(value * 100)
                if value != value:
                    tag = _NAN
                elif abs(hundredths) < 2.0**31 and hundredths / 100 == value:
                    words[size], size, tag = np.int32(hundredths), size + 1, _HUNDREDTHS
                else:
                    bits = np.float64(value).view(np.int64)
                    words[size], words[size + 1], size, tag = bits, bits >> 32, size + 2, _WHOLE
                tags |= tag << 2 * (c - start)
            words[head] = tags
    return words[:size]


@kernel
def unpack(packed: bytes, count: int, width: int) -> Array:
    words, rows, at = np.frombuffer(packed, np.uint32), np.empty((count, width)), 0
    for r in range(count):
        last = 0.0
        for start in range(0, width, _GROUP):
            tags, at = np.int64(words[at]), at + 1
            for c in range(start, min(start + _GROUP, width)):
                tag, tags = tags & 3, tags >> 2
                if tag == _NAN:
                    last = np.nan
                elif tag == _HUNDREDTHS:
                    last, at = np.int32(words[at]) / 100, at + 1
                elif tag == _WHOLE:
                    bits = np.int64(words[at]) | np.int64(words[at + 1]) << 32
                    last, at = np.int64(bits).view(np.float64), at + 2
                rows[r, c] = last
    return rows
