"""The only route from a text to its labels: normalize, select, score, combine, decide."""

import math
import os
import threading
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.errors import EmostreamError
from emostream.feedback.entries import Entry, FeedbackSet, text_key
from emostream.feedback.learner import Learner
from emostream.feedback.observations import PLAIN_POST, ObservationCache
from emostream.feedback.predictions import predict
from emostream.feedback.report import RECENT_POSTS, FeedbackReport, Reporter
from emostream.feedback.selection import pick_varied, uncertainty
from emostream.feedback.state import FeedbackState
from emostream.labels import Reading
from emostream.models.attribution import word_weights
from emostream.models.bundle import Bundle
from emostream.models.ensemble import Ensemble
from emostream.models.pool import Device, Pool
from emostream.models.registry import serving_folder
from emostream.models.routing import Routing, route
from emostream.models.table import label_matrix
from emostream.records import Feedback, Post, Prediction
from emostream.settings import Settings, load_settings
from emostream.sources.feedback import MAX_TAGS, to_feedback

Item = TypeVar("Item")

CHUNK = 4096
"""Posts scored at once: enough to sort into full batches, and a bound on memory."""


class Classifier:
    """Labels posts, and learns from feedback. Any method may be called from several threads.

    Attributes:
        labels: The labels that it gives, in the order of a prediction's `scores`.
        fine_labels: The finer ones, for a prediction's `fine`.
        reading: What the labels mean. A model that knows only one reading serves that.
        version: The hash of the model's content.
    """

    def __init__(
        self,
        bundle: Bundle,
        device: Device = "cpu",
        threads: int = 1,
        reading: Reading = "everyday",
        cache: ObservationCache | None = None,
    ) -> None:
        self.bundle = bundle
        self.version = bundle.manifest.version
        self.labels = bundle.manifest.blueprint.labels
        self.fine_labels = bundle.manifest.blueprint.fine_labels
        tables = bundle.manifest.tables
        self.reading = reading if reading in tables else next(iter(tables))
        self.ensembles = [Ensemble(part, reading, device, threads) for part in bundle.parts]
        _ = self.pool  # Loads the first trunk now, so that a broken model fails here.
        self.learners = [Learner(ensemble, cache) for ensemble in self.ensembles]
        self._may_overlap = threads > 1
        self._learning = threading.RLock()
        self._were_changed: deque[bool] = deque(maxlen=RECENT_POSTS)
        trained = chain.from_iterable(learner.trained_posts.items() for learner in self.learners)
        self.use_feedback(FeedbackSet(Entry.of(Feedback(id, "", p.labels)) for id, p in trained))

    @property
    def pool(self) -> Pool:
        """The members of the first ensemble."""
        return self.ensembles[0].pool

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        *,
        device: Device | None = None,
        threads: int | None = None,
        reading: Reading | None = None,
    ) -> "Classifier":
        """Loads a model. What is not given is taken from the settings.

        Args:
            model: A model's folder. Without one, the registry's model, or else the shipped one.
            device: `cpu`, `cuda`, or `auto` for a GPU where there is one.
            threads: How many cores inference may use.
            reading: `everyday` or `goemotions`: what the labels mean.

        Raises:
            EmostreamError: The model is missing or damaged, or a setting is bad.
        """
        folder = None if model is None else Path(model)
        return cls.from_settings(
            load_settings(model=folder, device=device, threads=threads, reading=reading)
        )

    @classmethod
    def from_settings(cls, settings: Settings) -> "Classifier":
        """As `load`, with settings that have been read already."""
        bundle = Bundle.open(serving_folder(settings))
        return cls(bundle, settings.device, settings.threads, settings.reading)

    def classify(self, posts: Iterable[str | Post | None]) -> list[Prediction]:
        """Gives one prediction for each post, in order. None depends on the other posts.

        Args:
            posts: Texts or `Post`s, such as a list or a column of a table. A missing value
                (None, NaN or `pandas.NA`) gets the status `empty`.

        Raises:
            TypeError: `posts` is one text or a whole table, or holds something that is no text.
        """
        remaining = map(_as_post, _items(posts, "classify"))
        chunks = list(iter(lambda: list(islice(remaining, CHUNK)), []))
        if len(chunks) < 2 or not self._may_overlap:
            return list(chain.from_iterable(map(self._classify, chunks)))
        # Inference releases the interpreter, so one chunk is tokenized while another is scored.
        with ThreadPoolExecutor(2) as overlapped:
            return list(chain.from_iterable(overlapped.map(self._classify, chunks)))

    def learn(
        self,
        texts: Iterable[str],
        labels: Iterable[Sequence[str] | None] | None = None,
        ids: Iterable[str] | None = None,
        *,
        groups: Iterable[str | None] | None = None,
        sampled: bool = False,
        tags: Iterable[Mapping[str, bool] | None] | None = None,
    ) -> None:
        """Learns as a worker does from the feedback topic. It holds for this object only.

        Args:
            texts: The posts.
            labels: For each text, its true labels. None where there are only tags.
            ids: For each text, its id. Later feedback with the same id replaces the earlier.
                Without ids, each text is its own.
            groups: For each text, its group or None.
            sampled: Whether the texts were drawn at random, not picked for being wrong.
            tags: For each text, the tags that it affirms or denies: `{"needs help": True}`.

        Raises:
            EmostreamError: A label is unknown, a text has neither labels nor tags, the lists
                differ in length, or there would be too many tags. Nothing is learned then.
        """
        given = {"text": texts, "labels": labels, "id": ids, "group": groups, "tags": tags}
        columns = {name: list(_items(c, "learn")) for name, c in given.items() if c is not None}
        if len(set(map(len, columns.values()))) > 1:
            raise EmostreamError("learn needs one item of labels, ids, groups and tags per text")
        entries = []
        for row in zip(*columns.values(), strict=True):
            values = dict(zip(columns, map(_plain, row), strict=True))
            record = to_feedback(values | {"sampled": sampled}, values["text"], self.labels)
            entries.append(Entry.of(record))
        with self._learning:
            feedback = FeedbackSet(chain(self.feedback, entries))
            if feedback.ignored_tags:
                raise EmostreamError(f"a model takes at most {MAX_TAGS} tags")
            self.use_feedback(feedback)

    def forget(self, ids: Iterable[str]) -> None:
        """Withdraws the feedback with these ids, leaving no trace. Unknown ids are ignored."""
        gone = set(map(str, _items(ids, "forget")))
        with self._learning:
            self.use_feedback(FeedbackSet(e for e in self.feedback if e.feedback.id not in gone))

    @property
    def feedback(self) -> FeedbackSet:
        """The feedback that is in force now."""
        return self._reporter.state.feedback

    def use_feedback(self, feedback: FeedbackSet) -> None:
        """Replaces all feedback. Until this returns, posts are labelled as before."""
        with self._learning:
            self._reporter = Reporter(FeedbackState(self.learners, feedback))
            if not feedback:
                self._were_changed.clear()

    def feedback_report(self, group: str | None = None) -> FeedbackReport:
        """Whether feedback has helped, how far it reaches, and the tables that `group` gets.

        The first call after a change of feedback may take a second or two.
        """
        return self._reporter.report(group, self._were_changed.copy())

    def explain(
        self, text: str, label: str, group: str | None = None, lang: str | None = None
    ) -> list[tuple[str, float]]:
        """Each word of a post, with what it adds to the label's log-odds.

        A long post is given in runs of words. All weights are 0 if the post cannot be read, or
        the model has no such label.
        """
        routes = self.route([Post(text, lang=lang)]).routes

        def score(variants: list[str]) -> FloatArray:
            if not routes or label not in self.labels:
                return np.zeros(len(variants))
            # Not through `classify`: a part of a post could be taken for another language.
            fit = self._reporter.state.fit(routes[0].ensemble)
            _, decisions = fit.score(fit.ensemble.encode(variants), [group] * len(variants))
            return decisions.scores[:, self.labels.index(label)]

        return word_weights(score, text)

    def most_informative(self, posts: Iterable[str | Post], count: int) -> list[int]:
        """The positions of up to `count` posts whose labels would teach most, best first.

        They are varied posts that the model is unsure of, and whose texts have no labels yet.
        They are no random sample, so their labels must not be sent as `sampled`.
        """
        state, fresh = self._reporter.state, {}
        for at, post in enumerate(map(_as_post, _items(posts, "most_informative"))):
            known = state.corrections.get(key := text_key(post.text))
            if not (known and known.labels):
                fresh[key] = at, post
        places, candidates = [at for at, _ in fresh.values()], [post for _, post in fresh.values()]
        worth: dict[int, float] = {}
        for part in self.route(candidates).routes:
            groups = [candidates[row].group for row in part.rows]
            fit = state.fit(part.ensemble)._replace(
                space=self.learners[part.ensemble].anchors.space
            )
            scored, decisions = fit.score(part.encoded, groups)
            picked = pick_varied(uncertainty(decisions), scored.embeddings, count)
            worth |= {places[part.rows[row]]: value for row, value in picked.items()}
        return sorted(worth, key=worth.__getitem__, reverse=True)[:count]

    def smoke_test(self) -> None:
        """Raises unless the model can classify a plain post."""
        [prediction] = self.classify([PLAIN_POST])
        if not math.isfinite(sum(prediction.scores.values())):
            raise EmostreamError(f"the model in {self.bundle.folder} gives no usable scores")

    def label_matrix(self, labels: Sequence[Sequence[str]]) -> BoolArray:
        """By post and label, from each post's names of labels."""
        return label_matrix(labels, self.labels)

    def route(self, posts: Sequence[Post]) -> Routing:
        """Each post's status and language, and its tokens in the ensemble that reads it."""
        return route(self.ensembles, [post.text for post in posts], [post.lang for post in posts])

    def _classify(self, posts: list[Post]) -> list[Prediction]:
        state, routing = self._reporter.state, self.route(posts)
        version, reading, revision = self.version, self.reading, state.feedback.revision
        results: list[Any] = [None] * len(posts)
        for part in routing.routes:
            read = [posts[row] for row in part.rows]
            columns = predict(state.fit(part.ensemble), state.corrections, read, part.encoded)
            for row, result in zip(part.rows, zip(*columns, strict=True), strict=True):
                results[row] = result
            if revision:
                self._were_changed.extend([own is not None for own in columns.uncalibrated])
        filled: Iterable[Any] = (r or ([], {}, {}, {}, {}, None, False, None) for r in results)
        return [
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
                labels=labels,
                scores=scores,
                fine=fine,
                tags=tags,
                members=members,
                ambiguity=ambiguity,
                truncated=truncated,
                model=version,
                reading=reading,
                uncalibrated=own,
                revision=revision,
            )
            for post, status, lang, (labels, scores, fine, tags, members, ambiguity, truncated, own)
            in zip(posts, routing.statuses, routing.languages, filled, strict=True)
        ]  # fmt: skip


def _items(items: Iterable[Item], method: str) -> Iterable[Item]:
    if isinstance(items, str | bytes | Post):
        raise TypeError(f"{method} takes a list; put a single item in one")
    # Iterating over a table or a mapping gives the names of its columns.
    if isinstance(items, Mapping) or hasattr(type(items), "columns"):
        raise TypeError(f'{method} takes one column, not a whole table; pass table["text"]')
    return items


def _is_missing(item: Any) -> bool:
    if isinstance(item, float | np.floating):
        return math.isnan(item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")  # Those of pandas.


def _plain(cell: Any) -> Any:
    """A cell of one of `learn`'s arguments, as JSON would have it."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, tuple | set | frozenset):
        return list(cell)
    return None if _is_missing(cell) else dict(cell) if isinstance(cell, Mapping) else cell


def _as_post(item: str | Post | None) -> Post:
    if isinstance(item, Post):
        return item
    if isinstance(item, str):
        return Post(str(item))
    if _is_missing(item):
        return Post("")
    raise TypeError(f"a post must be a str or a Post, not {type(item).__name__}")
