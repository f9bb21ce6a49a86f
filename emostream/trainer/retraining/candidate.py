"""A candidate: the base model's members, retrained on feedback mixed with base data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from emostream.arrays import BoolArray, FloatArray
from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.models.bundle import Bundle
from emostream.models.decision import logit
from emostream.models.encoder_pool import EncoderPool
from emostream.models.ledger import Entry, save_entries
from emostream.models.network import build_network
from emostream.models.recalibration import recalibrate
from emostream.models.weights import load_weights
from emostream.settings import Settings
from emostream.trainer.data import Labelled, targets
from emostream.trainer.emoberta import Encoding, write_network
from emostream.trainer.fitting import Fitter, Lessons, Objective, Schedule
from emostream.trainer.job import training_device
from emostream.trainer.retraining.gathering import Lesson
from emostream.trainer.sampling import balanced_weights, member_parts
from emostream.trainer.sealing import poll, seal

MEMBERS = Schedule(3, 2e-5, 1e-3, train_trunk=False, patience=99)
WITH_TRUNK = Schedule(3, 5e-5, 5e-4, patience=99)
FEEDBACK_SHARE = 0.3
"""Of each pass. The rest is base data."""
BALANCE = 0.3
_MOST_REPEATS = 4
_OWN_OPINION = 0.7
"""How much of a base post's target is the base model's score, which keeps what it was taught."""


def retrain(
    base: Classifier,
    lessons: Sequence[Lesson],
    base_posts: Sequence[Labelled],
    tuning: Sequence[Labelled],
    settings: Settings,
    folder: Path,
) -> Bundle:
    manifest = base.bundle.manifest
    blueprint, shape = manifest.blueprint, manifest.blueprint.architecture
    if shape is None or not isinstance(base.pool, EncoderPool):
        raise EmostreamError("only an EmoBERTa-X model can be retrained, and a baseline is serving")
    torch.manual_seed(0)
    encoding = Encoding(base.pool.vocabulary, blueprint)
    taught = _who_learns(lessons, shape.members, settings.retrain_trunk)
    train = _mix(base, encoding, lessons, taught, base_posts)
    labels = base.labels, base.fine_labels
    dev = Lessons.plain(
        [encoding.words(p.text) for p in tuning[:200]], targets(tuning[:200], *labels)
    )
    network = load_weights(build_network(shape), base.bundle.folder)
    objective = Objective.of(len(base.labels), len(base.fine_labels), exclusive=blueprint.exclusive)
    schedule = WITH_TRUNK if settings.retrain_trunk else MEMBERS
    device = training_device(settings.device, settings.threads)
    Fitter(network, encoding.ids, objective, schedule, device).fit(train, dev)

    folder.mkdir(parents=True)
    write_network(network, encoding.vocabulary, encoding.samples(train), folder)
    provenance = {"retrained_from": base.version, "feedback_posts": len(lessons)}
    bundle = seal(folder, blueprint, manifest.selection, tuning, provenance, settings.threads)
    unseen = ~taught.any(1, keepdims=True) if settings.retrain_trunk else ~taught
    candidate = Classifier(bundle, "cpu", settings.threads)
    save_entries(_honest_entries(candidate, lessons, np.broadcast_to(unseen, taught.shape)), folder)
    return Bundle.seal(folder, bundle.manifest)


def _who_learns(lessons: Sequence[Lesson], members: int, with_trunk: bool) -> BoolArray:
    """By lesson and member. Some are held back, so that the table has unbiased evidence.

    A trunk passes what one member learns on to all, so then a fold is held back from everyone.
    """
    folds = np.array([lesson.lot % max(members, 4) for lesson in lessons])[:, None]
    if with_trunk or members == 1:
        return np.broadcast_to(folds > 0, (len(lessons), members))
    return folds != np.arange(members)


def _mix(
    base: Classifier,
    encoding: Encoding,
    lessons: Sequence[Lesson],
    taught: BoolArray,
    base_posts: Sequence[Labelled],
) -> Lessons:
    truth = base.label_matrix([lesson.feedback.labels for lesson in lessons])
    unknown_fine = np.full((len(lessons), len(base.fine_labels)), np.nan)
    wanted = targets(base_posts, base.labels, base.fine_labels)
    opinions = poll(base.pool, [base.pool.normalize(post.text) for post in base_posts])[1].mean(1)
    repeats = len(base_posts) * FEEDBACK_SHARE / (1 - FEEDBACK_SHARE) / len(lessons)
    feedback_weights = balanced_weights(truth, BALANCE) * np.clip(repeats, 1, _MOST_REPEATS)
    base_weights = balanced_weights(wanted[:, : truth.shape[1]] > 0, BALANCE)
    members = taught.shape[1]
    base_parts = member_parts(len(wanted), members, max(1, members - 1), np.random.default_rng(0))
    texts = [lesson.feedback.text for lesson in lessons] + [post.text for post in base_posts]
    return Lessons(
        [encoding.words(text) for text in texts],
        np.concatenate(
            [np.hstack([truth, unknown_fine]), wanted + _OWN_OPINION * (opinions - wanted)]
        ),
        np.concatenate([feedback_weights, base_weights]),
        np.concatenate([taught, base_parts]),
        np.concatenate([_recalibration_shifts(base, lessons, truth), np.zeros_like(wanted)]),
    )


def _recalibration_shifts(
    base: Classifier, lessons: Sequence[Lesson], truth: BoolArray
) -> FloatArray:
    """What the table will add to each lesson's logits anyway.

    Members that learned a new domain's label shares too would forget the base data's.
    """
    texts = [base.pool.normalize(lesson.feedback.text) for lesson in lessons]
    scores, table = poll(base.pool, texts)[1].mean(1), base.bundle.manifest.table
    thresholds, mistakes = np.array(table.thresholds), np.array(table.mistakes)
    recalibration = recalibrate(scores, truth, np.ones(len(truth)), thresholds, mistakes)
    return logit(recalibration.apply(scores)) - logit(scores)


def _honest_entries(
    candidate: Classifier, lessons: Sequence[Lesson], unseen: BoolArray
) -> list[Entry]:
    """The table's evidence on the lessons, from only the members that did not learn them.

    They go into the bundle, so a worker does not score these records again with members that
    know their answers.
    """
    feedback = [lesson.feedback for lesson in lessons]
    observations = candidate.observe([f.text for f in feedback], [f.labels for f in feedback])
    entries = []
    for lesson, observation, fresh in zip(lessons, observations, unseen, strict=True):
        row = np.frombuffer(observation if fresh.any() else b"", candidate.ledger.row_type).copy()
        opinions: FloatArray = row["probabilities"]
        if len(row):
            opinions[0, ~fresh] = opinions[0, fresh].mean(0)
        entries.append(Entry(lesson.feedback.id, lesson.stamp, row.tobytes()))
    return entries
