"""Bearer tokens for SASL OAUTHBEARER: given, read from a file, or fetched as an OAuth client."""

import asyncio
import re
import threading
import time
from base64 import b64encode
from functools import cache
from urllib.parse import quote_plus

import aiohttp
import structlog
from aiokafka.abc import AbstractTokenProvider
from yarl import URL

from emostream.errors import EmostreamError
from emostream.kafka.backoff import backoff
from emostream.settings import Settings

log = structlog.get_logger()
_EXTENSION = re.compile(r"(?!auth\s*=)([A-Za-z]+)\s*=\s*([ -~]+)")  # RFC 7628, section 3.1.
_LONGEST_PAUSE = 30
_RENEW_AFTER_SHARE = 0.8


class TokenSource(AbstractTokenProvider):
    """Safe to share among threads and event loops. Get it from `token_source`."""

    def __init__(self, settings: Settings) -> None:
        is_client = settings.oauth_client_id and settings.secret("oauth_client_secret")
        if not (settings.secret("oauth_token") or (settings.oauth_token_url and is_client)):
            raise EmostreamError(
                "OAUTHBEARER needs EMOSTREAM_OAUTH_TOKEN, or EMOSTREAM_OAUTH_TOKEN_URL with "
                "a client id and secret"
            )
        self._settings = settings
        self._extensions = _parse_extensions(settings.oauth_extensions or "")
        self._fetching = threading.Lock()
        self._token = ""
        self._fetch_at = self._expires_at = 0.0
        self._pauses = backoff(_LONGEST_PAUSE)
        self.failure: str | None = None
        """Why the latest request for a token failed, if it did."""

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        """Raises `ConnectionError`, which aiokafka treats as any other failed connection."""
        if given := self._settings.secret("oauth_token"):
            return given
        if time.monotonic() >= self._fetch_at:
            await asyncio.to_thread(self._renew)
        if time.monotonic() < self._expires_at:
            return self._token
        await asyncio.sleep(0.5)  # Or aiokafka would connect to the broker again at once.
        raise ConnectionError(self.failure)

    def _renew(self) -> None:
        with self._fetching:
            if time.monotonic() < self._fetch_at:
                return
            try:
                self._token, lifetime = asyncio.run(self._fetch())
            except (aiohttp.ClientError, TimeoutError, KeyError, TypeError, ValueError) as error:
                reason = getattr(error, "status", None) or type(error).__name__
                self.failure = f"the OAuth token endpoint {self._name()} gave no token ({reason})"
                self._fetch_at = time.monotonic() + next(self._pauses)
                log.warning(self.failure)
                return
            self.failure, self._pauses = None, backoff(_LONGEST_PAUSE)
            self._expires_at = time.monotonic() + lifetime
            self._fetch_at = time.monotonic() + _RENEW_AFTER_SHARE * lifetime

    async def _fetch(self) -> tuple[str, float]:
        """The client credentials grant of RFC 6749: a token, and its lifetime in seconds."""
        settings = self._settings
        form = {"grant_type": "client_credentials"}
        if settings.oauth_scope:
            form["scope"] = settings.oauth_scope
        # Section 2.3.1 has both form-encoded. A secret with a plus sign is refused otherwise.
        login = (settings.oauth_client_id or "", settings.secret("oauth_client_secret") or "")
        credentials = b64encode(":".join(map(quote_plus, login)).encode()).decode()
        async with aiohttp.request(
            "POST",
            settings.oauth_token_url or "",
            data=form,
            headers={"Authorization": f"Basic {credentials}"},
            timeout=aiohttp.ClientTimeout(10),
            raise_for_status=True,
        ) as response:
            grant = await response.json()
        return grant["access_token"], max(1.0, float(grant.get("expires_in") or 60))

    def _name(self) -> str:
        """Its address without the parts that may hold a secret."""
        try:
            url = URL(self._settings.oauth_token_url or "")
            return f"{url.origin()}{url.path}"
        except ValueError:
            return "in EMOSTREAM_OAUTH_TOKEN_URL"


@cache
def token_source(settings: Settings) -> TokenSource:
    """One for all of a process's Kafka clients, so that they share a token and a back-off."""
    return TokenSource(settings)


def token_failure(settings: Settings) -> str | None:
    """If Kafka cannot be reached for want of a token, the reason."""
    return token_source(settings).failure if settings.sasl_mechanism == "OAUTHBEARER" else None


def _parse_extensions(listed: str) -> dict[str, str]:
    matches = [_EXTENSION.fullmatch(part.strip()) for part in listed.split(",") if part.strip()]
    if not all(matches):
        raise EmostreamError(
            "EMOSTREAM_OAUTH_EXTENSIONS must look like logicalCluster=lkc-1,identityPoolId=pool-1"
        )
    return {match[1]: match[2] for match in matches if match}
