"""An import's files, which come in parts, so that no proxy's limit or timeout is reached."""

import shutil
from pathlib import Path

from pydantic import BaseModel, Field

from wattsplit_models.errors import InputError

MAX_BYTES = 500_000_000  # of all files
MAX_FILES = 1000
PART_BYTES = 1 << 20
SPARE_BYTES = 300_000_000  # of the disk: for the split minutes, history and the journal


class File(BaseModel):
    name: str = Field(min_length=1, max_length=200)
    size: int = Field(ge=0)


def check(files: list[File], folder: Path) -> None:
    total = sum(file.size for file in files)
    if not 0 < len(files) <= MAX_FILES:
        raise InputError(f"an import takes 1 to {MAX_FILES:,} files")
    if total > MAX_BYTES:
        raise InputError(
            f"the files have {total / 1e6:,.0f} MB, and an import takes {MAX_BYTES / 1e6:.0f}: "
            "gzip them, or import a part at a time"
        )
    if total + SPARE_BYTES > shutil.disk_usage(folder).free:
        raise InputError(f"the service's disk needs {(total + SPARE_BYTES) / 1e6:,.0f} MB free")
    for file in files:
        is_plain = "/" not in file.name and "\0" not in file.name and file.name.strip(".")
        if not is_plain or len(file.name.encode()) > 255:
            raise InputError(f"{file.name!r} is no file's name")
        if not file.size:
            raise InputError(f"the file {file.name} is empty")


class Upload:
    """Each file keeps its name, which may say what it holds. Writing raises OSError."""

    def __init__(self, folder: Path, files: list[File]) -> None:
        self.folder, self.files = folder, files
        self.paths = [folder / str(number) / file.name for number, file in enumerate(files)]
        self._received = [0] * len(files)
        folder.mkdir(0o700, parents=True)
        for path in self.paths:
            path.parent.mkdir()
            path.touch()

    @property
    def share(self) -> float:
        return sum(self._received) / sum(file.size for file in self.files)

    def add(self, number: int, offset: int, data: bytes) -> None:
        """A part may come again, but none may be skipped."""
        if number >= len(self.files):
            raise InputError(f"there is no file {number}")
        if offset > self._received[number] or offset + len(data) > self.files[number].size:
            raise InputError(f"{self.files[number].name} changed while it was sent: start again")
        with self.paths[number].open("r+b") as file:
            file.seek(offset)
            file.write(data)
        self._received[number] = max(self._received[number], offset + len(data))

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
