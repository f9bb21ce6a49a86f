"""Fits one ensemble to a set of feedback, and keeps what the next fit can use again."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from emostream.arrays import FloatArray
from emostream.feedback.adaptation import Adaptation, Decisions
from emostream.feedback.anchors import Anchors, Scored
from emostream.feedback.entries import FeedbackSet
from emostream.feedback.evidence import Evidence
from emostream.feedback.observations import ObservationCache, Observer
from emostream.feedback.space import Space
from emostream.feedback.tags import EXAMPLES_PER_TAG, Tag, Tagger, words_of
from emostream.feedback.trained_on import load_trained_posts
from emostream.models.ensemble import Ensemble
from emostream.models.pool import Encoded
from emostream.models.table import label_matrix
from emostream.records import Feedback

REMEMBERED = 8000
"""The newest labelled posts, from which the tables, shifts and nearby corrections are fitted."""

_Examples = dict[str, bool]
"""Whether a tag applies, by text."""


class Fit(NamedTuple):
    """All that one ensemble has learned."""

    ensemble: Ensemble
    adaptation: Adaptation
    tagger: Tagger | None = None
    space: Space | None = None
    records: Sequence[Feedback] = ()
    """The labelled posts that the ensemble can read, a row of `evidence` each."""
    evidence: Evidence | None = None

    def score(self, encoded: Encoded, groups: Sequence[str | None]) -> tuple[Scored, Decisions]:
        """Runs only the members that are needed, so other probabilities are not valid."""
        buckets, scopes = self.ensemble.buckets(encoded), self.adaptation.scopes(groups)
        needed = self.adaptation.needed_members(scopes, buckets)
        probabilities, vectors = self.ensemble.pool.infer(encoded, needed)
        if self.space and vectors is not None:
            posts = Scored(buckets, probabilities, self.space.embed(vectors))
        else:
            posts = Scored(buckets, probabilities, np.zeros((len(buckets), 0), np.float32))
        return posts, self.adaptation.decide(posts, scopes)


class Learner:
    def __init__(self, ensemble: Ensemble, cache: ObservationCache | None) -> None:
        self.ensemble = ensemble
        self.trained_posts = load_trained_posts(ensemble.bundle)
        self.observer = Observer(ensemble, cache)
        self._tags: dict[str, tuple[_Examples, Tag]] = {}
        self._fitting = threading.Lock()

    @cached_property
    def anchors(self) -> Anchors:
        return Anchors.of(self.ensemble)

    def fit(self, feedback: FeedbackSet) -> Fit:
        """Leaves out the texts that the ensemble cannot read, and those that make it raise."""
        labelled = feedback.labelled[-REMEMBERED:]
        examples = {name: _examples(name, found) for name, found in feedback.tagged.items()}
        texts = dict.fromkeys(filter(None, chain((f.text for f in labelled), *examples.values())))
        with self._fitting:
            seen = self.observer.observe(texts)
            anchors = self.anchors if any(seen.values()) else None
            records = [
                f for f in labelled if (seen.get(f.text) if f.text else self._was_trained_on(f))
            ]
            tagger = self._fit_tags(examples, seen)
        space = anchors.space if anchors else None
        evidence = self._evidence(records, seen, space)
        held = anchors.embeddings if anchors else evidence.embeddings[:0]
        adaptation = Adaptation.fit(self.ensemble, evidence, held)
        return Fit(self.ensemble, adaptation, tagger, space, records, evidence)

    def _was_trained_on(self, feedback: Feedback) -> bool:
        post = self.trained_posts.get(feedback.id)
        return post is not None and post.labels == feedback.labels

    def _evidence(
        self, records: list[Feedback], seen: Mapping[str, bytes], space: Space | None
    ) -> Evidence:
        rows = self._rows([record.text for record in records], seen)
        embeddings = _embedded(rows["vector"], space)
        for at, record in enumerate(records):
            if self._was_trained_on(record):
                post = self.trained_posts[record.id]
                rows["bucket"][at], rows["probabilities"][at] = post.bucket, post.probabilities
                embeddings[at] *= bool(record.text)
        return Evidence(
            rows["bucket"].astype(int),
            rows["probabilities"].astype(float),
            embeddings,
            label_matrix([f.labels or () for f in records], self.ensemble.blueprint.labels),
            np.array([record.sampled for record in records], bool),
            np.array([record.group for record in records], object),
        )

    def _fit_tags(self, examples: dict[str, _Examples], seen: Mapping[str, bytes]) -> Tagger | None:
        fitted = {}
        for name, given in examples.items():
            usable = {text: applies for text, applies in given.items() if seen.get(text)}
            last = self._tags.get(name)
            if last and list(last[0].items()) == list(usable.items()):
                fitted[name] = last
            elif any(usable.values()):
                fitted[name] = usable, self._fit_tag(usable, seen)
        self._tags = fitted
        return Tagger({name: tag for name, (_, tag) in fitted.items()}) if fitted else None

    def _fit_tag(self, examples: _Examples, seen: Mapping[str, bytes]) -> Tag:
        anchors = self.anchors
        embeddings = _embedded(self._rows(list(examples), seen)["vector"], anchors.space)
        # Words would take weight from the embedding, which alone carries over to other languages.
        uses_words = not anchors.space or len(self.ensemble.blueprint.languages or "") <= 1
        return Tag.fit(
            np.vstack([embeddings, anchors.embeddings]),
            [words_of(text) if uses_words else [] for text in (*examples, *anchors.texts)],
            np.array(list(examples.values())),
        )

    def _rows(self, texts: list[str], seen: Mapping[str, bytes]) -> np.ndarray:
        blank = bytes(self.observer.row_type.itemsize)
        joined = bytearray().join(seen.get(text, blank) for text in texts)
        return np.frombuffer(joined, self.observer.row_type)


def _examples(tag: str, records: list[Feedback]) -> _Examples:
    """The newest of each answer, so that a run of denials never pushes out what the tag means."""
    answers = {record.text: record.tags[tag] for record in records}
    sides = ([text for text in answers if answers[text] is side] for side in (True, False))
    return {text: answers[text] for side in sides for text in side[-EXAMPLES_PER_TAG:]}


def _embedded(vectors: FloatArray, space: Space | None) -> FloatArray:
    return space.embed(vectors) if space else np.zeros((len(vectors), 0), np.float32)
