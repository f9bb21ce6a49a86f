"""The evidence of the competence table in Redis, so that a new worker starts warm.

A key names a model and the hash of a text, and holds what the members made of that text. Which
texts count, and with which labels, only the feedback topic says. So nothing here can be stale.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import redis
import structlog
from redis.backoff import NoBackoff
from redis.retry import Retry

from emostream.errors import EmostreamError
from emostream.settings import Settings

log = structlog.get_logger()
FORMAT = 2
REDIS_FAILURES = (redis.RedisError, OSError)
_DAY = 24 * 3600
_EXPIRY_SECONDS = 7 * _DAY  # So that the keys of retired models go away.
_PAUSE_SECONDS = 5.0


def connect(settings: Settings) -> redis.Redis | None:
    """A client, or None if no Redis is set. It opens no connection until it is used."""
    url = settings.secret("redis_url")
    if url is None:
        return None
    options: dict[str, Any] = {"password": settings.secret("redis_password")}
    if settings.redis_ca_file:
        if not url.startswith("rediss://"):
            raise EmostreamError("EMOSTREAM_REDIS_CA_FILE needs a rediss:// URL")
        options["ssl_ca_certs"] = str(settings.redis_ca_file)
    try:
        return redis.from_url(
            url,
            protocol=2,
            socket_timeout=1,
            socket_connect_timeout=1,
            retry=Retry(NoBackoff(), 1),
            **options,
        )
    except ValueError:
        raise EmostreamError("EMOSTREAM_REDIS_URL must look like redis://host:6379/0") from None


class RedisCache:
    """An `ObservationCache`. While Redis fails it is empty, and is tried every few seconds."""

    def __init__(self, client: redis.Redis, feedback_topic: str) -> None:
        self.is_up = True
        self._client = client
        # The release is part of the key because another one may normalize texts differently.
        self._prefix = f"emostream:table:{FORMAT}:{feedback_topic}:{version('emostream')}:"
        self._retry_at = 0.0
        self._has_missed_writes = False

    def get(self, keys: Sequence[str]) -> Sequence[bytes | None]:
        found = self._attempt(lambda: self._client.mget([self._prefix + key for key in keys]))
        return found or [None] * len(keys)

    def put(self, observations: Mapping[str, bytes]) -> None:
        pipeline = self._client.pipeline(transaction=False)
        for key, observation in observations.items():
            pipeline.set(self._prefix + key, observation, ex=_EXPIRY_SECONDS)
        if observations:
            self._attempt(pipeline.execute)

    def remove(self, keys: Sequence[str]) -> None:
        if keys:
            self._attempt(lambda: self._client.delete(*(self._prefix + key for key in keys)))

    def needs_filling(self, model: str) -> bool:
        """True for one worker a day, before keys expire, and after a flush or an outage."""
        marker = f"{self._prefix}{model}:filled"
        is_first = self._attempt(lambda: self._client.set(marker, "", ex=_DAY, nx=True))
        if not self.is_up:
            return False
        is_due, self._has_missed_writes = is_first or self._has_missed_writes, False
        return bool(is_due)

    def close(self) -> None:
        self._client.close()

    def _attempt(self, request: Callable[[], Any]) -> Any:
        """The request's result, or None while Redis fails."""
        if time.monotonic() < self._retry_at:
            return None
        try:
            result = request()
        except REDIS_FAILURES as error:
            if self.is_up:
                log.warning("Redis failed; learning goes on without it", error=type(error).__name__)
            self.is_up, self._has_missed_writes = False, True
            self._retry_at = time.monotonic() + _PAUSE_SECONDS
            return None
        if not self.is_up:
            log.info("Redis is back")
        self.is_up = True
        return result
