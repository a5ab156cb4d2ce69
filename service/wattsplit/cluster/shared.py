"""What a worker's partitions have in common."""

import asyncio
from dataclasses import dataclass, field

from wattsplit.cluster.models import Models
from wattsplit.cluster.session import Session
from wattsplit.outputs.metrics import Metrics
from wattsplit.settings.config import Config
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router


@dataclass(frozen=True)
class Shared:
    worker: str
    config: Config
    router: Router
    plugs: PlugTable
    session: Session
    models: Models
    metrics: Metrics
    count: int  # of the cluster's partitions
    places: dict[str, int]  # the partition of each meter that the configuration names
    piled_up: dict[int, int] = field(default_factory=dict)  # what each one's last batch left
    revising: asyncio.Lock = field(default_factory=asyncio.Lock)  # one partition at a time
