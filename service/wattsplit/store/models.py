"""The models that the user gives, and a copy of each that a replay can rely on."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from wattsplit.core.jobs import BLANK
from wattsplit.core.meter import Meter
from wattsplit.settings.config import Config
from wattsplit.store import erasing
from wattsplit.store.atomic import replacing
from wattsplit.store.model_files import load_model, model_bytes
from wattsplit_models import builtin
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Timing
from wattsplit_models.judging.blocks import find_blocks
from wattsplit_models.minutes import MINUTE_S
from wattsplit_models.model import Model

RECHECK_S = 1.0

_Stamp = tuple[int, ...] | None  # of a file; None if it is missing

_tried: set[str] = set()  # the keys of the models that have run in this process


def try_out(model: Model) -> None:
    """Run a model through each stage, which also compiles its kernels before any reading waits."""
    meter = Meter(model, Timing())
    try:
        for minute in range(21):
            meter.read(minute * MINUTE_S, {"power_w": 100.0 * (minute % 5)})
        meter.past.finish()
        meter.revise_all()
        meter.silence()
        find_blocks(np.zeros(1))  # the judge waits for a whole day
    except Exception as error:
        raise InputError(f"it does not run ({error!r})") from error


def _try_once(key: str, load: Callable[[], Model]) -> None:
    if key not in _tried:
        try_out(load())
        _tried.add(key)


def own_models(folder: Path, meter: str) -> list[Path]:
    """Its file in a folder of models, and drafts of that. An id has no wildcards."""
    drafts = folder.glob(f".{meter}.model.*.tmp")
    found = [path for path in drafts if path.name.rsplit(".", 2)[0] == f".{meter}.model"]
    return [*folder.glob(f"{meter}.model"), *found]


class Archive:
    """Model files under a key that is a digest of their bytes. Users may overwrite their own."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "archive"

    def path(self, key: str) -> Path:
        return self._folder / key

    def load(self, key: str) -> Model:
        return Model.blank() if key == BLANK else load_model(self.path(key))

    def warm_up(self, key: str) -> None:
        """So that no reading waits for its kernels."""
        _try_once(key, lambda: self.load(key))

    def add(self, data: bytes) -> str:
        """Raises InputError for a bad model, and OSError if the copy cannot be written."""
        key = hashlib.sha256(data).hexdigest()[:20]
        path = self._folder / key
        if not (path.exists() and path.read_bytes() == data):
            _try_once(key, lambda: Model.from_bytes(data))
            with replacing(path) as file:
                file.write(data)
        return key

    def add_file(self, path: Path | str) -> str:
        with model_bytes(Path(path)) as data:
            return self.add(data)

    def keep_only(self, keys: set[str]) -> None:
        erasing.remove(*(path for path in self._folder.glob("*") if path.name not in keys))


class GivenModels:
    """A meter is given the model named for it, or else its own file, or else the shared one."""

    def __init__(self, config: Config, archive: Archive, warn: Callable[[str], None]) -> None:
        """Raises InputError if a model that the configuration names is bad."""
        if config.models_dir and not config.models_dir.is_dir():
            raise InputError(f"models_dir {config.models_dir} is not a folder")
        self.archive, self._warn = archive, warn
        self._folder = f"{config.models_dir or config.state_dir / 'models'}{os.sep}"
        self._state_dir = config.state_dir
        self._named = {meter: str(own.model) for meter, own in config.meters.items() if own.model}
        self._shared = str(config.model) if config.model else None
        self.shared_key = BLANK
        self.builtin_key = archive.add_file(builtin.PATH)  # a replay needs it after an upgrade too
        self._has_folder = False
        self._checked_s = -RECHECK_S
        self._known: dict[str, tuple[_Stamp, str | None]] = {}  # by path; no key if it is bad
        for path in {*self._named.values(), *filter(None, [self._shared])}:
            self._known[path] = _stamp(path), self.archive.add_file(path)
        if self._shared:
            self.shared_key = self._known[self._shared][1] or BLANK

    @property
    def keys(self) -> set[str]:
        return {self.builtin_key, self.shared_key, *(key for _, key in self._known.values() if key)}

    def has_own(self, meter: str) -> bool:
        return meter in self._named or os.access(f"{self._folder}{meter}.model", os.F_OK)

    def key_for(self, meter: str) -> str | None:
        """None while its file is bad."""
        if (now_s := time.monotonic()) - self._checked_s >= RECHECK_S:
            if self._shared:  # new meters get the last good one
                self.shared_key = self.key_of(self._shared) or self.shared_key
            self._has_folder = _stamp(self._folder) is not None
            self._checked_s = now_s
        if named := self._named.get(meter):
            return self.key_of(named)
        if self._has_folder and os.access(path := f"{self._folder}{meter}.model", os.F_OK):
            return self.key_of(path)
        return self.shared_key

    def mend(self, key: str) -> None:
        """The archive's copy is damaged: make it again."""
        self._known = {path: known for path, known in self._known.items() if known[1] != key}
        self._checked_s = -RECHECK_S
        if key == self.builtin_key:
            with suppress(OSError):
                self.archive.add_file(builtin.PATH)

    def stored(self, meter: str) -> list[Path]:
        """Its own files within the state folder. One that the configuration names has to stay."""
        named = {Path(path).resolve() for path in (*self._named.values(), self._shared) if path}
        within = self._state_dir.resolve()
        folders = {Path(self._folder).resolve(), within / "models"}
        paths = (p for f in folders if f.is_relative_to(within) for p in own_models(f, meter))
        return [path for path in paths if path not in named]

    def users_files(self, meter: str) -> list[Path]:
        """Those of its model files that `erase` leaves."""
        paths = own_models(Path(self._folder).resolve(), meter)
        paths += [Path(self._named[meter]).resolve()] if meter in self._named else []
        return sorted({*paths} - {*self.stored(meter)})

    def erase(self, meters: list[str], in_use: set[str]) -> None:
        """Their files, and the copies that no other meter has. Raises OSError."""
        wanted = {self._shared, *(path for m, path in self._named.items() if m not in meters)}
        for meter in meters:
            erasing.remove(*self.stored(meter))
            own = {f"{self._folder}{meter}.model", self._named.get(meter)} - wanted
            known, learned = self._known.items(), f"{self._state_dir / 'learning' / meter}{os.sep}"
            self._known = {p: its for p, its in known if p not in own and not p.startswith(learned)}
        self.archive.keep_only(in_use | self.keys)

    def key_of(self, path: str) -> str | None:
        stamp = _stamp(path)
        if path not in self._known or self._known[path][0] != stamp:
            try:
                self._known[path] = stamp, self.archive.add_file(path)
            except InputError as error:
                self._known[path] = stamp, None
                self._warn(f"{error}; its meters keep the model that they have")
        return self._known[path][1]


def _stamp(path: str) -> _Stamp:
    try:
        stat = os.stat(path)  # noqa: PTH116 (for every reading, and a Path costs more than the call)
    except OSError:
        return None
    return stat.st_ctime_ns, stat.st_size, stat.st_ino
