"""Who may use the dashboard, and from where."""

import hashlib
import hmac
import ipaddress
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from aiohttp import web

from emostream.errors import EmostreamError
from emostream.settings import Settings

SHORTEST_TOKEN = 16
COOKIE = "emostream_session"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; "
    "form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """The page's own files hold no data, so only `/api/` needs the token."""

    def __init__(self, settings: Settings) -> None:
        self._token = settings.secret("dashboard_token")
        if self._token is None and not is_loopback(settings.http_host):
            raise EmostreamError(
                f"listening on {settings.http_host} would show posts to anyone who can reach it; "
                "set EMOSTREAM_DASHBOARD_TOKEN"
            )
        if self._token is not None and len(self._token) < SHORTEST_TOKEN:
            raise EmostreamError(f"the dashboard token needs at least {SHORTEST_TOKEN} characters")
        self._session = hashlib.sha256(f"session of {self._token}".encode()).hexdigest()

    def install(self, app: web.Application) -> None:
        @web.middleware
        async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
            self._check(request)
            return await handler(request)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)

        app.middlewares.append(check)
        app.on_response_prepare.append(add_headers)
        app.router.add_post("/login", self._log_in)

    def _check(self, request: web.Request) -> None:
        # Another site can point its own name at 127.0.0.1, but cannot change the Host header.
        if self._token is None and not is_loopback(_split(f"//{request.host}")[0]):
            raise web.HTTPForbidden(text="unknown host name")
        origin = request.headers.get("Origin")
        if origin is not None and _split(origin)[1] != request.host:
            raise web.HTTPForbidden(text="requests from other sites are refused")
        if not request.path.startswith("/api/"):
            return
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise web.HTTPForbidden(text="requests from other sites are refused")
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="send JSON")
        has_session = _matches(request.cookies.get(COOKIE, ""), self._session)
        bearer = request.headers.get("Authorization", "")
        if self._token and not (has_session or _matches(bearer, f"Bearer {self._token}")):
            raise web.HTTPUnauthorized(text="the token is needed")

    async def _log_in(self, request: web.Request) -> web.Response:
        given = (await request.read()).decode(errors="replace").strip()
        if not (self._token and _matches(given, self._token)):
            raise web.HTTPUnauthorized(text="that is not the token")
        response = web.Response(status=204)
        is_https = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            COOKIE, self._session, httponly=True, samesite="Strict", secure=is_https
        )
        return response


def _split(url: str) -> tuple[str, str]:
    """Its host name, and that with the port."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.netloc
    except ValueError:
        return "", ""


def _matches(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
