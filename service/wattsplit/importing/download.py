"""Fetches AMPds2 through the Dataverse API: resumable, and checked against its checksums."""

import hashlib
import json
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from wattsplit_models.errors import InputError

DOI = "doi:10.7910/DVN/FIE0S4"
TIMEOUT_S = 60
ATTEMPTS = 3  # in a row that bring no new bytes
MAX_LISTING_BYTES = 8 << 20
_NETWORK_ERRORS = (URLError, HTTPException, ConnectionError, TimeoutError)


class RemoteFile(NamedTuple):
    name: str
    url: str
    size: int
    algorithm: str
    checksum: str


def list_files(server: str) -> list[RemoteFile]:
    if "@" in server:
        raise InputError("the server's address takes no login")
    if not server.startswith(("http://", "https://")):
        raise InputError(f"the server must start with https:// or http://, not {server!r}")
    api = server.rstrip("/") + "/api"
    try:
        with _get(f"{api}/datasets/:persistentId/?persistentId={DOI}") as response:
            listing = json.loads(response.read(MAX_LISTING_BYTES))
        return [_remote(api, f["dataFile"]) for f in listing["data"]["latestVersion"]["files"]]
    except _NETWORK_ERRORS as error:
        raise InputError(f"cannot list AMPds2 at {server}: {_reason(error)}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{server} did not answer with a Dataverse listing ({error})") from error


def _remote(api: str, entry: dict[str, Any]) -> RemoteFile:
    name, url = entry["filename"], f"{api}/access/datafile/{int(entry['id'])}"
    # Dataverse serves a table as a .tab of its own making. The checksum is the upload's.
    if "originalFileFormat" in entry:
        name = entry.get("originalFileName") or PurePath(name).with_suffix(".csv")
        url += "?format=original"
    algorithm = hashlib.new(entry["checksum"]["type"].replace("-", "").lower()).name
    size = int(entry.get("originalFileSize", entry["filesize"]))
    return RemoteFile(PurePath(name).name, url, size, algorithm, entry["checksum"]["value"].lower())


def choose(files: list[RemoteFile], names: Sequence[str]) -> list[RemoteFile]:
    """The files of these names. Letter case and the extension do not matter."""
    known = {key.lower(): f for f in files for key in (PurePath(f.name).stem, f.name)}
    if unknown := [name for name in names if name.lower() not in known]:
        raise InputError(f"AMPds2 has no file {unknown[0]!r}: --list shows those that it has")
    return [known[name.lower()] for name in names]


def fetch(file: RemoteFile, folder: Path, progress: Callable[[float], None]) -> bool:
    """Put `file` in `folder`. False means that it was there already."""
    target, part = folder / file.name, folder / f".{file.name}.part"
    if target.exists():
        if _is_intact(target, file):
            return False
        raise InputError(f"{target} differs from the published file: move it away to fetch it anew")
    folder.mkdir(parents=True, exist_ok=True)
    part.touch()
    failures = 0
    while (before := part.stat().st_size) < file.size:
        try:
            _append(file, part, progress)
            reason = "the server sent too little"
        except _NETWORK_ERRORS as error:
            reason = _reason(error)
        failures = 0 if part.stat().st_size > before else failures + 1
        if failures == ATTEMPTS:
            raise InputError(f"cannot download {file.name}: {reason}; run again to resume")
    if not _is_intact(part, file):
        part.unlink()
        raise InputError(f"{file.name} does not match its checksum and was dropped: run again")
    part.replace(target)
    return True


def _append(file: RemoteFile, part: Path, progress: Callable[[float], None]) -> None:
    size = part.stat().st_size
    with (
        _get(file.url, {"Range": f"bytes={size}-"} if size else {}) as response,
        part.open("r+b") as out,
    ):
        out.seek(size if response.status == HTTPStatus.PARTIAL_CONTENT else 0)
        while chunk := response.read(min(1 << 18, max(file.size - out.tell(), 0))):
            out.write(chunk)
            progress(out.tell() / file.size)


def _get(url: str, headers: dict[str, str] | None = None) -> HTTPResponse:
    headers = {"User-Agent": f"wattsplit/{version('wattsplit')}", **(headers or {})}
    return urlopen(Request(url, headers=headers), timeout=TIMEOUT_S)


def _is_intact(path: Path, file: RemoteFile) -> bool:
    with path.open("rb") as data:
        return hashlib.file_digest(data, file.algorithm).hexdigest() == file.checksum


def _reason(error: Exception) -> str:
    is_wrapped = isinstance(error, URLError) and not isinstance(error, HTTPError)
    return str(error.args[0] if is_wrapped else error)
