"""What a meter has learned, in a folder of its own, so that damage to one affects no other."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson

from wattsplit.learning.state import FORMAT_VERSION, LearningState
from wattsplit.store.atomic import replacing
from wattsplit.store.model_files import load_model, save_model
from wattsplit.store.models import try_out
from wattsplit.store.plugs import PlugMinutes
from wattsplit_models.errors import InputError

_UNWRITABLE = "a meter's lessons cannot be stored"
_MODEL_DAMAGED = "a meter's learned model is damaged"

log = logging.getLogger("wattsplit")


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
        self.trouble: str | None = None  # what is wrong until it is mended, in words for a probe
        self._state = self.path / "notebook.json"

    def version(self, number: int) -> Path:
        return self.path / f"version-{number}.model"

    def load(self) -> LearningState:
        """A file that cannot be read is left as it is, and sets `damage`."""
        advice = "restore it or remove its folder, and restart"
        try:
            data = orjson.loads(self._state.read_bytes())
            if data["version"] == FORMAT_VERSION:
                return LearningState.model_validate(data)
            self.damage = f"{self._state} has format {data['version']}: upgrade wattsplit"
        except FileNotFoundError:
            if any(self.path.glob("version-*.model")):
                self.damage = f"{self._state} is missing: {advice}"
        except (OSError, ValueError, KeyError, TypeError):
            self.damage = f"{self._state} cannot be read: {advice}"
        return LearningState()

    def save(self, state: LearningState) -> None:
        # A plug's settings override its preset only where they were given.
        data = state.model_dump(mode="json", exclude_defaults=True) | {"version": state.version}
        with self._writing(), replacing(self._state) as file:
            file.write(orjson.dumps(data, option=orjson.OPT_INDENT_2))
        kept = {self.version(each.number) for each in state.versions}
        for path in set(self.path.glob("version-*.model")) - kept:
            path.unlink()

    def mend(self, source: Path | None, state: LearningState) -> bool:
        """The served model and its `source` differ only in labels, so either can be made again."""
        try:
            if source and (state.serving or state.labels()) and not _opens(self.served):
                self.serve(source, state.labels())
                log.error("%s was damaged, and is made again from %s", self.served, source.name)
            elif source and state.serving and not _opens(source):
                save_model(load_model(self.served), source)
                log.error("%s was damaged, and is made again from %s", source, self.served.name)
            if self.trouble == _UNWRITABLE and not self.damage:
                self.save(state)
            self.trouble = None
        except InputError as error:
            if self.trouble != _MODEL_DAMAGED:
                log.error("%s: restore a backup, or go back with `teach rollback`", error)
            self.trouble = _MODEL_DAMAGED
        except OSError:
            self.trouble = _UNWRITABLE
        return not self.trouble

    def serve(self, path: Path, labels: dict[str, str]) -> None:
        model = load_model(path)
        try_out(model)  # loads its kernels, which would otherwise hold up a reading
        named = tuple(replace(a, label=labels.get(a.name, a.label)) for a in model.appliances)
        with self._writing():
            save_model(replace(model, appliances=named), self.served)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            self.trouble = _UNWRITABLE
            raise


def _opens(path: Path) -> bool:
    try:
        load_model(path)
    except InputError:
        return False
    return True
