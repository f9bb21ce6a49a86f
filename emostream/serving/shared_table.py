"""The table's evidence in Redis: a log that each worker appends to and all of them read.

Readers resolve repeats themselves, so writing needs no lock and can safely be done twice.
"""

from typing import Any

import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from emostream.errors import EmostreamError
from emostream.settings import Settings

FORMAT = 1
REDIS_FAILURES = (redis.RedisError, OSError, TimeoutError)
_EXPIRY_SECONDS = 7 * 24 * 3600  # So that the tables of retired models go away.
_PAGE = 1000


def connect(settings: Settings) -> redis.Redis | None:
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
            socket_timeout=2,
            socket_connect_timeout=2,
            retry=Retry(NoBackoff(), 1),
            **options,
        )
    except ValueError:
        raise EmostreamError("EMOSTREAM_REDIS_URL must look like redis://host:6379/0") from None
