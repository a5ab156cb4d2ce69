"""What passes between the service and the child that reads and splits the files."""

import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wattsplit.importing.options import FileOptions
from wattsplit.learning.process import ChildProcess

# What the child leaves in the folder.
TIMES, VALUES, LABELS = "times.npy", "values.npy", "labels.npz"


class ImportTask(BaseModel):
    meter: str
    folder: Path
    files: list[Path]
    options: FileOptions
    ignored: list[str]  # columns
    model: Path | None  # else the built-in one
    now_ts: float
    retention_days: int
    kept_days: list[int]  # those that history holds already


class Contents(BaseModel):
    """What the files hold, as users are told. With a `refusal`, that is at most their columns."""

    refusal: str | None = None
    columns: list[str] = []
    notes: list[str] = []
    meter: dict[str, str] = {}  # field -> column
    appliances: dict[str, str] = {}  # name -> column
    left: dict[str, str] = {}  # column -> why
    start: int = 0
    stop: int = 0
    minutes: int = 0
    hourly_minutes: int = 0  # among them
    load_kwh: float = 0


class ImportResult(BaseModel):
    contents: Contents
    names: list[str] = []  # of the further columns of VALUES
    plugs: list[str] = []  # the appliances in LABELS
    last: dict[str, Any] = {}  # minute, as a `live` payload


class ReadingProcess(ChildProcess[ImportResult]):
    command, result_type = (sys.executable, "-P", "-m", "wattsplit.past.child"), ImportResult
