"""A customer to forget, and a search of every byte that a service has stored."""

import struct
import zipfile
import zlib
from contextlib import suppress

import httpx

from serve_support import START
from support import Listener

GONE = "zq7-flat"
NEIGHBOURS = "zq7-fla", "zq7-flat2"  # what their ids share with it must not count
TELLTALE_W = 4321.875
SETTINGS = {"http": {"port": 0}, "fsync": False}


def telltale(count, first=0):
    return [{"ts": START + 60 * i, "power_w": TELLTALE_W} for i in range(first, first + count)]


def forget(url, meter=GONE, **request):
    return httpx.delete(f"{url}/api/meters/{meter}", trust_env=False, timeout=600, **request)


def traces(folder, meter=GONE):
    """The files that have its id or its telltale reading, in any form."""
    signs = [
        meter.encode(),
        b"4321.8",
        struct.pack("<d", TELLTALE_W),
        struct.pack("<f", TELLTALE_W),
    ]
    found = []
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        with suppress(FileNotFoundError):
            parts = [name.encode(), *(_unpacked(path) if path.is_file() else ())]
            # The neighbour's id is followed by `2`, and the meter's never is.
            if any(s in part.replace(b"zq7-flat2", b"") for part in parts for s in signs):
                found.append(name)
    return sorted(found)


def _unpacked(path):
    yield (data := path.read_bytes())
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())
    for head in (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"):
        at = -1
        while (at := data.find(head, at + 1)) >= 0:
            with suppress(zlib.error):
                yield zlib.decompressobj().decompress(data[at : at + 4000])


def retained(broker):
    with Listener(broker.url, "#") as late:
        late.publish("last", "{}")
        late.wait("last")
        return {topic for topic, _ in late.messages} - {"last"}
