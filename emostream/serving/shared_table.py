"""The table's evidence in Redis: a log that each worker appends to and all of them read.

Readers resolve repeats themselves, so writing needs no lock and can safely be done twice.
"""

from collections.abc import Sequence
from typing import Any

import redis.asyncio as redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from emostream.errors import EmostreamError
from emostream.models.ledger import CAPACITY, Entry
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


class SharedTable:
    def __init__(self, client: redis.Redis, feedback_topic: str, version: str) -> None:
        self._client = client
        self._key = f"emostream:table:{FORMAT}:{feedback_topic}:{version}"
        self._cursor = b"0"

    async def append(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), _PAGE):
            pipeline = self._client.pipeline(transaction=False)
            for entry in entries[start : start + _PAGE]:
                pipeline.xadd(self._key, {"id": entry.id, "entry": entry.pack()}, maxlen=CAPACITY)
            pipeline.expire(self._key, _EXPIRY_SECONDS)
            await pipeline.execute()

    async def news(self) -> list[Entry]:
        """Some of what was appended since the last call; empty once there is no more."""
        pages: Any = await self._client.xread({self._key: self._cursor}, count=_PAGE)
        if not pages:
            return []
        [(_, rows)] = pages
        self._cursor = rows[-1][0]
        return [Entry.unpack(fields[b"id"].decode(), fields[b"entry"]) for _, fields in rows]

    async def is_empty(self) -> bool:
        """As after a flush. Asking also keeps a table that is in use from expiring."""
        return not await self._client.expire(self._key, _EXPIRY_SECONDS)
