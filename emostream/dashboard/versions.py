"""Telling an edit from a redelivery, among posts that share an id."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import orjson

from emostream.dashboard.store.posts import NewPost, StoredPost
from emostream.dashboard.store.segments import key_of
from emostream.sources.times import read_time

_MOST_VERSIONS = 20
"""Of one id. A feed that gives every post the same id must not take quadratic time."""


def latest_versions(
    arriving: Sequence[NewPost], stored: Sequence[StoredPost]
) -> tuple[list[NewPost], list[StoredPost]]:
    """Which of the arriving posts to add, and which of the stored ones they replace."""
    versions = defaultdict(list)
    for earlier in stored:
        versions[key_of(earlier.prediction["id"])].append(earlier)
    repeats = Counter(post.key for post in arriving)
    added: dict[int, NewPost] = {}
    replaced = []
    for at, post in enumerate(arriving):
        seq = -1 - at  # Negative, because it is not stored yet.
        if repeats[post.key] > 1 or post.key in versions:
            known, prediction = versions[post.key], orjson.loads(post.record)
            if same := next((v for v in known if _is_same_post(v.prediction, prediction)), None):
                if not _is_edit(same.prediction, prediction):
                    continue
                known.remove(same)
                if added.pop(same.seq, None) is None:
                    replaced.append(same)
                post = post._replace(time=same.time)
            known.append(StoredPost(seq, post.time, post.fingerprint, prediction))
            del known[:-_MOST_VERSIONS]
        added[seq] = post
    return list(added.values()), replaced


def _is_same_post(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Of two with one id. At another time it is another post, as when two files count from 1."""
    is_edited = one.get("edited_at") or other.get("edited_at")
    return bool(is_edited) or read_time(one.get("time")) == read_time(other.get("time"))


def _is_edit(earlier: dict[str, Any], later: dict[str, Any]) -> bool:
    """False for a redelivery, also of a version from before the last edit."""
    before, after = (read_time(version.get("edited_at")) for version in (earlier, later))
    if before != after:
        return after is not None and (before is None or after > before)
    return earlier.get("text") != later.get("text")
