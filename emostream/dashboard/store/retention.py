"""What goes when: by the time since it arrived, so that a replay of old posts is kept too."""

from emostream.dashboard.store import alerts, counts
from emostream.dashboard.store.database import IN_LIST, PAGE_BYTES, Connection, as_json
from emostream.dashboard.store.posts import PostWriter
from emostream.dashboard.store.segments import KeySet, Segment, segments
from emostream.settings import Settings

_DAY_SECONDS = 86_400
_SEGMENTS_A_PERIOD = 50
"""A segment goes whole, so it may span only this fraction of the time that posts are kept."""
_ROWS_A_GB = 1_500_000
"""Of counts, and of deletions. So each takes at most about a tenth of the disk."""


def segment_seconds(settings: Settings) -> float:
    return settings.keep_posts_days * _DAY_SECONDS / _SEGMENTS_A_PERIOD


def drop_oldest_posts(db: Connection, writer: PostWriter, settings: Settings, now: float) -> bool:
    """Drops one segment, if it is too old or the file too large. Returns whether it did."""
    keep = settings.keep_posts_days * _DAY_SECONDS
    oldest = next(iter(segments(db)), None)
    is_full = used_bytes(db) > settings.state_max_gb * 1e9
    if oldest is None or not (is_full or oldest.last_arrival < now - keep):
        return False
    if not oldest.is_sealed:
        writer.seal()
    counts.archive(db, oldest)
    _keep_pinned(db, oldest)
    writer.drop(oldest)
    return True


def prune_the_rest(db: Connection, settings: Settings, now: float) -> None:
    before = now - max(settings.keep_counts_days, settings.keep_posts_days) * _DAY_SECONDS
    most_rows = int(settings.state_max_gb * _ROWS_A_GB)
    # Only the groups' counts give way early, so that the overall history outlasts them.
    for table, may_go in (("counts", f"grp != {counts.EVERY_GROUP}"), ("deletions", "1")):
        last = db.value(f"SELECT max(rowid) FROM {table}") or 0
        first_kept = db.value(f"SELECT rowid FROM {table} WHERE arrival >= ? LIMIT 1", before)
        db.execute(f"DELETE FROM {table} WHERE rowid < ?", [first_kept or last + 1])
        db.execute(f"DELETE FROM {table} WHERE rowid < ? AND {may_go}", [last - most_rows])
    alerts.prune(db, before)
    db.execute("DELETE FROM served WHERE time < ?", [now - settings.keep_posts_days * _DAY_SECONDS])
    db.execute("DELETE FROM sessions WHERE expires < ?", [now])


def used_bytes(db: Connection) -> int:
    """Freed pages stay in the file, and are used again."""
    pages = db.value("PRAGMA page_count") - db.value("PRAGMA freelist_count")
    return pages * PAGE_BYTES


def _keep_pinned(db: Connection, segment: Segment) -> None:
    keys, aliases = segment.read(db, "key"), segment.read(db, "alias")
    pinned = db.values(f"SELECT DISTINCT key FROM pins WHERE key {IN_LIST}", as_json(keys))
    for at in KeySet(pinned).search(keys)[0].tolist():
        db.execute(
            "INSERT INTO pinned_posts "
            "SELECT NULL, seq, ?, ?, time, fingerprint, record FROM posts WHERE seq = ?",
            (int(keys[at]), int(aliases[at]), segment.first_seq + at),
        )
