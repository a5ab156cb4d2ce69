"""Most of a meter's state is for what its home lacks, and so is runs of 0, NaN or -inf.

Packed, it is its length and then groups: a word with a bit for each value that differs from the
one before, and those values.
"""

import numpy as np

from wattsplit_models.arrays import Array
from wattsplit_models.kernels import kernel

_GROUP = 52  # a float64 holds that many bits


@kernel
def pack(values: Array) -> Array:
    packed = np.empty(2 + len(values) + len(values) // _GROUP)
    packed[0], size, last = len(values), 1, 0.0
    for start in range(0, len(values), _GROUP):
        head, bits, size = size, 0, size + 1
        for i in range(start, min(start + _GROUP, len(values))):
            value = values[i]
            if value != last and (value == value or last == last):
                bits |= 1 << (i - start)
                packed[size], size, last = value, size + 1, value
        packed[head] = bits
    return packed[:size].copy()


@kernel
def unpack(packed: Array) -> Array:
    values, at, last = np.empty(int(packed[0])), 1, 0.0
    for start in range(0, len(values), _GROUP):
        bits, at = int(packed[at]), at + 1
        for i in range(start, min(start + _GROUP, len(values))):
            if bits >> (i - start) & 1:
                last, at = packed[at], at + 1
            values[i] = last
    return values
