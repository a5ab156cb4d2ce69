"""How much of the stream of days is in the store. It lies among the days, and goes with them."""

from pathlib import Path
from typing import NamedTuple

import orjson

from wattsplit.store.atomic import replacing

NAME = "bookmark.json"


class Bookmark(NamedTuple):
    position: int = 0
    erasing: str = ""  # the roll names a meter no more once its erasure has begun

    @classmethod
    def read(cls, folder: Path) -> "Bookmark":
        """Reading the stream from its start again does no harm."""
        try:
            position, erasing = orjson.loads((folder / NAME).read_bytes())
            return cls(int(position), str(erasing))
        except (OSError, ValueError, TypeError):
            return cls()

    def write(self, folder: Path) -> None:
        for draft in folder.glob(f".{NAME}.*"):  # from a kill: it may name a meter
            draft.unlink()
        with replacing(folder / NAME) as file:
            file.write(orjson.dumps(list(self)))
