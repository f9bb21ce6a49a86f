"""Bearer tokens for SASL OAUTHBEARER: given, read from a file, or fetched as an OAuth client."""

import time

import aiohttp
from aiokafka.abc import AbstractTokenProvider

from emostream.errors import EmostreamError
from emostream.settings import Settings


class TokenSource(AbstractTokenProvider):
    def __init__(self, settings: Settings) -> None:
        is_client = settings.oauth_client_id and settings.secret("oauth_client_secret")
        if not (settings.secret("oauth_token") or (settings.oauth_token_url and is_client)):
            raise EmostreamError(
                "OAUTHBEARER needs EMOSTREAM_OAUTH_TOKEN, or EMOSTREAM_OAUTH_TOKEN_URL with "
                "a client id and secret"
            )
        self._settings = settings
        self._fetched = ""
        self._renew_at = 0.0

    async def token(self) -> str:
        if given := self._settings.secret("oauth_token"):
            return given
        if time.monotonic() >= self._renew_at:
            await self._fetch()
        return self._fetched

    async def _fetch(self) -> None:
        """The client credentials grant of RFC 6749, section 4.4."""
        settings = self._settings
        form = {"grant_type": "client_credentials"}
        if settings.oauth_scope:
            form["scope"] = settings.oauth_scope
        secret = settings.secret("oauth_client_secret") or ""
        login = aiohttp.BasicAuth(settings.oauth_client_id or "", secret).encode()
        try:
            async with aiohttp.request(
                "POST",
                settings.oauth_token_url or "",
                data=form,
                headers={"Authorization": login},
                timeout=aiohttp.ClientTimeout(10),
                raise_for_status=True,
            ) as response:
                grant = await response.json()
            self._fetched = grant["access_token"]
        except (aiohttp.ClientError, TimeoutError, KeyError, ValueError) as error:
            reason = getattr(error, "status", None) or type(error).__name__
            # A ConnectionError makes aiokafka try again later, as after any failed connection.
            raise ConnectionError(f"the OAuth token endpoint gave no token ({reason})") from None
        self._renew_at = time.monotonic() + 0.8 * float(grant.get("expires_in", 60))
