"""One record, from a topic, a request or a file, to a post, a deletion or nothing."""

import time
from collections.abc import Collection
from typing import Any

from emostream.errors import UnreadableError
from emostream.records import Deletion, Post
from emostream.settings import Settings
from emostream.sources.decoding import Document, decode, needs_schema
from emostream.sources.fields import FieldMap, Values, select, usual_values
from emostream.sources.platforms import page_items, read_shape, unwrap
from emostream.sources.platforms.nodes import Outcome, deletion
from emostream.sources.posts import MAX_NAME_LENGTH, label_names, name_in, to_post
from emostream.sources.schema_registry import SchemaDecoder
from emostream.sources.times import UNREADABLE_TIME
from emostream.sources.writing import MARK

__all__ = [
    "MAX_NAME_LENGTH",
    "RecordReader",
    "Values",
    "label_names",
    "name_in",
    "to_post",
]

_SECONDS_BETWEEN_WARNINGS = 60


class RecordReader:
    """Reads records by the field settings, whatever the bytes."""

    def __init__(self, settings: Settings) -> None:
        self.fields = FieldMap(settings)
        self._has_choices = bool(self.fields.chosen or self.fields.passed)
        self._schemas = SchemaDecoder(settings) if settings.schema_registry_url else None
        self._quiet_until = 0.0

    def read(self, value: bytes | None, key: bytes | None = None) -> Post | Deletion | None:
        """A record of the posts topic. None for what is neither a post nor a deletion.

        Raises `UnreadableError` if the record is bad, and `RegistryUnavailableError` if it should
        be read again later. It blocks for a few seconds at most, on a schema that is new to it.
        """
        if value is None:
            return self._tombstone(key) if key else None
        document = self._decode(value) if self._schemas else decode(value)
        return self._event(document, self.fields.chosen)

    def read_document(self, document: Any) -> Post | Deletion | None:
        """Decoded JSON from elsewhere than the posts topic. Raises only `UnreadableError`."""
        return self._event(document, self.fields.required)

    def post(self, value: bytes | None) -> Post | None:
        """As `read`, but None for a deletion."""
        event = self.read(value)
        return event if isinstance(event, Post) else None

    def outcome(self, document: Any, required: Collection[str]) -> Outcome:
        """A post's unchecked fields, a deletion, or None for an event that is neither.

        A field that the settings name and the document lacks is looked for under its usual names,
        unless it is `required`.
        """
        if not isinstance(document, dict):
            if document is not None and not isinstance(document, str):
                raise UnreadableError("neither a JSON object nor a text")
            return None if document is None else {"text": document}
        inner = unwrap(document) if "payload" in document else document
        if inner is None:
            return None
        if self._has_choices:
            return self._with_choices(document, inner, required)
        return read_shape(inner)

    def _with_choices(self, outer: Document, inner: Document, required: Collection[str]) -> Outcome:
        chosen, is_own = select(self.fields.chosen, outer, inner), MARK in inner
        if is_own:  # Its text and id were chosen before it was sent.
            chosen.pop("text", None)
            chosen.pop("id", None)
        values = usual_values(inner) if "text" in chosen else read_shape(inner)
        if not isinstance(values, dict):
            return deletion(chosen["id"], values.time) if values and "id" in chosen else values
        for field in () if is_own else required:
            values.pop(field, None)
        if passed := select(self.fields.passed, outer, inner):
            values["extra"] = passed | values.get("extra", {})
        return values | chosen

    def _event(self, document: Any, required: Collection[str]) -> Post | Deletion | None:
        values = self.outcome(document, required)
        if not isinstance(values, dict):
            return values
        if "text" not in values and page_items(document):
            raise UnreadableError("a page of results, with no text field; send one post per record")
        post = to_post(values)
        if post.time is None and values.get("time") and time.monotonic() >= self._quiet_until:
            import structlog

            structlog.get_logger().warning(UNREADABLE_TIME, id=post.id)
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
        return post

    def _decode(self, value: bytes) -> Any:
        if self._schemas and needs_schema(value):
            return self._schemas.decode(value)
        return decode(value)

    def _tombstone(self, key: bytes) -> Deletion:
        """The deletion of the id in `key`: text, or Kafka Connect's JSON, Avro or Protobuf."""
        id: Any = key.decode(errors="replace")
        if key.startswith((b"\0", b'{"', b'"')):
            id = self._decode(key)
        if isinstance(id, dict):
            id = id["payload"] if "schema" in id and "payload" in id else id
        if isinstance(id, dict):
            id = next(iter(id.values())) if len(id) == 1 else usual_values(id).get("id")
        return deletion(id)
