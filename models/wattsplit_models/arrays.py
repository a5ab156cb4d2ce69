"""Array types, and how several parts' arrays share a file."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """Name one part's arrays so that they can share a file with other parts."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = prefix + "."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
