"""Refusing data that cannot fit, before the kernel or Polars ends the process with no word."""

import resource
from pathlib import Path

import numpy as np

from wattsplit_models.errors import InputError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_SMALL = 100e6  # bytes, which are not worth a check


def check_room(more_bytes: float, what: str) -> None:
    if more_bytes > _SMALL and not _has_room(int(more_bytes)):
        raise InputError(
            f"{what} would take some {more_bytes / 1e9:.1f} GB more memory, which is not free: "
            "pass fewer days or columns, or export them at a slower rate"
        )


def _has_room(more_bytes: int) -> bool:
    try:
        np.empty(more_bytes, np.uint8)  # never touched, so it costs nothing
    except MemoryError:
        return False
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    used = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return limit == "max" or used + more_bytes < int(limit)
