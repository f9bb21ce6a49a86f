"""Records from Kafka to state. The caller runs each method in one transaction.

That transaction holds a batch's posts, the rules' state, the alerts to deliver and the offsets
that all of these reflect, so a restart needs no logic of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, count
from typing import Any, NamedTuple

import orjson
import structlog

from emostream.alerts import AlertRules, Observation, read_observation
from emostream.dashboard.store import alerts, corrections, outbox, posts, retention
from emostream.dashboard.store.corrections import Correction, filed_under
from emostream.dashboard.store.database import IN_LIST, Connection, as_json
from emostream.dashboard.store.posts import NewPost, PostWriter, text_of
from emostream.dashboard.store.segments import key_of, segments
from emostream.dashboard.versions import latest_versions
from emostream.errors import UnreadableError
from emostream.kafka.record import Record
from emostream.records import Feedback
from emostream.settings import Settings
from emostream.sources.feedback import read_feedback

log = structlog.get_logger()
NEWS_SECONDS = 3600
"""An alert that is found in older records goes to the topic, but wakes nobody."""


class Position(NamedTuple):
    topic_id: str | None
    offsets: dict[int, int]
    """The next one to read, by partition."""


class _Arrival(NamedTuple):
    prediction: dict[str, Any]
    observation: Observation
    record: bytes


class Recorder:
    def __init__(self, db: Connection, settings: Settings, now: float) -> None:
        self.db, self.posts = db, PostWriter(db, retention.segment_seconds(settings))
        self._has_webhook = bool(settings.secret("webhook_url"))
        self._models = set(db.values("SELECT version FROM models"))
        self.unreadable = 0
        try:
            self.rules = AlertRules.restore(db.values("SELECT data FROM rules ORDER BY id"))
        except UnreadableError as error:
            log.warning("the alert rules learn again from the topic", reason=str(error))
            self.rules = AlertRules()
            db.execute("DELETE FROM positions")
            alerts.end_all(db, now)
        self.status = self.rules.status()

    def position(self, topic: str) -> Position | None:
        query = "SELECT topic_id, offsets FROM positions WHERE topic = ?"
        row = self.db.execute(query, [topic]).fetchone()
        return row and Position(row[0], dict(orjson.loads(row[1])))

    def forget_position(self, topic: str) -> None:
        self.db.execute("DELETE FROM positions WHERE topic = ?", [topic])

    def record_predictions(
        self, records: Sequence[Record], topic_id: str | None, read_until: float | None, now: float
    ) -> None:
        """`read_until` is the time up to which the whole topic has been read, if that is known."""
        arrivals, deleted = self._read(records, now)
        self._delete(deleted, now)
        is_recent = (arrival.observation.arrived > now - NEWS_SECONDS for arrival in arrivals)
        old = next(compress(count(), is_recent), len(arrivals))
        if old:
            self._step(arrivals[:old], None, now, calls_webhook=False)
        self._step(arrivals[old:], read_until, now, self._has_webhook)
        saved = self.rules.save()
        if saved.is_snapshot:
            self.db.execute("DELETE FROM rules")
        self.db.execute("INSERT INTO rules VALUES (NULL, ?)", [saved.data])
        self._advance(records, topic_id)
        self.status = self.rules.status()

    def record_feedback(
        self, records: Sequence[Record], topic_id: str | None, labels: Sequence[str], now: float
    ) -> None:
        latest = {}
        for record in records:
            try:
                correction = _correction(record, labels)
            except UnreadableError:  # The worker dead-letters it.
                continue
            latest[correction.key] = correction
        self._apply(latest)
        self._withdraw(self._deleted_among(latest), now)
        self._advance(records, topic_id)

    def forget_feedback(self, topic: str) -> None:
        """For when the feedback topic was made again."""
        known = corrections.find(self.db, self.db.values("SELECT key FROM corrections"))
        self._apply({key: replace(c, is_withdrawn=True) for key, c in known.items()})
        self.db.execute("DELETE FROM corrections")
        self.forget_position(topic)

    def _step(
        self,
        arrivals: Sequence[_Arrival],
        read_until: float | None,
        now: float,
        calls_webhook: bool,
    ) -> None:
        step = self.rules.step([arrival.observation for arrival in arrivals], read_until)
        self._store(arrivals, [round(placement.time * 1000) for placement in step.placements], now)
        arrived = arrivals[-1].observation.arrived if arrivals else now
        for notice in step.notices:
            alerts.record(self.db, notice, arrived, now, calls_webhook)
            if notice.change != "updated":
                log.info(f"alert {notice.change}", id=notice.alert.id, kind=notice.alert.kind)

    def _read(self, records: Sequence[Record], now: float) -> tuple[list[_Arrival], set[int]]:
        arrivals, deleted = [], set()
        for record in records:
            value = record.value
            try:
                prediction = orjson.loads(value or b"")
                if not isinstance(prediction, dict):
                    raise UnreadableError("not an object")
                if not isinstance(id := prediction.get("id"), str) or not id:
                    prediction["id"] = str(id) if isinstance(id, int) else record.position
                    value = orjson.dumps(prediction)
                if prediction.get("status") == "deleted":
                    deleted.add(key_of(prediction["id"]))
                    continue
                arrived = min(record.timestamp / 1000, now) if record.timestamp > 0 else now
                arrivals.append(
                    _Arrival(prediction, read_observation(prediction, arrived), value or b"")
                )
            except (orjson.JSONDecodeError, orjson.JSONEncodeError, UnreadableError):
                self.unreadable += 1
        return arrivals, deleted

    def _delete(self, keys: set[int], now: float) -> None:
        """A key is remembered, because its post or its feedback may yet arrive."""
        if not keys:
            return
        found = posts.find(self.db, keys, by_alias=True, most=None)
        by_alias = corrections.find(self.db, keys, "alias")
        keys = keys | {key_of(post.prediction["id"]) for post in found} | by_alias.keys()
        self.db.insert("REPLACE INTO deletions (key, arrival)", [(key, now) for key in keys])
        self.posts.erase(found)
        alerts.refresh_examples(self.db, keys)
        self._withdraw(keys, now)

    def _withdraw(self, keys: Iterable[int], now: float) -> None:
        for correction in corrections.find(self.db, keys).values():
            if not correction.is_withdrawn:
                outbox.add(self.db, "feedback", correction.id, None, now)

    def _deleted_among(self, keys: Iterable[int]) -> set[int]:
        return set(
            self.db.values(f"SELECT key FROM deletions WHERE key {IN_LIST}", as_json([*keys]))
        )

    def _store(self, arrivals: Sequence[_Arrival], times: Sequence[int], now: float) -> None:
        if not arrivals:
            return
        new = [_new_post(arrival, time) for arrival, time in zip(arrivals, times, strict=True)]
        keys = [post.key for post in new]
        deleted = self._deleted_among(keys + [post.alias for post in new if post.alias])
        self._delete({post.key for post in new if post.alias in deleted}, now)
        fresh = [post for post in new if post.key not in deleted and post.alias not in deleted]
        fresh, replaced = latest_versions(fresh, posts.find(self.db, keys))
        self.posts.erase(replaced)
        self._note_models(arrivals, times)
        self.posts.append(self._corrected(fresh))
        if replaced:
            alerts.refresh_examples(self.db, [key_of(post.prediction["id"]) for post in replaced])

    def _corrected(self, new: list[NewPost]) -> list[NewPost]:
        """Feedback can come before its post, as it does in a rebuild."""
        found = corrections.find(self.db, [post.key for post in new])
        for at, post in enumerate(new if found else ()):
            if correction := found.get(post.key):
                labels, tags, is_corrected = filed_under(post.labels, post.tags, correction)
                new[at] = post._replace(labels=labels, tags=tags, is_corrected=is_corrected)
                corrections.save(self.db, [replace(correction, alias=post.alias)])
        return new

    def _apply(self, latest: dict[int, Correction]) -> None:
        changes = {}
        for post in posts.find(self.db, latest):
            prediction, key = post.prediction, key_of(post.prediction["id"])
            latest[key] = replace(latest[key], alias=_alias_key(prediction))
            tags = _keys(prediction.get("tags"))
            changes[post.seq] = filed_under(prediction["labels"], tags, latest[key])
        corrections.save(self.db, latest.values())
        self.posts.relabel(changes)

    def _note_models(self, arrivals: Sequence[_Arrival], times: Sequence[int]) -> None:
        for arrival, time in zip(arrivals, times, strict=True):
            model = arrival.observation.model
            if model not in self._models and len(self._models) < 1000:
                self._models.add(model)
                last = segments(self.db)[-1:]
                row = (model, time / 1000, arrival.observation.arrived)
                seq = sum(segment.first_seq + segment.size for segment in last)
                self.db.insert("INSERT INTO models", [(*row, seq)])

    def _advance(self, records: Sequence[Record], topic_id: str | None) -> None:
        if not records:
            return
        topic = records[0].topic
        before = self.position(topic)
        offsets = before.offsets if before else {}
        offsets |= {record.partition: record.offset + 1 for record in records}
        self.db.insert("REPLACE INTO positions", [(topic, topic_id, as_json([*offsets.items()]))])


def _new_post(arrival: _Arrival, time: int) -> NewPost:
    prediction, observation, record = arrival
    key, lang = key_of(observation.id), prediction.get("lang")
    return NewPost(
        time,
        key,
        _alias_key(prediction),
        observation.fingerprint or key,  # Posts with no words are not copies of each other.
        observation.group,
        lang if isinstance(lang, str) else "",
        tuple(prediction["labels"]),
        _keys(prediction.get("fine")),
        _keys(prediction.get("tags")),
        False,
        observation.arrived,
        text_of(prediction),
        record,
    )


def _alias_key(prediction: dict[str, Any]) -> int:
    alias = prediction.get("alias")
    return key_of(str(alias)) if alias else 0


def _keys(scores: Any) -> tuple[str, ...]:
    return tuple(scores) if isinstance(scores, dict) else ()


def _correction(record: Record, labels: Sequence[str]) -> Correction:
    item = read_feedback(record, labels, keep_tags=True)
    key, revision = key_of(item.id), f"{record.partition}-{record.offset}-{record.timestamp}"
    correction = Correction(key, item.id, 0, 0, revision, record.timestamp / 1000)
    if not isinstance(item, Feedback):
        return replace(correction, is_withdrawn=True)
    return replace(
        correction,
        fingerprint=read_observation({"labels": [], "text": item.text}, 0).fingerprint,
        by=item.by,
        labels=None if item.labels is None else list(item.labels),
        tags=item.tags,
        sampled=item.sampled,
    )
