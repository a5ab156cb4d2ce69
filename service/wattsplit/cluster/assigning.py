"""Gives meters their models. A meter changes over with its next reading."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from wattsplit.cluster import layout
from wattsplit.cluster.models import upload
from wattsplit.cluster.session import connected
from wattsplit.cluster.states import EVERY_METER, assign
from wattsplit.settings.config import Config
from wattsplit.store.models import Archive
from wattsplit_models.engine import Progress
from wattsplit_models.errors import InputError

PATIENCE_S = 20  # without progress

Files = dict[str, Path | None]  # by meter, or for EVERY_METER. None takes an assignment back.


def assign_models(config: Config, files: Files, progress: Progress) -> None:
    troubles = ["no answer"]
    try:
        with TemporaryDirectory() as folder:
            asyncio.run(_assign(config, files, Archive(Path(folder)), progress, troubles.append))
    except TimeoutError:
        raise InputError(f"gave up on {config.broker.url}: {troubles[-1]}") from None


async def _assign(
    config: Config, files: Files, archive: Archive, progress: Progress, warn: Callable[[str], None]
) -> None:
    async with asyncio.timeout(PATIENCE_S) as limit, connected(config, warn) as session:
        limit.reschedule(time.monotonic() + 6 * PATIENCE_S)  # a new cluster has streams to make
        count = await layout.prepare(session, config)
        meters = [meter for meter in files if meter != EVERY_METER]
        places = dict(zip(meters, await layout.locate(session, meters), strict=True))
        keys: dict[Path | None, str | None] = {None: None}
        for done, (meter, path) in enumerate(files.items(), 1):
            if path and path not in keys:
                limit.reschedule(None)  # kernels may have to compile
                key = keys[path] = await asyncio.to_thread(archive.add_file, path)
                limit.reschedule(time.monotonic() + PATIENCE_S)
                await upload(session, key, archive.path(key).read_bytes())
                archive.path(key).unlink()
            for number in [places[meter]] if meter in places else range(count):
                limit.reschedule(time.monotonic() + PATIENCE_S)
                await assign(session, number, meter, keys[path])
            progress(done / len(files))
