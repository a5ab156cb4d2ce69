"""The fleet on NATS JetStream. Its modules need nats-py.

The server's subject mapping sends each meter to one partition. A partition has three stores:
its input stream, its journal, and a bucket of its meters' states. A lease says which worker should
serve it. Safety does not rest on leases: nothing is applied before it is in the journal, and the
journal takes a record only from a worker that has seen all earlier ones.
"""

import threading
from collections.abc import Callable
from importlib.util import find_spec

from wattsplit.settings.config import Config
from wattsplit_models.errors import InputError


def require_nats() -> None:
    if not find_spec("nats"):
        raise InputError("a nats:// broker needs nats-py: pip install 'wattsplit[nats]'")


def run(config: Config, stop: threading.Event, on_ready: Callable[[object], None]) -> None:
    """Be one of the cluster's workers until `stop` is set."""
    require_nats()
    from wattsplit.cluster import assembly

    assembly.run(config, stop, on_ready)
