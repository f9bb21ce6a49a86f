"""A candidate: the base model, retrained on feedback mixed with base data.

It is the mean of several networks, each of which skips one fold of the feedback. So it learns
from every lesson, and yet its table has an unbiased score for each: that of the network that
skipped it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from emostream.arrays import FloatArray
from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.models.bundle import Bundle
from emostream.models.decision import logit
from emostream.models.encoder_pool import EncoderPool
from emostream.models.ledger import Entry, save_entries
from emostream.models.network import build_network
from emostream.models.table import Evidence, Table
from emostream.models.torch_backend import TorchBackend
from emostream.models.weights import load_weights
from emostream.settings import Settings
from emostream.trainer.data import Labelled, targets
from emostream.trainer.emoberta import Encoding, write_network
from emostream.trainer.fitting import Fitter, Lessons, Objective, Schedule
from emostream.trainer.job import training_device
from emostream.trainer.retraining.gathering import Lesson
from emostream.trainer.sampling import balanced_weights, member_parts
from emostream.trainer.sealing import poll, seal

FOLDS = 4
FEEDBACK_DRAWS = 6000
"""How many lessons a network sees, as far as `REPEATS` allows."""
REPEATS = (3, 5)
BASE_POSTS_PER_LESSON = 2.0
TRUNK_PACE = 0.3
"""Of the learning rates that made the model. At the full rates, a retrained trunk forgets."""
BALANCE = 0.3


def retrain(
    base: Classifier,
    lessons: Sequence[Lesson],
    base_posts: Sequence[Labelled],
    tuning: Sequence[Labelled],
    settings: Settings,
    folder: Path,
) -> Bundle:
    """Every lesson must have a text that `base` can read."""
    manifest, pool = base.bundle.manifest, base.pool
    blueprint, shape = manifest.blueprint, manifest.blueprint.architecture
    if shape is None or not isinstance(pool, EncoderPool):
        raise EmostreamError("only an EmoBERTa-X model can be retrained, and a baseline is serving")
    encoding = Encoding(pool.vocabulary, blueprint)
    texts = [pool.normalize(lesson.feedback.text) for lesson in lessons]
    train = _mix(base, lessons, texts, base_posts)
    labels = base.labels, base.fine_labels
    dev = Lessons.plain(
        [encoding.words(p.text) for p in tuning[:200]], targets(tuning[:200], *labels)
    )
    objective = Objective.of(*map(len, labels), exclusive=blueprint.exclusive)
    device = training_device(settings.device, settings.threads)
    made_with = manifest.provenance["recipe"]["schedule"]
    pace = TRUNK_PACE if settings.retrain_trunk else 1.0
    rates = pace * made_with["learning_rate"], pace * made_with["head_learning_rate"]
    mean = AveragedModel(build_network(shape))
    unbiased = np.zeros((len(lessons), shape.members, train.targets.shape[1]))
    for fold in range(FOLDS):
        skipped = np.array([lesson.lot % FOLDS == fold for lesson in lessons])
        weights = train.weights * ~np.pad(skipped, (0, len(base_posts)))
        network = load_weights(build_network(shape), base.bundle.folder)
        schedule = Schedule(1, *rates, train_trunk=settings.retrain_trunk, seed=fold)
        Fitter(network, encoding.ids, objective, schedule, device).fit(
            replace(train, weights=weights), dev
        )
        mean.update_parameters(network)
        if skipped.any():
            trained = pool.with_backend(TorchBackend(network, shape, settings.device))
            unbiased[skipped] = poll(trained, list(compress(texts, skipped)))[1]

    folder.mkdir(parents=True)
    network.to("cpu", torch.float32).load_state_dict(mean.module.state_dict())
    write_network(network, encoding.vocabulary, encoding.samples(train), folder)
    provenance = {"retrained_from": base.version, "feedback_posts": len(lessons)}
    bundle = seal(folder, blueprint, manifest.selection, tuning, provenance, settings.threads)
    save_entries(_entries(Classifier(bundle, "cpu", settings.threads), lessons, unbiased), folder)
    return Bundle.seal(folder, bundle.manifest)


def _mix(
    base: Classifier, lessons: Sequence[Lesson], texts: list[str], base_posts: Sequence[Labelled]
) -> Lessons:
    """The lessons, whose normalized `texts` are given, and then the base posts."""
    truth = base.label_matrix([lesson.feedback.labels for lesson in lessons])
    unknown_fine = np.full((len(lessons), len(base.fine_labels)), np.nan)
    base_texts = [base.pool.normalize(post.text) for post in base_posts]
    # A base post's target is the base model's own score, which keeps all that it was taught.
    wanted = poll(base.pool, base_texts)[1].mean(1)
    learned = len(lessons) * (FOLDS - 1) / FOLDS
    repeats = np.clip(FEEDBACK_DRAWS / learned, *REPEATS)
    base_draws = BASE_POSTS_PER_LESSON * repeats * learned
    base_truth = base.label_matrix([post.labels for post in base_posts])
    members = base.pool.members
    rng = np.random.default_rng(0)

    # The table will add this to each lesson's logits anyway. A network that learned a new
    # domain's label shares too would forget the base data's.
    manifest = base.bundle.manifest
    evidence = Evidence(*base.poll_members(base.pool.encode(texts)), truth)
    scores = evidence.probabilities.mean(1)
    recalibrated = Table(
        manifest.table(base.reading), manifest.selection, evidence
    ).recalibration.apply(scores)

    return Lessons(
        words=[text.split() for text in texts + base_texts],
        targets=np.concatenate([np.hstack([truth, unknown_fine]), wanted]),
        weights=np.append(
            balanced_weights(truth, BALANCE) * repeats,
            balanced_weights(base_truth, BALANCE) * base_draws / len(base_posts),
        ),
        parts=member_parts(len(texts) + len(base_texts), members, max(1, members - 1), rng),
        offsets=np.concatenate([logit(recalibrated) - logit(scores), np.zeros_like(wanted)]),
    )


def _entries(candidate: Classifier, lessons: Sequence[Lesson], unbiased: FloatArray) -> list[Entry]:
    """For the bundle, so that no worker scores these lessons with a model that knows them."""
    feedback = [lesson.feedback for lesson in lessons]
    observations = candidate.observe([f.text for f in feedback], [f.labels for f in feedback])
    rows = np.frombuffer(b"".join(observations), candidate.ledger.row_type).copy()
    rows["probabilities"] = unbiased
    return [
        Entry(lesson.feedback.id, lesson.stamp, row.tobytes())
        for lesson, row in zip(lessons, rows, strict=True)
    ]
