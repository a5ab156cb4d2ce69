"""What a meter has learned, in a folder of its own, so that damage to one affects no other."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson

from wattsplit.learning.migration import from_format_1
from wattsplit.learning.state import FORMAT_VERSION, LearningState
from wattsplit.store.atomic import replacing
from wattsplit.store.history.reader import END_OF_TIME
from wattsplit.store.model_files import load_model, save_model
from wattsplit.store.models import try_out
from wattsplit.store.plugs import PlugMinutes
from wattsplit_models.errors import InputError

_UNWRITABLE = "a meter's lessons cannot be stored"
MODEL_DAMAGED = "a meter's learned model is damaged"

log = logging.getLogger("wattsplit")


def meters_with_folders(state_dir: Path) -> set[str]:
    return {path.parent.name for path in state_dir.glob("learning/*/notebook.json")}


class Folder:
    """Writing raises OSError."""

    def __init__(self, state_dir: Path, meter: str) -> None:
        self.path = state_dir / "learning" / meter
        self.served = (
            self.path / "served.model"
        )  # the learned or the given model, with today's labels
        self.candidate = self.path / "candidate.model"
        self.plugs = PlugMinutes(self.path / "plugs.sqlite")
        self.damage: str | None = None  # what `load` found
        self.trouble: str | None = None  # what is wrong until it is mended, in words for a probe
        self._state = self.path / "notebook.json"

    def load(self) -> LearningState:
        """A file that cannot be read is left as it is, and sets `damage`."""
        advice = "restore it or remove its folder, and restart"
        try:
            data = orjson.loads(self._state.read_bytes())
            if data["version"] == 1:
                return from_format_1(data)
            if data["version"] == FORMAT_VERSION:
                return LearningState.model_validate(data)
            self.damage = f"{self._state} has format {data['version']}: upgrade wattsplit"
        except FileNotFoundError:
            if self._learned_files():
                self.damage = f"{self._state} is missing: {advice}"
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            self.damage = f"{self._state} cannot be read: {advice}"
        return LearningState()

    def save(self, state: LearningState) -> None:
        # A plug's settings override its preset only where they were given.
        data = state.model_dump(mode="json", exclude_defaults=True) | {"version": state.version}
        with self._writing(), replacing(self._state) as file:
            file.write(orjson.dumps(data, option=orjson.OPT_INDENT_2))
        for path in self._learned_files():
            if not (state.learned and state.learned.file == path.name):
                path.unlink()

    def mend(self, base: Path, state: LearningState) -> bool:
        """The served model and its source differ only in labels, so either can be made again."""
        source = self._source(base, state)
        try:
            if (state.learned or state.labels()) and not _opens(self.served):
                self.serve(base, state)
                log.error("%s was damaged, and is made again from %s", self.served, source.name)
            elif state.learned and not _opens(source):
                save_model(load_model(self.served), source)
                log.error("%s was damaged, and is made again from %s", source, self.served.name)
            if self.trouble == _UNWRITABLE and not self.damage:
                self.save(state)
            self.trouble = None
        except InputError as error:
            if self.trouble != MODEL_DAMAGED:
                log.error("%s: it has to be learned again, or restored from a backup", error)
            self.trouble = MODEL_DAMAGED
        except OSError:
            self.trouble = _UNWRITABLE
        return not self.trouble

    def serve(self, base: Path, state: LearningState) -> None:
        """`base` is the given model, or the built-in one."""
        own = {each.name: each.label for each in load_model(base).appliances}
        labels = state.former_labels | own | state.labels()
        model = load_model(self._source(base, state))
        try_out(model)  # loads its kernels, which would otherwise hold up a reading
        named = tuple(replace(a, label=labels.get(a.name, "")) for a in model.appliances)
        with self._writing():
            save_model(replace(model, appliances=named), self.served)

    def forget_plugs(self, old: LearningState, new: LearningState) -> None:
        """Drop what a plug measured, if its lending has been undone."""
        lent = [line for line in old.taught if line.action == "lend"]
        for line in lent:
            if new.lacks_any({line.id}):
                its = [each for each in lent if each.appliance == line.appliance]
                bounds = [0, *(each.ts or 0 for each in its[1:]), END_OF_TIME]
                place = its.index(line)
                self.plugs.remove(line.appliance, bounds[place], bounds[place + 1])

    def _source(self, base: Path, state: LearningState) -> Path:
        return self.path / state.learned.file if state.learned else base

    def _learned_files(self) -> set[Path]:
        return set(self.path.glob("learned.model")) | set(self.path.glob("version-*.model"))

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
