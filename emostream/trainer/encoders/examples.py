"""What each member of a new model learns from: the labelled posts, and its teachers' opinions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emostream.arrays import FloatArray
from emostream.labels import Reading
from emostream.models.bundle import Blueprint
from emostream.text.normalizer import Normalizer
from emostream.text.tokens import Vocabulary
from emostream.text.word_lists import WordLists
from emostream.trainer.data.labelled import Labelled
from emostream.trainer.data.remixing import remixes
from emostream.trainer.data.sampling import balanced_weights, member_parts
from emostream.trainer.encoders.distillation import teachers_opinions
from emostream.trainer.fitting import Examples, PostWindows
from emostream.trainer.job import Job
from emostream.trainer.recipes import EncoderRecipe

_SAMPLE_POSTS = 1000
_LIKELY = 0.45
"""From this target on, a post counts as an example of the label when labels are balanced."""


class Encoding:
    """Texts to words, and words to windows of token ids, exactly as serving reads them."""

    def __init__(self, vocabulary: Vocabulary, blueprint: Blueprint, lists: WordLists) -> None:
        self.vocabulary = vocabulary
        self.lists = lists
        self._normalizer = Normalizer(blueprint.normalizer, lists, vocabulary.rank)
        self._reach = blueprint.reach

    def words(self, text: str) -> list[str]:
        return self._normalizer(text).split()

    def windows(self, words: list[str]) -> PostWindows:
        return self.vocabulary.windows(words, self._reach.window, self._reach.limit)[0]

    def samples(self, examples: Examples) -> list[list[int]]:
        """The first windows of some posts, as typical input."""
        picked = np.random.default_rng(0).permutation(len(examples.words))[:_SAMPLE_POSTS]
        return [self.windows(examples.words[at])[0] for at in picked]


def member_readings(job: Job, members: int) -> tuple[Reading, ...]:
    """The members are shared out evenly among the readings."""
    return tuple(job.readings[m * len(job.readings) // members] for m in range(members))


def training_examples(recipe: EncoderRecipe, job: Job, encoding: Encoding) -> Examples:
    posts = [*job.train, *job.unlabelled]
    if job.teachers:
        sources = [post.text for post in job.train]
        remixed = remixes(
            sources,
            _balanced(recipe, job, _own_targets(job, job.train)),
            round(recipe.remixes * len(sources)),
        )
        posts += [Labelled(text, ()) for text in remixed]
    targets, vectors = _own_targets(job, posts), None
    if job.teachers:
        taught, vectors = teachers_opinions(job, [post.english or post.text for post in posts])
        share = np.array([recipe.teacher_share[reading] for reading in job.readings])[:, None]
        blend = targets + share.astype(np.float32) * (taught - targets)
        targets = np.where(np.isnan(targets), taught, np.where(np.isnan(taught), targets, blend))
    weights = _balanced(recipe, job, targets)
    weights[len(job.train) : len(job.train) + len(job.unlabelled)] *= recipe.unlabelled_weight
    rng = np.random.default_rng(recipe.schedule.seed)
    return Examples(
        [encoding.words(post.text) for post in posts],
        _by_member(job, targets, recipe.cut.members),
        weights,
        member_parts(len(posts), recipe.cut.members, recipe.folds_each, rng),
        vectors=vectors if recipe.vector_weight else None,
    )


def stopping_examples(recipe: EncoderRecipe, job: Job, encoding: Encoding) -> Examples:
    posts = job.dev[:: len(job.dev) // recipe.stopping_posts + 1]
    plain = Examples.plain([encoding.words(post.text) for post in posts], _own_targets(job, posts))
    return replace(plain, targets=_by_member(job, plain.targets, recipe.cut.members))


def _own_targets(job: Job, posts: Sequence[Labelled]) -> FloatArray:
    """By post, reading and output. A post's labels are unknown in the other readings."""
    is_own = np.array([post.reading for post in posts])[:, None] == np.array(job.readings)
    return np.where(is_own[:, :, None], job.targets(posts)[:, None], np.nan)


def _balanced(recipe: EncoderRecipe, job: Job, targets: FloatArray) -> FloatArray:
    likely = (targets[:, :, : len(job.labels.labels)] >= _LIKELY).any(1)
    return balanced_weights(np.asarray(likely), recipe.balance)


def _by_member(job: Job, targets: FloatArray, members: int) -> FloatArray:
    """Each member gets the labels of its reading. The fine labels are the same for all."""
    by_member = targets[:, list(map(job.readings.index, member_readings(job, members)))]
    if "goemotions" in job.readings:
        fine = slice(len(job.labels.labels), None)
        by_member[:, :, fine] = targets[:, [job.readings.index("goemotions")], fine]
    return by_member
