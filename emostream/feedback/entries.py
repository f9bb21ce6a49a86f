"""The feedback that is in force: the latest record of each id."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from emostream.records import Feedback
from emostream.sources.feedback import MAX_TAGS
from emostream.text.fingerprint import text_core

MAX_CHARACTERS = 10_000
"""Of a text. This is well past what a model reads."""


def text_key(text: str) -> str:
    """Equal for texts that differ only in case, punctuation, links or handles."""
    return text_core(text[:MAX_CHARACTERS]) or text[:MAX_CHARACTERS]


@dataclass(frozen=True, slots=True)
class Entry:
    """A record, with what would otherwise be computed again at every change of the set."""

    feedback: Feedback
    key: str
    digest: bytes

    @staticmethod
    def of(feedback: Feedback) -> "Entry":
        if len(feedback.text) > MAX_CHARACTERS:
            feedback = replace(feedback, text=feedback.text[:MAX_CHARACTERS])
        # An entry that came with a bundle has no text, and so is the same as no other.
        key = text_key(feedback.text) or f"id {feedback.id}"
        return Entry(feedback, key, hashlib.sha256(ascii(feedback).encode()).digest()[:8])


@dataclass(frozen=True)
class TagCount:
    yes: int
    no: int


class FeedbackSet:
    """Immutable. It iterates from the oldest entry to the newest."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._entries: dict[str, Entry] = {}
        for entry in entries:
            self._entries.pop(entry.feedback.id, None)
            self._entries[entry.feedback.id] = entry

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    def __contains__(self, id: object) -> bool:
        return id in self._entries

    def get(self, id: str) -> Feedback | None:
        entry = self._entries.get(id)
        return entry.feedback if entry else None

    @cached_property
    def revision(self) -> str | None:
        """A short digest of the content, or None if there is none."""
        content = b"".join(entry.digest for entry in self)
        return hashlib.sha256(content).hexdigest()[:8] if content else None

    @cached_property
    def label_counts(self) -> Counter[str]:
        return Counter(label for entry in self for label in entry.feedback.labels or ())

    @cached_property
    def labelled(self) -> list[Feedback]:
        """The records with labels. Copies of a text in one group count once, as the newest."""
        return _distinct(entry for entry in self if entry.feedback.labels)

    @cached_property
    def tagged(self) -> dict[str, list[Feedback]]:
        """For each tag in use, the records that affirm or deny it, each text once."""
        return {name: _distinct(found) for name, found in list(self._by_tag.items())[:MAX_TAGS]}

    @cached_property
    def tags(self) -> dict[str, TagCount]:
        votes = {name: Counter(f.tags[name] for f in found) for name, found in self.tagged.items()}
        return {name: TagCount(count[True], count[False]) for name, count in votes.items()}

    @property
    def ignored_tags(self) -> list[str]:
        """Those named after the limit was reached."""
        return list(self._by_tag)[MAX_TAGS:]

    @cached_property
    def _by_tag(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self:
            for name in entry.feedback.tags:
                found.setdefault(name, []).append(entry)
        return found


def _distinct(entries: Iterable[Entry]) -> list[Feedback]:
    newest: dict[tuple[str, str | None], Feedback] = {}
    for entry in entries:
        newest.pop((entry.key, entry.feedback.group), None)
        newest[entry.key, entry.feedback.group] = entry.feedback
    return list(newest.values())
