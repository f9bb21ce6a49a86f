"""A record of the feedback topic, as workers and the trainer both read it."""

from collections.abc import Sequence
from typing import Any

from emostream.errors import UnreadableError
from emostream.records import Feedback, Withdrawal
from emostream.sources.decoding import decode
from emostream.sources.fields import usual_values
from emostream.sources.platforms import unwrap
from emostream.sources.reader import MAX_NAME_LENGTH, to_feedback


def read_feedback(record: Any, valid: Sequence[str]) -> Feedback | Withdrawal:
    """The field settings describe the posts topic, so they do not apply here."""
    key = (record.key or b"")[:MAX_NAME_LENGTH].decode(errors="replace")
    document = None if record.value is None else decode(record.value)
    if isinstance(document, str):
        raise UnreadableError('feedback must be JSON with "id", "text" and "labels"')
    if document is None or (document := unwrap(document)) is None:
        if not key:
            raise UnreadableError("a tombstone needs the id that it withdraws as its key")
        return Withdrawal(key)
    return to_feedback(usual_values(document), key or position_id(record), valid)


def position_id(record: Any) -> str:
    """Stands in for a missing id, and is the same on every redelivery."""
    return f"{record.topic}:{record.partition}:{record.offset}"
