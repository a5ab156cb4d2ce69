"""Formats that are not read: what each is, and what to do with it."""

import re

from wattsplit_models.errors import InputError

_UNPACK, _AS_CSV = "unpack it, and pass the CSV", "export it as CSV or Parquet"
# Each one's first bytes, its usual endings, and what is said.
_FORMATS = (
    (
        rb"\x89HDF",
        "h5 hdf5 hdf",
        "HDF5: load it in Python, with NILMTK or pandas.read_hdf, and pass the frame to "
        "wattsplit.train(frame) or wattsplit.disaggregate(frame): see docs/research.md",
    ),
    (
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/|mimetype)",
        "xlsx xlsm xlsb xls ods numbers",
        "a workbook (Excel or the like): save its sheet as CSV",
    ),
    (rb"PK\x03\x04.{26}\w+\.npy|\x93NUMPY", "npy npz", f"NumPy data: {_AS_CSV}"),
    (rb"PK\x03\x04|PK\x05\x06", "zip", f"a zip archive: {_UNPACK}"),
    (
        rb"SQLite format 3",
        "sqlite sqlite3",
        "an SQLite database: export a table as CSV, as with sqlite3 -csv -header "
        "(from Home Assistant, download the History panel's data)",
    ),
    (rb".{257}ustar", "tar tgz", f"a tar archive: {_UNPACK}"),
    (rb"BZh\d1AY", "bz2", f"packed with bzip2: {_UNPACK}"),
    (rb"\xfd7zXZ", "xz", f"packed with xz: {_UNPACK}"),
    (rb"\x28\xb5\x2f\xfd", "zst", f"packed with Zstandard: {_UNPACK}"),
    (rb"7z\xbc\xaf", "7z", f"a 7-Zip archive: {_UNPACK}"),
    (rb"Rar!\x1a", "rar", f"a RAR archive: {_UNPACK}"),
    (rb"\x1f\x8b", "", "packed with gzip: the name of gzip must end in .gz"),
    (rb"PAR1[^\w,;]", "", "Parquet: its name must end in .parquet"),
    (rb"ARROW1\0|FEA1", "feather arrow", f"Arrow (Feather): {_AS_CSV}"),
    (rb"\x80[\x02-\x05]", "pkl pickle", f"a Python pickle: {_AS_CSV}"),
    (rb"MATLAB \d", "mat", f"MATLAB data: {_AS_CSV}"),
    (rb"CDF[\x01\x02]", "nc", f"NetCDF: {_AS_CSV}"),
    (rb"%PDF-", "pdf", "a PDF: download the readings as CSV"),
    (rb"(\xef\xbb\xbf)?\s*<(?i:!doctype html|html)", "", "a web page: download the CSV again"),
    (rb"(\xef\xbb\xbf)?\s*<(\?xml|feed)", "xml", "XML: download the readings as CSV"),
    (rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"', "json jsonl", f"JSON: {_AS_CSV}"),
)


def refuse_other_formats(start: bytes, suffix: str) -> None:
    """`start` is a file's first few hundred bytes. They count for more than its name."""
    known = [words for mark, _, words in _FORMATS if re.match(mark, start, re.DOTALL)]
    known += [words for _, endings, words in _FORMATS if suffix[1:] in endings.split()]
    if known:
        raise InputError(f"is {known[0]}")
