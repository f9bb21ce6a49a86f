"""Who may use an HTTP service that shows or takes posts, and from where."""

import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web

from emostream.errors import EmostreamError
from emostream.settings import Settings

SHORTEST_TOKEN = 16


class Access:
    """Without a token, a service answers on loopback only. With one, it answers anywhere.

    `setting` names the token, such as `dashboard_token`. Raises `EmostreamError` if the token is
    too short, or is missing while `http_host` is not loopback.
    """

    def __init__(self, settings: Settings, setting: str) -> None:
        self.token = settings.secret(setting)
        variable = f"EMOSTREAM_{setting.upper()}"
        if self.token is None and not is_loopback(settings.http_host):
            raise EmostreamError(
                f"listening on {settings.http_host} would let in anyone who can reach it; "
                f"set {variable}"
            )
        if self.token is not None and len(self.token) < SHORTEST_TOKEN:
            raise EmostreamError(f"{variable} needs at least {SHORTEST_TOKEN} characters")

    def check_host(self, request: web.Request) -> None:
        """Raises 403 for a name other than loopback's, unless there is a token."""
        # Another site can point its own name at 127.0.0.1, but cannot change the Host header.
        if self.token is None and not is_loopback(_split(f"//{request.host}")[0]):
            raise web.HTTPForbidden(text="unknown host name")

    def check_site(self, request: web.Request) -> None:
        """Raises 403 if a browser made the request for another site's page."""
        if site := request.headers.get("Sec-Fetch-Site"):
            # Unlike Origin, this holds behind a proxy that rewrites the Host header.
            is_ours = site in ("none", "same-origin")
        else:
            origin = request.headers.get("Origin")
            is_ours = origin is None or _split(origin)[1] == request.host
        if not is_ours:
            raise web.HTTPForbidden(text="requests from other sites are refused")

    def check_bearer(self, request: web.Request) -> None:
        """Raises 401 if there is a token and the Authorization header does not carry it."""
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if self.token and not (scheme.lower() == "bearer" and self.is_token(given)):
            raise web.HTTPUnauthorized(
                text="the token is needed", headers={"WWW-Authenticate": "Bearer"}
            )

    def is_token(self, given: str) -> bool:
        return self.token is not None and hmac.compare_digest(
            given.encode(errors="replace"), self.token.encode()
        )


@lru_cache(64)  # It is asked at every request, and parsing an address is slow.
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(url: str) -> tuple[str, str]:
    """Its host name, and that with the port."""
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.netloc
    except ValueError:
        return "", ""
