"""What a meter has learned, in a folder of its own, so that damage to one affects no other."""

from dataclasses import replace
from pathlib import Path

import orjson

from wattsplit.learning.state import FORMAT_VERSION, LearningState
from wattsplit.store.atomic import replacing
from wattsplit.store.model_files import load_model, save_model
from wattsplit.store.models import try_out
from wattsplit.store.plugs import PlugMinutes


def meters_with_folders(state_dir: Path) -> set[str]:
    return {path.parent.name for path in state_dir.glob("learning/*/notebook.json")}


class Folder:
    """Writing raises OSError."""

    def __init__(self, state_dir: Path, meter: str) -> None:
        self.path = state_dir / "learning" / meter
        self.served = self.path / "served.model"  # the chosen version, with today's labels
        self.candidate = self.path / "candidate.model"
        self.plugs = PlugMinutes(self.path / "plugs.sqlite")
        self.damage: str | None = None  # what `load` found
        self._state = self.path / "notebook.json"

    def version(self, number: int) -> Path:
        return self.path / f"version-{number}.model"

    def load(self) -> LearningState:
        """A file that cannot be read is left as it is, and sets `damage`."""
        try:
            data = orjson.loads(self._state.read_bytes())
            if data["version"] == FORMAT_VERSION:
                return LearningState.model_validate(data)
            self.damage = f"{self._state} has format {data['version']}: upgrade wattsplit"
        except FileNotFoundError:
            pass
        except (OSError, ValueError, KeyError, TypeError):
            advice = "restore it or remove its folder, and restart"
            self.damage = f"{self._state} cannot be read: {advice}"
        return LearningState()

    def save(self, state: LearningState) -> None:
        # A plug's settings override its preset only where they were given.
        data = state.model_dump(mode="json", exclude_defaults=True) | {"version": state.version}
        with replacing(self._state) as file:
            file.write(orjson.dumps(data, option=orjson.OPT_INDENT_2))
        kept = {self.version(each.number) for each in state.versions}
        for path in set(self.path.glob("version-*.model")) - kept:
            path.unlink()

    def serve(self, path: Path, labels: dict[str, str]) -> None:
        model = load_model(path)
        try_out(model)  # loads its kernels, which would otherwise hold up a reading
        named = tuple(replace(a, label=labels.get(a.name, a.label)) for a in model.appliances)
        save_model(replace(model, appliances=named), self.served)
