"""A trained model, and its file format: a zip of NumPy arrays, one of which holds JSON."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wattsplit_models.appliance import Appliance
from wattsplit_models.arrays import Arrays, nest, unnest
from wattsplit_models.engine import Engine
from wattsplit_models.engines import load_engine
from wattsplit_models.errors import InputError
from wattsplit_models.generation import Generation

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 256 << 20  # unpacked


@dataclass(frozen=True, eq=False)
class Model:
    engine_name: str
    appliances: tuple[Appliance, ...]
    engine: Engine
    generation: Generation
    info: dict[str, Any] = field(default_factory=dict)  # JSON for people: scores, training span
    hindsight: Arrays = field(default_factory=dict)  # how it is revised: see `revision`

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
            arrays = _unpack(data)
            header = json.loads(arrays["header"].tobytes())
            if header["version"] != FORMAT_VERSION:
                raise InputError(
                    f"the model has format {header['version']}, and this wattsplit reads "
                    f"format {FORMAT_VERSION}: upgrade wattsplit"
                )
            return cls(
                header["engine"],
                tuple(Appliance(**appliance) for appliance in header["appliances"]),
                load_engine(header["engine"], unnest("engine", arrays)),
                Generation(unnest("generation", arrays)),
                header["info"],
                unnest("hindsight", arrays),
            )
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"not a wattsplit model, or a damaged one ({error})") from error


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _unpack(data: bytes) -> Arrays:
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        if sum(entry.file_size for entry in file.infolist()) > MAX_MODEL_BYTES:
            raise InputError(f"the model unpacks to more than {MAX_MODEL_BYTES >> 20} MB")
        return {
            name.removesuffix(".npy"): np.load(io.BytesIO(file.read(name)), allow_pickle=False)
            for name in file.namelist()
        }
