"""Who may ask. Every request passes here, so a new route is protected without doing anything."""

import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wattsplit.past.upload import PART_BYTES
from wattsplit.settings.web import is_loopback

MAX_BODY_BYTES = 64 << 10
PROBES = ("/healthz", "/readyz")
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = "Content-Security-Policy"  # Home Assistant shows the page in a frame of its own origin
_FRAMED = {_POLICY: RESPONSE_HEADERS[_POLICY].replace("ancestors 'none'", "ancestors 'self'")}

Refusal = tuple[int, str]  # the status, and why


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, proxy: object = None) -> None:
        self.app, self.token, self.proxy = app, token, proxy and str(proxy)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        is_read = scope["method"] in ("GET", "HEAD")
        is_page = path == "/" or path.startswith("/static/")  # the same for all: it holds no data
        # By the connection's own address: anyone can send a header.
        is_proxied = bool(self.proxy) and (scope["client"] or [None])[0] == self.proxy
        refusal = None
        if not (is_read and (is_page or path in PROBES)):
            refusal = _other_site(headers) or (None if is_proxied else self._stranger(headers))
            if not is_read:
                refusal = refusal or _bad_body(headers, path, scope["method"])

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-cache" if is_page else "no-store"}
                MutableHeaders(scope=message).update(
                    RESPONSE_HEADERS | caching | (_FRAMED if is_proxied else {})
                )
            await send(message)

        app = self.app
        if refusal:
            status, reason = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            app = JSONResponse({"error": reason}, status, challenge)
        await app(scope, receive, send_with_headers)

    def _stranger(self, headers: Headers) -> Refusal | None:
        if self.token is None:
            # DNS rebinding: another site's name, pointed at 127.0.0.1, passes for our own origin.
            host = headers.get("host", "")
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            if is_loopback(name):
                return None
            return 403, "open this page as localhost, or set http.token to use another name"
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self.token.encode()):
            return None
        return 401, "this needs the token, as `Authorization: Bearer TOKEN`"


def _other_site(headers: Headers) -> Refusal | None:
    if site := headers.get("sec-fetch-site"):  # browsers send it to loopback and over HTTPS
        is_ours = site in ("same-origin", "none")
    else:
        origin = headers.get("origin")
        hosts = headers.get("host"), headers.get("x-forwarded-host")  # no other site can set it
        is_ours = origin is None or origin.partition("://")[2] in hosts
    return None if is_ours else (403, "other web sites may not use this server")


def _bad_body(headers: Headers, path: str, method: str) -> Refusal | None:
    """No HTML form can send these types or a DELETE, and another site's script has to ask first."""
    is_part = path.startswith("/api/import/part/")
    sort, most = ("octet-stream", PART_BYTES) if is_part else ("json", MAX_BODY_BYTES)
    given = headers.get("content-type", "").partition(";")[0].strip().lower()
    if given != f"application/{sort}" and method != "DELETE":
        return 415, f"send the body as application/{sort}"
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > most:
        return 413, f"send a Content-Length of at most {most} bytes"
    return None
