"""The meters that are being forgotten, so that the next start finishes what a crash cut short."""

from collections.abc import Collection
from pathlib import Path

from wattsplit.settings.fields import is_meter_id
from wattsplit.store import erasing
from wattsplit.store.atomic import replacing, sync_folder


class Intents:
    """Its file is there only while there are some. Its methods raise OSError."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "forgetting"
        erasing.remove(*folder.glob(".forgetting.*.tmp"))

    def read(self) -> list[str]:
        text = self._path.read_text(errors="replace") if self._path.exists() else ""
        return list(filter(is_meter_id, text.split("\n")[:-1]))  # a torn id may be another's

    def write(self, meters: Collection[str]) -> None:
        if not meters:
            return erasing.remove(self._path)
        with replacing(self._path) as file:
            file.write("".join(f"{meter}\n" for meter in meters).encode())
        return sync_folder(self._path.parent)
