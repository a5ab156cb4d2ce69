"""Arrays from a zip that anyone may have made. No size that it claims is believed."""

import io
import math
import zipfile

import numpy as np
from numpy.lib import format as npy

from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.errors import InputError

MAX_MODEL_BYTES = 256 << 20  # unpacked
MAX_ARRAYS = 1000
_LISTED = b"PK\x01\x02"  # starts each entry of a zip's directory


def unpack(data: bytes) -> Arrays:
    if data.count(_LISTED) > MAX_ARRAYS:
        raise InputError(f"the model has more than {MAX_ARRAYS:,} arrays")
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        entries = file.infolist()
        if sum(entry.file_size for entry in entries) > MAX_MODEL_BYTES:
            raise InputError(f"the model unpacks to more than {MAX_MODEL_BYTES >> 20} MB")
        return {entry.filename.removesuffix(".npy"): _array(file, entry) for entry in entries}


def _array(file: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    name = f"{entry.filename:.60}"
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name!r} is packed in a way that sets no limit to its size")
    with file.open(entry) as packed:
        if npy.read_magic(packed) != (1, 0):
            raise ValueError(f"{name!r} is not a plain array")
        shape, _, dtype = npy.read_array_header_1_0(packed)
        if dtype.kind not in "biuf":
            raise ValueError(f"{name!r} does not hold numbers")
        if math.prod(shape) * dtype.itemsize != entry.file_size - packed.tell():
            raise ValueError(f"{name!r} claims another size than it has")
        packed.seek(0)
        return np.asarray(npy.read_array(packed), order="C")
