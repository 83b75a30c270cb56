"""Who may reach the review server. Every request passes through here, Gradio's own included."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hotc_modal.errors import DataError
from hotc_modal.files import decode_text

MAX_BODY_BYTES = 2**23
MIN_PASSWORD_LENGTH = 8
# Ours, and what Gradio needs to deliver the page. Its other routes, for uploads, files and proxying, stay shut.
_OPEN_PATHS = re.compile(r"/(|config|theme\.css|favicon\.ico|manifest\.json|(api|review|assets|static|svelte)/.*)")
_HEADERS = {
    # Gradio needs inline scripts and eval. Nothing may be loaded from, or sent to, another site.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Tell whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_logins(path: Path) -> dict[str, str]:
    """Read a file of `name:password` lines. Blank lines and those that start with # are skipped."""
    logins: dict[str, str] = {}
    for number, line in enumerate(decode_text(path.read_bytes(), path).splitlines(), 1):
        name, _, password = (part.strip() for part in line.partition(":"))
        if not line.strip() or name.startswith("#"):
            continue
        if not name or len(password) < MIN_PASSWORD_LENGTH:
            raise DataError(
                f"{path}, line {number}: write name:password, with {MIN_PASSWORD_LENGTH} or more characters"
            )
        if name in logins:
            raise DataError(f"{path}, line {number}: {name} is listed twice; keep one line")
        logins[name] = password
    if not logins:
        raise DataError(f"{path}: lists nobody; add a line name:password")
    return logins


class Guard:
    """ASGI middleware that refuses other sites and strangers, and names the reviewer in `scope["user"]`.

    Without logins it answers only to a loopback host name, which defeats DNS rebinding. With them any name will do,
    since a browser sends a password only to the site that it was typed for.
    """

    def __init__(self, app: ASGIApp, reviewer: str, logins: Mapping[str, str] | None) -> None:
        self._app, self._reviewer = app, reviewer
        self._logins = {
            name: base64.b64encode(f"{name}:{password}".encode()) for name, password in (logins or {}).items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a request or refuse it."""
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Only Gradio's bundle has names that change with its content, so nothing else may be kept.
                caching = {} if scope["path"].startswith("/assets/") else {"Cache-Control": "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        headers = Headers(scope=scope)
        scope["user"] = self._identify(headers)
        return await (self._refusal(scope, headers) or self._app)(scope, receive, send_with_headers)

    def _identify(self, headers: Headers) -> str | None:
        if not self._logins:
            return self._reviewer
        token = headers.get("authorization", "").partition(" ")[2].encode()
        return next((name for name, known in self._logins.items() if hmac.compare_digest(token, known)), None)

    def _refusal(self, scope: Scope, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "")
        name, _, port = host.rpartition(":")
        if not self._logins and not is_loopback(name if port.isdigit() else host):
            return _refuse(403, "this server answers only as localhost; use that name, or start it with --logins")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return _refuse(403, "requests from other sites are refused")
        if scope["user"] is None:
            return _refuse(401, "log in first", {"WWW-Authenticate": 'Basic realm="hotc-modal", charset="UTF-8"'})
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refuse(413, f"a request states its length, and holds at most {MAX_BODY_BYTES} bytes")
        if not _OPEN_PATHS.fullmatch(scope["path"]):
            return _refuse(404, "no such page")
        return None


def _refuse(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": message}, status, headers)
