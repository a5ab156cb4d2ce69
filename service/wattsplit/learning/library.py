"""Changes a meter's notebook, and keeps its served model and its plugs in step with it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wattsplit.core.jobs import BLANK
from wattsplit.learning.lessons import is_same_device
from wattsplit.learning.notebook import Notebook
from wattsplit.learning.plugs import Plug, PlugReader
from wattsplit.learning.pupil import Pupil
from wattsplit.settings.config import Config
from wattsplit.store.model_files import load_model, save_model
from wattsplit.store.models import Archive, ModelFiles, try_out
from wattsplit_models.errors import InputError

MAX_PLUGS = 100  # each has a thread and a connection


class Library:
    def __init__(self, config: Config, files: ModelFiles) -> None:
        self._config, self._files = config, files
        self._archive = Archive(config.state_dir)
        self._lock = threading.Lock()  # never taken on the service's thread: its holders write
        self._plugs: set[Plug] = set()

    def model_path(self, pupil: Pupil, book: Notebook) -> Path | None:
        """Of the model that this notebook serves, before its labels."""
        is_replaced = pupil.given and (pupil.why_fixed or pupil.given != book.base)
        if book.serving and not is_replaced:
            return pupil.folder.version(book.serving)
        return self._archive.path(pupil.given) if pupil.given else None

    def offer(self, pupil: Pupil) -> None:
        """Have the meter swap to its learned model at its next reading, or back to the user's."""
        book = pupil.book
        if (pupil.damage or book.serving or book.labels()) and pupil.folder.served.exists():
            base = BLANK if pupil.why_fixed else book.base
            self._files.learned[pupil.meter] = base, str(pupil.folder.served)
        else:
            self._files.learned.pop(pupil.meter, None)

    @contextmanager
    def editing(self, pupil: Pupil) -> Iterator[Notebook]:
        """A draft, which is stored and takes effect unless there is an exception."""
        with self._lock:
            old, book = pupil.book, pupil.book.model_copy(deep=True)
            if not pupil.why_fixed and pupil.given not in (None, book.base):
                _rebase(book, pupil.given or BLANK)
            yield book
            self._check_plugs(pupil, book)
            if (book.base, book.serving, book.labels()) != (old.base, old.serving, old.labels()):
                self._write_served(pupil, book)
            pupil.folder.save(book)
            pupil.digest, pupil.book = book.digest(), book
            self.offer(pupil)
            self.listen(pupil)

    def listen(self, pupil: Pupil) -> None:
        entries = {} if pupil.refusal else pupil.book.entries
        wanted = {name: entry.plug for name, entry in entries.items() if entry.plug}
        plugs = {n: plug for n, plug in pupil.plugs.items() if wanted.get(n) == plug.source}
        for plug in set(pupil.plugs.values()) - set(plugs.values()):
            plug.close()
            self._plugs.discard(plug)
        for name in wanted.keys() - plugs.keys():
            plugs[name] = Plug(wanted[name], self._config, pupil.meter, name, pupil.folder)
            self._plugs.add(plugs[name])
        pupil.plugs = plugs

    def close(self) -> None:
        plugs = list(self._plugs)
        for plug in plugs:
            plug.close()
        for plug in plugs:
            plug.join(1 / len(plugs))

    def _check_plugs(self, pupil: Pupil, book: Notebook) -> None:
        sources = [entry.plug for entry in book.entries.values() if entry.plug]
        if len(self._plugs) - len(pupil.plugs) + len(sources) > MAX_PLUGS:
            raise InputError(f"at most {MAX_PLUGS} plugs are lent at a time: take one back")
        own = self._config.meters.get(pupil.meter)
        mains = [source for source in own.sources if not source.appliance] if own else []
        for source in sources:
            if any(is_same_device(source, other) for other in mains):
                raise InputError(f"{source.topic} is the meter's own source: name the plug's topic")
            PlugReader(source, self._config, pupil.meter)

    def _write_served(self, pupil: Pupil, book: Notebook) -> None:
        if not (path := self.model_path(pupil, book)):
            pupil.folder.served.unlink(missing_ok=True)
            return
        model, labels = load_model(path), book.labels()
        try_out(model)  # loads its kernels, which would otherwise hold up a reading
        named = tuple(replace(a, label=labels.get(a.name, a.label)) for a in model.appliances)
        save_model(replace(model, appliances=named), pupil.folder.served)


def _rebase(book: Notebook, given: str) -> None:
    """A new model of the user's takes over. If it was only removed, what was learned stays."""
    book.base = given
    if given != BLANK:
        book.serving, book.held_ts, book.review, book.drift = 0, None, None, None
        for entry in book.entries.values():
            if entry.is_unnamed:  # the new model may well know it
                entry.is_wanted = entry.is_seen = False
