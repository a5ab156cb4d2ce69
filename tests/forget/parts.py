"""A customer to forget, and a search of every byte that a service has stored."""

import functools
import io
import struct
import zipfile
import zlib
from contextlib import suppress

import httpx

from serve_support import START
from support import Listener, wait_for

GONE = "zq7-flat"
NEIGHBOURS = "zq7-fla", "zq7-flat2"  # what their ids share with it must not count
TELLTALE_W = 4321.875
SETTINGS = {"http": {"port": 0}, "fsync": False}


def telltale(count, first=0):
    return [{"ts": START + 60 * i, "power_w": TELLTALE_W} for i in range(first, first + count)]


def forget(url, meter=GONE, **request):
    return httpx.delete(f"{url}/api/meters/{meter}", trust_env=False, timeout=600, **request)


def traces(folder):
    """The files that have its id or its telltale reading, in any form."""
    found = []
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        with suppress(FileNotFoundError):
            if _has_a_sign(name.encode()) or (path.is_file() and _has_a_sign(path.read_bytes())):
                found.append(name)
    return sorted(found)


@functools.lru_cache(64)  # most bytes are models', which do not change
def _has_a_sign(data):
    signs = GONE.encode(), b"4321.8", *(struct.pack(form, TELLTALE_W) for form in ("<d", "<f"))
    # The neighbour's id is followed by `2`, and the meter's never is.
    parts = (part.replace(b"zq7-flat2", b"") for part in _unpacked(data))
    return any(sign in part for part in parts for sign in signs)


def _unpacked(data):
    yield data
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
        yield from map(archive.read, archive.namelist())
    for head in (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"):
        at = -1
        while (at := data.find(head, at + 1)) >= 0:
            with suppress(zlib.error):
                yield zlib.decompressobj().decompress(data[at : at + 4000])


def retained(broker):
    """Their topics, and not those of messages that pass just then."""
    heard = []
    with Listener(broker.url, "last") as late:
        late.client.on_message = lambda _client, _data, message: heard.append(message)
        late.client.subscribe("#", qos=1)
        late.publish("last", "{}")
        wait_for(lambda: any(message.topic == "last" for message in heard))
    return {message.topic for message in heard if message.retain}
