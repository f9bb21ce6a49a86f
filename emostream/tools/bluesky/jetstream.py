"""A subscription to Jetstream that outlasts any number of lost connections."""

import asyncio
import hashlib
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp
import structlog
from yarl import URL

from emostream.errors import EmostreamError, UnreadableError
from emostream.kafka.backoff import backoff
from emostream.records import Deletion, Post
from emostream.settings import Settings
from emostream.sources.decoding import parse_json
from emostream.sources.reader import RecordReader
from emostream.tools.bluesky.cursor import MICROSECONDS, REWIND_US, Cursor
from emostream.tools.bluesky.filters import PostFilter

log = structlog.get_logger()
SILENCE_SECONDS = 60.0
"""The network is never quiet for this long, so the connection is dead."""
_BATCH_SECONDS = 0.25
_BATCH_EVENTS = 2000
_LONGEST_PAUSE_SECONDS = 30
_CONNECT_SECONDS = 20
_GAP_US = 60 * MICROSECONDS
# The size is a hundred times a long post's. A larger event could fit no Kafka record.
_QUERY = {"wantedCollections": "app.bsky.feed.post", "maxMessageSizeBytes": "500000"}
_WRONG_ADDRESS = (200, 400, 401, 403, 404)


class Jetstream:
    """A subscription. Raises `EmostreamError` if `jetstream_url` is not a WebSocket address."""

    def __init__(self, settings: Settings, wanted: PostFilter) -> None:
        self._url = _websocket_url(settings.jetstream_url)
        # These two settings describe the topic's other producers. Here they would cost a post its
        # at:// id, and its deletion would then not find it.
        without_fields = settings.model_copy(update={"text_field": None, "id_field": None})
        self._reader = RecordReader(without_fields)
        self._wanted = wanted
        self._first_connected_us: int | None = None
        self._resumed_from: int | None = None

    async def batches(self, cursor: Cursor) -> AsyncGenerator[list[Post | Deletion], None]:
        """The wanted posts and all deletions after `cursor`, in order and for ever.

        When a batch is given, `cursor` stands at its end, so save it once the batch is safe. A
        batch may be empty. Raises `EmostreamError` if the first server to answer is no Jetstream.
        """
        pauses = backoff(_LONGEST_PAUSE_SECONDS)
        timeout = aiohttp.ClientTimeout(total=_CONNECT_SECONDS)
        async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session:
            while True:
                reached = cursor.time_us
                try:
                    async with session.ws_connect(self._address(cursor)) as socket:
                        self._note_connection(cursor)
                        while messages := await _receive(socket):
                            events = [self._read(message, cursor) for message in messages]
                            cursor.forget_old()
                            yield [event for event in events if event]
                    reason = "the connection ended"
                except (aiohttp.ClientError, OSError) as error:
                    reason = self._explain(error)
                if cursor.time_us != reached:
                    pauses = backoff(_LONGEST_PAUSE_SECONDS)
                log.warning("no Jetstream; trying again", host=self._url.host, reason=reason)
                await asyncio.sleep(next(pauses))

    def _address(self, cursor: Cursor) -> URL:
        start = cursor.time_us or self._first_connected_us
        return self._url.update_query(
            _QUERY | ({"cursor": f"{start - REWIND_US}"} if start else {})
        )

    def _note_connection(self, cursor: Cursor) -> None:
        self._first_connected_us = self._first_connected_us or time.time_ns() // 1000
        self._resumed_from = cursor.time_us
        behind = time.time() - cursor.time_us / MICROSECONDS if cursor.time_us else 0
        log.info("following Jetstream", host=self._url.host, seconds_behind=round(behind))

    def _explain(self, error: Exception) -> str:
        """A reason to log. aiohttp's own message is not used, as it may quote a password."""
        if isinstance(error, aiohttp.ClientResponseError):
            if error.status in _WRONG_ADDRESS and not self._first_connected_us:
                raise EmostreamError(
                    f"{self._url.host} answered HTTP {error.status}; "
                    "EMOSTREAM_JETSTREAM_URL must be a Jetstream's /subscribe address"
                ) from None
            return f"HTTP {error.status}"
        return getattr(error, "strerror", None) or type(error).__name__

    def _read(self, message: str, cursor: Cursor) -> Post | Deletion | None:
        try:
            document = parse_json(message)
            if not isinstance(document, dict) or type(document.get("time_us")) is not int:
                raise UnreadableError("it has no time_us")
            self._check_for_gap(document["time_us"])
            cursor.advance(document["time_us"])
            event = self._reader.read_document(document)
        except UnreadableError as error:
            log.warning("an event from Jetstream was left out", reason=str(error))
            return None
        # A deletion has no text to filter by, so each one is passed on.
        if isinstance(event, Post) and not self._wanted.keeps(event):
            # An edit that no longer matches must still remove the text that it replaced.
            event = Deletion(event.id) if event.edited_at and event.id else None
        if event is None or cursor.is_repeat(_digest(document), document["time_us"]):
            return None
        return event

    def _check_for_gap(self, time_us: int) -> None:
        """Logs an error if Jetstream resumed later than the cursor, which it does not report."""
        if self._resumed_from and (gap := time_us - self._resumed_from) > _GAP_US:
            log.error(
                "Jetstream no longer has the events after the cursor; posts and deletions are lost",
                seconds=gap // MICROSECONDS,
            )
        self._resumed_from = None


async def _receive(socket: aiohttp.ClientWebSocketResponse) -> list[str]:
    """The messages of a short while. Empty once the connection has ended or fallen silent."""
    messages: list[str] = []
    with suppress(TimeoutError):
        async with asyncio.timeout(SILENCE_SECONDS) as deadline:
            while len(messages) < _BATCH_EVENTS:
                message = await socket.receive()
                if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                    break
                if not messages:
                    deadline.reschedule(asyncio.get_running_loop().time() + _BATCH_SECONDS)
                messages.append(message.data)
    return messages


def _digest(event: dict[str, Any]) -> str:
    """Identifies an event. Unlike its time, this is the same on every Jetstream instance."""
    content = repr((event.get("did"), event.get("commit")))
    return hashlib.blake2b(content.encode(), digest_size=8).hexdigest()


def _websocket_url(address: str) -> URL:
    with suppress(ValueError):
        if (url := URL(address)).scheme in ("ws", "wss") and url.host:
            return url
    raise EmostreamError("EMOSTREAM_JETSTREAM_URL must begin with wss:// or ws://, and name a host")
