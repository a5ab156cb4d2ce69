"""The models that are in memory."""

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from wattsplit.core.jobs import BLANK
from wattsplit.core.member import Member
from wattsplit_models.model import Model

SHARED_FROM = 100  # a model with this many meters stays: dropping it would free little a meter
_OVERHEAD_BYTES = 50_000


class _Loaded(NamedTuple):
    model: Model
    size_bytes: int
    users: set[Member]


class ModelCache:
    """Loads on first use. Over its limit it drops the least lately used, and parks their meters."""

    def __init__(self, load: Callable[[str], Model], limit_bytes: int) -> None:
        self.size_bytes = 0
        self._load, self._limit_bytes = load, limit_bytes
        self._loaded: OrderedDict[str, _Loaded] = OrderedDict()
        self.touch = self._loaded.move_to_end

    def acquire(self, key: str, member: Member) -> Model:
        """Raises InputError if the model cannot be loaded."""
        if key not in self._loaded:
            model = Model.blank() if key == BLANK else self._load(key)
            size_bytes = _OVERHEAD_BYTES + sum(array.nbytes for array in model.arrays.values())
            self._loaded[key] = _Loaded(model, size_bytes, set())
            self.size_bytes += size_bytes
        self.touch(key)
        self._loaded[key].users.add(member)
        return self._loaded[key].model

    def release(self, key: str, member: Member) -> None:
        self._loaded[key].users.discard(member)
        if not self._loaded[key].users:
            self.size_bytes -= self._loaded.pop(key).size_bytes

    @property
    def is_full(self) -> bool:
        return self.size_bytes > self._limit_bytes

    def shrink(self) -> None:
        for _ in range(len(self._loaded) - 1):  # the newest always stays
            if not self.is_full:
                return
            key, loaded = next(iter(self._loaded.items()))
            if len(loaded.users) >= SHARED_FROM:
                self.touch(key)
                continue
            for member in list(loaded.users):
                member.park()
                self.release(key, member)
