"""The only route from a text to its labels: normalize, select, score, combine, decide."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, compress, count, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.errors import EmostreamError
from emostream.labels import Reading, known_labels
from emostream.models.bundle import Bundle
from emostream.models.ensemble import Ensemble
from emostream.models.ledger import (
    ENTRIES_FILE,
    Entry,
    Ledger,
    Stamp,
    load_entries,
    observation_type,
)
from emostream.models.pool import Device, Encoded
from emostream.models.registry import serving_folder
from emostream.models.routing import Routing, route
from emostream.models.table import Table
from emostream.records import Feedback, Post, Prediction, Status, Withdrawal
from emostream.settings import Settings, load_settings

Item = TypeVar("Item")

CHUNK = 4096
"""Posts scored at once: enough to sort into full batches, and a bound on memory."""
_AFTER_ANY_RECORD = 2**62


class Classifier:
    """`classify` may be called from several threads; `learn` and `forget` from one at a time."""

    def __init__(
        self,
        bundle: Bundle,
        device: Device = "cpu",
        threads: int = 1,
        reading: Reading = "everyday",
    ) -> None:
        self.bundle = bundle
        manifest = bundle.manifest
        self.version = manifest.version
        self.labels = manifest.blueprint.labels
        self.fine_labels = manifest.blueprint.fine_labels
        self.reading = reading
        self.ensembles = [Ensemble(part, reading, device, threads) for part in bundle.parts]
        self.pool = self.ensembles[0].pool
        outputs = len(self.labels) + len(self.fine_labels)
        self.ledger = Ledger(observation_type(self.pool.members, outputs, len(self.labels)))
        if ENTRIES_FILE in manifest.checksums:
            self.ledger.record(load_entries(bundle.folder))
        self._lessons = count()
        self._may_overlap = threads > 1
        self.refresh_table()

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: Device | None = None,
        threads: int | None = None,
        reading: Reading | None = None,
    ) -> "Classifier":
        """The model in a folder; without one, the registry's, or else the shipped one."""
        folder = None if model is None else Path(model)
        return cls.from_settings(
            load_settings(model=folder, device=device, threads=threads, reading=reading)
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> "Classifier":
        return cls(
            Bundle.open(serving_folder(settings)),
            settings.device,
            settings.threads,
            settings.reading,
        )

    def classify(self, posts: Iterable[str | Post]) -> list[Prediction]:
        """One prediction for each text or post, in order."""
        remaining = map(_as_post, _listed(posts, "classify"))
        chunks = list(iter(lambda: list(islice(remaining, CHUNK)), []))
        if len(chunks) < 2 or not self._may_overlap:
            return list(chain.from_iterable(map(self._classify, chunks)))
        # Inference releases the interpreter, so one chunk is tokenized while another is scored.
        with ThreadPoolExecutor(2) as overlapped:
            return list(chain.from_iterable(overlapped.map(self._classify, chunks)))

    def learn(
        self,
        texts: Sequence[str],
        labels: Sequence[Sequence[str]],
        ids: Sequence[str] | None = None,
    ) -> None:
        """Updates the table from true labels. A later lesson with the same id replaces the first.

        Without `ids`, each text is its own id.
        """
        texts = list(_listed(texts, "learn"))
        ids = texts if ids is None else list(_listed(ids, "learn"))
        if not len(texts) == len(labels) == len(ids):
            raise EmostreamError("learn needs one list of labels, and one id if any, per text")
        self._record(ids, self.observe(texts, labels))

    def forget(self, ids: Sequence[str]) -> None:
        """Withdraws lessons, as a tombstone on the feedback topic does."""
        self._record(list(_listed(ids, "forget")), [b""] * len(ids))

    def observe(self, texts: Sequence[str], labels: Sequence[Sequence[str]]) -> list[bytes]:
        """Runs every member on labelled texts, for the ledger."""
        truth = self.label_matrix(labels)
        statuses, reading = self.read([_as_post(text) for text in texts])
        readable = [status == "ok" for status in statuses]
        rows = np.zeros(sum(readable), self.ledger.row_type)
        if reading is not None:
            rows["bucket"], rows["probabilities"] = self.poll_members(reading)
            rows["truth"] = truth[readable]
        observations = (row.tobytes() for row in rows)
        return [next(observations) if is_readable else b"" for is_readable in readable]

    def entries(self, stamped: Sequence[tuple[Feedback | Withdrawal, Stamp]]) -> list[Entry]:
        """For the ledger, from records of the feedback topic. What it already has is not scored."""
        news = [(item, stamp) for item, stamp in stamped if self.ledger.is_news(item.id, stamp)]
        lessons = [item for item, _ in news if isinstance(item, Feedback)]
        seen = iter(self.observe([f.text for f in lessons], [f.labels for f in lessons]))
        return [
            Entry(item.id, stamp, next(seen) if isinstance(item, Feedback) else b"")
            for item, stamp in news
        ]

    def prove(self) -> None:
        """Raises unless the model can classify a plain post."""
        [prediction] = self.classify(["What a good day this is"])
        if not np.isfinite(sum(prediction.scores.values())):
            raise EmostreamError(f"the model in {self.bundle.folder} gives no usable scores")

    smoke_test = prove

    def refresh_table(self) -> None:
        """Makes the table follow the ledger."""
        manifest = self.bundle.manifest
        self.table = Table(manifest.table(self.reading), manifest.selection, self.ledger.evidence())

    def label_matrix(self, labels: Sequence[Sequence[str]]) -> BoolArray:
        named = [known_labels(names, self.labels) for names in labels]
        marks = [[label in names for label in self.labels] for names in named]
        return np.array(marks, bool).reshape(len(named), len(self.labels))

    def route(self, posts: Sequence[Post]) -> Routing:
        return route(self.ensembles, [post.text for post in posts], [post.lang for post in posts])

    def read(self, posts: Sequence[Post]) -> tuple[list[Status], Encoded | None]:
        """Every post's status, and the tokens of those that are `ok`, if any."""
        routing = self.route(posts)
        return routing.statuses, routing.routes[0].encoded if routing.routes else None

    def poll_members(self, reading: Encoded) -> tuple[IntArray, FloatArray]:
        """Each post's bucket, and the probabilities of all members, selected or not."""
        everyone = np.ones((len(reading.words), self.pool.members), bool)
        return self._buckets(reading), self.pool.infer(reading, everyone).probabilities

    def _buckets(self, reading: Encoded) -> IntArray:
        return self.ensembles[0].buckets(reading)

    def _record(self, ids: Sequence[str], observations: list[bytes]) -> None:
        self.ledger.record(
            Entry(id, Stamp(_AFTER_ANY_RECORD, -1, next(self._lessons)), observation)
            for id, observation in zip(ids, observations, strict=True)
        )
        self.refresh_table()

    def _classify(self, posts: list[Post]) -> list[Prediction]:
        routing = self.route(posts)
        predictions = [
            Prediction(
                id=post.id,
                time=post.time,
                group=post.group,
                author=post.author,
                text=post.text,
                lang=lang,
                link=post.link,
                alias=post.alias,
                edited_at=post.edited_at,
                extra=post.extra,
                status=status,
                model=self.version,
            )
            for post, status, lang in zip(posts, routing.statuses, routing.languages, strict=True)
        ]
        for part in routing.routes:
            ensemble = self.ensembles[part.ensemble]
            starting = Table(ensemble.starting_table, ensemble.selection)
            table = starting if part.ensemble else self.table
            self._fill([predictions[row] for row in part.rows], ensemble, part.encoded, table)
        return predictions

    def _fill(
        self, predictions: list[Prediction], ensemble: Ensemble, reading: Encoded, table: Table
    ) -> None:
        buckets = ensemble.buckets(reading)
        weights = table.weights[buckets]
        probabilities = ensemble.pool.infer(reading, weights[:, :, 0] > 0).probabilities
        scores, labels = table.conclude(probabilities, weights)
        main, fine = np.hsplit(scores.round(4), [len(self.labels)])
        members = [
            {f"m{member}": weight for member, weight in enumerate(row) if weight}
            for row in table.weights.mean(2).round(6).tolist()
        ]
        columns = (main, labels, buckets, reading.ambiguity.round(2))
        rows = zip(predictions, reading.truncated, *(c.tolist() for c in columns), strict=True)
        for prediction, truncated, its_scores, its_labels, bucket, ambiguity in rows:
            prediction.labels = list(compress(self.labels, its_labels))
            prediction.scores = dict(zip(self.labels, its_scores, strict=True))
            prediction.members = members[bucket].copy()
            prediction.ambiguity = ambiguity
            prediction.truncated = truncated
        if table.recalibration.strength:
            _, own = table.conclude(probabilities, weights, recalibrated=False)
            for post in np.flatnonzero((own != labels).any(1)).tolist():
                predictions[post].uncalibrated = list(compress(self.labels, own[post]))
        passed = fine >= table.fine_thresholds
        for (post, label), score in zip(
            np.argwhere(passed).tolist(), fine[passed].tolist(), strict=True
        ):
            predictions[post].fine[self.fine_labels[label]] = score


def _listed(items: Iterable[Item], method: str) -> Iterable[Item]:
    if isinstance(items, str | bytes | Post):
        raise TypeError(f"{method} takes a list; put a single item in one")
    return items


def _as_post(item: str | Post) -> Post:
    if isinstance(item, Post):
        return item
    if not isinstance(item, str):
        raise TypeError(f"a post must be a str or a Post, not {type(item).__name__}")
    return Post(item)
