"""A trained model, and its file format: a zip of NumPy arrays, one of which holds JSON."""

import hashlib
import io
import json
import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wattsplit_models.appliance import Appliance
from wattsplit_models.arrays import Array, Arrays, nest, unnest
from wattsplit_models.engine import Engine
from wattsplit_models.engines import load_engine
from wattsplit_models.errors import InputError
from wattsplit_models.generation import Generation
from wattsplit_models.layout import check_layout
from wattsplit_models.unpacking import unpack

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 8 << 20
MAX_APPLIANCES = 64
MAX_NAME_BYTES = 4096
_INFO = {"labels": dict, "memory": dict, "lacks": list}  # what results and reviews rely on


@dataclass(frozen=True, eq=False)
class Model:
    engine_name: str
    appliances: tuple[Appliance, ...]
    engine: Engine
    generation: Generation
    info: dict[str, Any] = field(default_factory=dict)  # JSON for people: scores, training span
    hindsight: Arrays = field(default_factory=dict)  # how it is revised: see `revision`
    plugs: tuple[str, ...] = ()  # the appliances that are measured: see `plugs`
    unplugged: "Model | None" = None  # with those, the model that they were put on

    @classmethod
    def blank(cls) -> "Model":
        """A model with no appliances."""
        return cls("blank", (), load_engine("blank", {}), Generation({}))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(appliance.name for appliance in self.appliances)

    @cached_property
    def arrays(self) -> Arrays:
        return (
            nest("engine", self.engine.arrays)
            | nest("generation", self.generation.arrays)
            | nest("hindsight", self.hindsight)
        )

    @cached_property
    def id(self) -> str:
        """A digest of all that shapes the results. Labels and `info` do not."""
        if self.unplugged:
            return self.unplugged.id
        shape = [(a.name, a.on_w, a.pause_min) for a in self.appliances]
        digest = hashlib.sha256(json.dumps([self.engine_name, shape]).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()[:12]

    def to_bytes(self) -> bytes:
        header = {
            "version": FORMAT_VERSION,
            "engine": self.engine_name,
            "appliances": [asdict(appliance) for appliance in self.appliances],
            "info": self.info,
        }
        text = np.frombuffer(json.dumps(header).encode(), np.uint8)
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, header=text, **self.arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        try:
            arrays = unpack(data)
            header = _header(arrays["header"])
            appliances = _appliances(header["appliances"])
            model = cls(
                header["engine"],
                appliances,
                load_engine(header["engine"], unnest("engine", arrays)),
                Generation(unnest("generation", arrays)),
                header["info"],
                unnest("hindsight", arrays),
            )
            check_layout(model.engine_name, len(appliances), arrays)
            return model
        except InputError:
            raise
        except Exception as error:  # zip, NumPy and JSON each have many ways to fail
            cause = " ".join(str(error)[:200].split()) or type(error).__name__
            raise InputError(f"not a wattsplit model, or a damaged one ({cause})") from error


def _header(text: Array) -> dict[str, Any]:
    if text.nbytes > MAX_HEADER_BYTES:
        raise InputError(f"the model's header is larger than {MAX_HEADER_BYTES >> 20} MB")
    header = json.loads(text.tobytes())
    if header["version"] != FORMAT_VERSION:
        raise InputError(
            f"the model has format {header['version']!r:.20}, and this wattsplit reads "
            f"format {FORMAT_VERSION}: upgrade wattsplit"
        )
    info = header["info"]
    if not all(isinstance(info.get(key, sort()), sort) for key, sort in _INFO.items()):
        raise ValueError("its info is malformed")
    return header


def _appliances(listed: list[dict[str, Any]]) -> tuple[Appliance, ...]:
    appliances = tuple(Appliance(**each) for each in listed)
    if not len({each.name for each in appliances}) == len(appliances) <= MAX_APPLIANCES:
        raise ValueError(f"it needs {MAX_APPLIANCES} appliances or fewer, with different names")
    for each in appliances:
        is_named = each.name and len(each.name.encode() + each.label.encode()) <= MAX_NAME_BYTES
        is_timed = isinstance(each.pause_min, int) and 0 <= each.pause_min <= 1440
        if not (is_named and is_timed and math.isfinite(each.on_w)):
            raise ValueError("an appliance has a wrong name, threshold or pause")
    return appliances
