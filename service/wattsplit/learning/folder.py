"""What a meter has learned, in a folder of its own, so that damage to one affects no other."""

from pathlib import Path

import orjson

from wattsplit.learning.notebook import FORMAT_VERSION, Notebook
from wattsplit.store.atomic import replacing
from wattsplit.store.plugs import PlugMinutes
from wattsplit_models.errors import InputError


def meters_with_folders(state_dir: Path) -> set[str]:
    return {path.parent.name for path in state_dir.glob("learning/*/notebook.json")}


class Folder:
    """Writing raises OSError."""

    def __init__(self, state_dir: Path, meter: str) -> None:
        self.path = state_dir / "learning" / meter
        self.served = self.path / "served.model"  # the chosen version, with today's labels
        self.candidate = self.path / "candidate.model"
        self.plugs = PlugMinutes(self.path / "plugs.sqlite")
        self._notebook = self.path / "notebook.json"

    def version(self, number: int) -> Path:
        return self.path / f"version-{number}.model"

    def load(self) -> Notebook:
        """Raises InputError, and leaves the file as it is."""
        try:
            data = orjson.loads(self._notebook.read_bytes())
            if data["version"] != FORMAT_VERSION:
                raise InputError(
                    f"{self._notebook} has format {data['version']}: upgrade wattsplit"
                )
            return Notebook.model_validate(data)
        except FileNotFoundError:
            return Notebook()
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._notebook} cannot be read: restore it or remove its folder, and restart"
            ) from error

    def save(self, book: Notebook) -> None:
        # A plug's settings override its preset only where they were given.
        data = book.model_dump(mode="json", exclude_defaults=True) | {"version": book.version}
        with replacing(self._notebook) as file:
            file.write(orjson.dumps(data, option=orjson.OPT_INDENT_2))
        kept = {self.version(each.number) for each in book.versions}
        for path in set(self.path.glob("version-*.model")) - kept:
            path.unlink()
