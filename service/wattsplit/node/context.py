"""What the service does for its observers."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from wattsplit.bus.queues import Outbox
from wattsplit.sources.plugs import PlugTable
from wattsplit.store.checkpoints import Checkpoints
from wattsplit_models.errors import InputError
from wattsplit_models.model import Model
from wattsplit_models.plugs import with_plugs


class ServiceContext:
    """An observer's `Context`."""

    def __init__(
        self,
        outbox: Outbox,
        checkpoints: Checkpoints,
        keys: Mapping[str, str],
        load: Callable[[str], Model],
        plugs: PlugTable,
        barred: set[str],
    ) -> None:
        self._barred = barred
        self._outbox, self._checkpoints, self._keys = outbox, checkpoints, keys
        self._lent: dict[str, str] = {}
        self._load, self._plugs = lru_cache(4)(load), plugs
        self._labels = lru_cache(4096)(
            lambda key: {each.name: each.label for each in self._load(key).appliances if each.label}
        )

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if not topic or set(topic) & set("+#\0"):
            raise ValueError(f"cannot publish on {topic!r}")
        self._outbox.add((topic, payload, 1, retain))

    def recall(self, name: str) -> Any:
        return self._checkpoints.recall(f"observer.{name}")

    def remember(self, name: str, value: Any) -> None:
        self._checkpoints.remember(self._outbox.added, f"observer.{name}", value)

    def has_heard(self, meter: str) -> bool:
        return meter in self._keys

    def is_barred(self, meter: str) -> bool:
        return meter in self._barred

    def forget(self, meter: str) -> None:
        self._lent.pop(meter, None)
        self._load.cache_clear()
        self._labels.cache_clear()

    def lend(self, meter: str, key: str) -> Model | None:
        before, self._lent[meter] = self._lent.get(meter), key
        return None if key == before else self.model(meter)

    def labels(self, meter: str) -> dict[str, str]:
        """Of its model's appliances. Safe on any thread."""
        try:
            return self._labels(self._keys[meter])
        except (KeyError, InputError):
            return {}

    def model(self, meter: str) -> Model | None:
        try:
            model = self._load(self._keys[meter] if meter in self._keys else self._lent[meter])
        except (KeyError, InputError):
            return None
        plugs = self._plugs
        return with_plugs(model, plugs.readers.get(meter, ()), plugs.labels.get(meter, {}))
