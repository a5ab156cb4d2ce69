"""Asks a running service, for commands."""

import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

import orjson

from wattsplit_models.errors import InputError

TIMEOUT_S = 60
ERASING_S = 3600  # a large fleet's files are rewritten
CHUNK_BYTES = 1 << 20


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        if "@" in url:  # a password may hold any character, so none of it is shown
            raise InputError("the page's address takes no login: give --token-file")
        url = re.split("[?#]", url)[0]  # the page's address may end in the token
        self._url = (url if "://" in url else f"http://{url}").rstrip("/")
        if not self._url.startswith(("http://", "https://")):
            raise InputError(f"{url!r} is not the page's address, as http://127.0.0.1:8000")
        self._token = token

    def ask(
        self, path: str, body: dict[str, Any] | bytes | None = None, method: str | None = None
    ) -> Any:
        """With a body, it is a POST by default."""
        try:
            return orjson.loads(b"".join(self.chunks(path, body, method)))
        except orjson.JSONDecodeError:
            raise self._absent("the answer is not JSON") from None

    def chunks(
        self, path: str, body: dict[str, Any] | bytes | None = None, method: str | None = None
    ) -> Iterator[bytes]:
        """The answer, as it comes."""
        data = orjson.dumps(body) if isinstance(body, dict) else body
        sort = "octet-stream" if isinstance(body, bytes) else "json"
        # Straight to the service: a proxy from the environment must not see the token.
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            headers = {"Content-Type": f"application/{sort}"}
            request = urllib.request.Request(
                f"{self._url}/api/{path}", data, headers, method=method
            )
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            timeout_s = ERASING_S if method == "DELETE" else TIMEOUT_S
            with opener.open(request, timeout=timeout_s) as response:
                yield from iter(lambda: response.read(CHUNK_BYTES), b"")
        except urllib.error.HTTPError as error:
            raise InputError(self._refusal(error)) from None
        except http.client.IncompleteRead:
            raise InputError("the service broke off its answer: see its log") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise self._absent(getattr(cause, "strerror", None) or cause) from None

    def _absent(self, cause: object) -> InputError:
        advice = "start it, or give its --url or --config"
        return InputError(f"no wattsplit service answers at {self._url} ({cause}): {advice}")

    def _refusal(self, error: urllib.error.HTTPError) -> str:
        if error.code == 401:
            return "the service needs its token: give --token-file, or the service's --config"
        try:
            return str(orjson.loads(error.read())["error"])
        except (ValueError, KeyError, TypeError):
            return f"{self._url} answered {error.code}: is it the page's address?"
