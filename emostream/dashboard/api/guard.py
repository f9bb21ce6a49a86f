"""Signing in and out, and the headers that keep other sites and scripts away from the page."""

import base64
import hashlib
import re
import secrets
import time
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from emostream.dashboard.store.database import Database
from emostream.runtime.access import Access

COOKIE = "emostream_session"
SESSION_SECONDS = 7 * 24 * 3600


class Guard:
    """The page's own files hold no data, so only `/api/` needs the token."""

    def __init__(self, access: Access, database: Database, page: Path) -> None:
        self._access, self._database = access, database
        # An import map cannot be a file of its own, so the policy admits it by its hash.
        [import_map] = re.findall(rb'<script type="importmap">(.*?)</script>', page.read_bytes())
        digest = base64.b64encode(hashlib.sha256(import_map).digest()).decode()
        self._headers = {
            "Content-Security-Policy": f"default-src 'self'; script-src 'self' 'sha256-{digest}'; "
            "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
            "X-Content-Type-Options": "nosniff",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    def install(self, app: web.Application) -> None:
        @web.middleware
        async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
            await self._check(request)
            return await handler(request)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            for name, value in self._headers.items():
                response.headers.setdefault(name, value)

        app.middlewares.append(check)
        app.on_response_prepare.append(add_headers)
        app.router.add_post("/login", self._sign_in)
        app.router.add_post("/logout", self._sign_out)

    async def _check(self, request: web.Request) -> None:
        self._access.check_host(request)
        is_api = request.path.startswith("/api/")
        if is_api or request.method == "POST":
            self._access.check_site(request)
        if not is_api:
            return
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="send JSON")
        if not (self._access.token and await self._has_session(request)):
            self._access.check_bearer(request)

    async def _has_session(self, request: web.Request) -> bool:
        query = "SELECT 1 FROM sessions WHERE digest = ? AND expires > ?"
        cookie = request.cookies.get(COOKIE)
        return bool(
            cookie
            and await self._database.read(
                lambda db: db.value(query, self._digest(cookie), time.time())
            )
        )

    async def _sign_in(self, request: web.Request) -> web.Response:
        if not self._access.is_token((await request.read()).decode(errors="replace").strip()):
            raise web.HTTPUnauthorized(text="that is not the token")
        cookie = secrets.token_urlsafe(32)
        row = (self._digest(cookie), time.time() + SESSION_SECONDS)
        await self._database.write(self._database.writer.insert, "INSERT INTO sessions", [row])
        response = web.Response(status=204)
        is_https = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(COOKIE, cookie, httponly=True, samesite="Strict", secure=is_https)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        digest = self._digest(request.cookies.get(COOKIE, ""))
        db = self._database.writer
        await self._database.write(db.value, "DELETE FROM sessions WHERE digest = ?", digest)
        response = web.Response(status=204)
        response.del_cookie(COOKIE)
        return response

    def _digest(self, cookie: str) -> str:
        """It depends on the token, so that a new token ends every session."""
        return hashlib.sha256(f"{self._access.token} {cookie}".encode(errors="replace")).hexdigest()
