"""Who sees which posts, how often, and in what batches."""

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray


def member_parts(posts: int, members: int, folds_each: int, rng: np.random.Generator) -> BoolArray:
    """By post and member: the posts are dealt into one fold per member, who takes `folds_each`."""
    fold = rng.permutation(posts) % members
    parts: BoolArray = (fold[:, None] - np.arange(members)) % members < folds_each
    return parts


def balanced_weights(truth: BoolArray, power: float) -> FloatArray:
    """Weighted balanced sampling: a post weighs as its rarest label's frequency to the -`power`.

    1 makes all labels equally common, and 0 switches it off. The mean weight is 1.
    """
    rarity = np.maximum(truth.sum(0), 1.0) ** -power
    weights: FloatArray = np.maximum((truth * rarity).max(1), rarity.min())
    return weights / weights.mean()


def draw(weights: FloatArray, rng: np.random.Generator) -> IntArray:
    """One pass, in which each post comes as often as its weight, rounded at random.

    Plain sampling with replacement would leave a third of the posts unseen.
    """
    counts = np.floor(weights + rng.random(len(weights))).astype(int)
    return rng.permutation(np.repeat(np.arange(len(weights)), counts))


def similar_length_batches(
    lengths: IntArray, size: int, rng: np.random.Generator
) -> list[IntArray]:
    """Positions in shuffled batches that need almost no padding."""
    order = np.argsort(lengths, kind="stable")
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return [batches[at] for at in rng.permutation(len(batches))]
