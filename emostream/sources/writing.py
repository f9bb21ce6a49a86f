"""A post or a deletion as a record of the posts topic."""

from emostream.records import Deletion, Post, to_json

MARK = "emostream"
"""The field that marks a record as written by `to_record`, so no field setting is needed."""


def to_record(event: Post | Deletion) -> tuple[bytes | None, bytes | None]:
    """The key and the value that `RecordReader.read` reads back. A deletion is a tombstone."""
    key = event.id.encode() if event.id else None
    if isinstance(event, Deletion):
        return key, None
    fields = {
        "id": event.id,
        "text": event.text,
        "created_at": event.time,
        "lang": event.lang,
        "author": event.author,
        "group": event.group,
        "link": event.link,
        "alias": event.alias,
        "edited_at": event.edited_at,
        "extra": event.extra,
        MARK: 1,
    }
    return key, to_json({name: value for name, value in fields.items() if value is not None})
