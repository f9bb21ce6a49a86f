"""A record of the feedback topic or a row of a labelled file, as every command reads it."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, Protocol

from emostream.errors import UnreadableError
from emostream.labels import known_labels
from emostream.records import Feedback, Withdrawal
from emostream.sources.decoding import decode
from emostream.sources.fields import Values, usual_values
from emostream.sources.platforms import unwrap
from emostream.sources.posts import MAX_NAME_LENGTH, label_names, name_in, to_post

MAX_TAGS = 32
MAX_TAG_LENGTH = 40
_TAG_SEPARATOR = re.compile(r"[,;|]")
_ANSWERS = dict.fromkeys(("true", "yes", "1", "1.0"), True)
_ANSWERS |= dict.fromkeys(("false", "no", "0", "0.0"), False)


class TopicRecord(Protocol):
    """What is read of a Kafka record."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def position(self) -> str: ...


def read_feedback(
    record: TopicRecord, labels: Sequence[str], *, keep_tags: bool = False
) -> Feedback | Withdrawal:
    """Raises `UnreadableError`. The field settings describe posts, so they do not apply here.

    With `keep_tags`, a record whose labels are not among `labels` still gives its tags, which so
    outlive a swap to a model with other labels.
    """
    key = (record.key or b"")[:MAX_NAME_LENGTH].decode(errors="replace")
    document = None if record.value is None else decode(record.value)
    if isinstance(document, str):
        raise UnreadableError('feedback must be JSON with "id", "text", and "labels" or "tags"')
    if document is None or (document := unwrap(document)) is None:
        if not key:
            raise UnreadableError("a tombstone needs the id that it withdraws as its key")
        return Withdrawal(key)
    values = usual_values(document)
    try:
        return to_feedback(values, key or record.position, labels)
    except UnreadableError:
        if not keep_tags:
            raise
        return to_feedback(values | {"labels": None}, key or record.position, labels)


def to_feedback(values: Values, default_id: str | None, labels: Sequence[str]) -> Feedback:
    """Raises `UnreadableError` unless `values` has a text, and some of `labels` or a tag.

    With no id in `values` and no `default_id`, the id is a hash of the text.
    """
    post, tags = to_post(values), _tags(values.get("tags"))
    names = label_names(values) if "labels" in values else []
    if not tags and "labels" not in values:
        raise UnreadableError("no labels field, and no tags")
    return Feedback(
        id=post.id or default_id or hashlib.sha256(post.text.encode()).hexdigest()[:24],
        text=post.text,
        labels=known_labels(names, labels) if names or not tags else None,
        group=post.group,
        sampled=_answer(values.get("sampled") or False, "sampled"),
        by=name_in(values, "by"),
        tags=tags,
    )


def _tags(given: Any) -> dict[str, bool]:
    """From an object, or from a list or a cell of names, in which a leading minus denies."""
    if isinstance(given, str):
        given = decode(given.encode()) if given.lstrip()[:1] == "{" else _TAG_SEPARATOR.split(given)
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        names = filter(None, (name.strip(" \t[]'\"") for name in given))
        given = {name.removeprefix("-"): not name.startswith("-") for name in names}
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise UnreadableError('tags must be an object, such as {"needs help": true}')
    if len(given) > MAX_TAGS:
        raise UnreadableError(f"more than {MAX_TAGS} tags")
    return {_tag_name(name): _answer(on, "a tag") for name, on in given.items() if on is not None}


def _tag_name(given: Any) -> str:
    name = " ".join(given.split()) if isinstance(given, str) else ""
    if not 0 < len(name) <= MAX_TAG_LENGTH or not name.replace("\u200d", "").isprintable():
        raise UnreadableError(f"a tag's name must have 1 to {MAX_TAG_LENGTH} printable characters")
    return name


def _answer(given: Any, what: str) -> bool:
    answer = _ANSWERS.get(str(given).strip().lower())
    if answer is None:
        raise UnreadableError(f"{what} must be true or false")
    return answer
