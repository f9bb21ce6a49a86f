"""A candidate: the base model, retrained on feedback mixed with posts that it must not forget.

Each retrained network is the mean of several, of which each skips one fold of the feedback. So it
learns from every post, and yet brings an unbiased score for each: that of the network that
skipped it.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from emostream.arrays import BoolArray, FloatArray
from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.feedback.anchors import anchor_texts
from emostream.feedback.entries import FeedbackSet
from emostream.feedback.learner import Learner
from emostream.feedback.trained_on import TrainedPost, save_trained_posts
from emostream.models.bundle import Bundle, Provenance
from emostream.models.encoder_pool import EncoderPool
from emostream.models.ensemble import Ensemble
from emostream.models.network import build_network
from emostream.models.routing import route
from emostream.models.table import label_matrix, predict_with
from emostream.models.torch_backend import TorchBackend
from emostream.models.weights import load_weights
from emostream.settings import Settings
from emostream.text.word_lists import WordLists
from emostream.trainer.data.sampling import balanced_weights, member_parts
from emostream.trainer.encoders.examples import Encoding
from emostream.trainer.encoders.training import write_network
from emostream.trainer.fitting import Examples, Fitter, Objective, Schedule
from emostream.trainer.job import training_device
from emostream.trainer.retraining.gathering import LabelledEntry
from emostream.trainer.sealing import poll

FOLDS = 4
FEEDBACK_DRAWS = 6000
"""How many feedback posts a network sees, as far as `REPEATS` allows."""
REPEATS = (3, 5)
REHEARSED_PER_FEEDBACK_POST = 2.0
TRUNK_PACE = 0.3
"""Of the learning rates that made the model. At the full rates, a retrained trunk forgets."""
BALANCE = 0.3
FEWEST_SHARE = 0.1
"""A trunk that serves a smaller share of the feedback than this is left as it is."""


def retrain(
    base: Classifier,
    feedback: Sequence[LabelledEntry],
    base_texts: Sequence[str],
    settings: Settings,
    folder: Path,
) -> Bundle:
    """Writes a bundle to `folder`. It keeps the starting tables of `base`."""
    if base.bundle.manifest.blueprint.architecture is None:
        raise EmostreamError("only an EmoBERTa-X model can be retrained, and a baseline is serving")
    shutil.copytree(base.bundle.folder, folder, copy_function=shutil.copyfile)
    routes = base.route([item.post for item in feedback]).routes
    for part in reversed(routes):
        if len(part.rows) >= FEWEST_SHARE * len(feedback):
            source = base.ensembles[part.ensemble].bundle
            place = folder / source.folder.relative_to(base.bundle.folder)
            _retrain_part(base.learners[part.ensemble], feedback, base_texts, settings, place)
            Bundle.seal(place, source.manifest)
    provenance = Provenance(retrained_from=base.version, feedback_posts=len(feedback))
    return Bundle.seal(folder, replace(base.bundle.manifest, provenance=provenance))


def _retrain_part(
    learner: Learner,
    all_feedback: Sequence[LabelledEntry],
    base_texts: Sequence[str],
    settings: Settings,
    folder: Path,
) -> None:
    """Replaces one ensemble's network in `folder`. It learns every post that it can read."""
    ensemble = learner.ensemble
    manifest, pool, blueprint = ensemble.bundle.manifest, ensemble.pool, ensemble.blueprint
    shape = blueprint.architecture
    assert shape and isinstance(pool, EncoderPool)
    [read] = route([ensemble], [x.text for x in all_feedback], [None] * len(all_feedback)).routes
    feedback = [all_feedback[row] for row in read.rows]
    train = _examples(learner, feedback, base_texts)
    texts = [" ".join(words) for words in train.words[: len(feedback)]]

    encoding = Encoding(pool.vocabulary, blueprint, WordLists.load(ensemble.bundle.folder))
    objective = Objective.of(blueprint.labels, blueprint.fine_labels, exclusive=blueprint.exclusive)
    device = training_device(settings.device, settings.threads)
    made_with = manifest.provenance["recipe"]["schedule"]
    pace = TRUNK_PACE if settings.retrain_trunk else 1.0
    rates = pace * made_with["learning_rate"], pace * made_with["head_learning_rate"]
    mean = AveragedModel(build_network(shape))
    unbiased = np.zeros_like(train.targets[: len(feedback)])
    for fold in range(FOLDS):
        skipped = np.array([item.text_hash % FOLDS == fold for item in feedback])
        weights = train.weights * ~np.pad(skipped, (0, len(train.words) - len(feedback)))
        network = load_weights(build_network(shape), ensemble.bundle.folder)
        schedule = Schedule(1, *rates, train_trunk=settings.retrain_trunk, seed=fold)
        fitter = Fitter(network, encoding.windows, objective, schedule, device)
        fitter.fit(replace(train, weights=weights))
        mean.update_parameters(network)
        if skipped.any():
            trained = pool.with_backend(TorchBackend(network, shape, settings.device))
            unbiased[skipped] = poll(trained, list(compress(texts, skipped)))[1]

    network.to("cpu", torch.float32).load_state_dict(mean.module.state_dict())
    write_network(network, shape, encoding, encoding.samples(train), folder)
    rows = zip(feedback, ensemble.buckets(read.encoded).tolist(), unbiased, strict=True)
    posts = {x.entry.feedback.id: TrainedPost(x.labels, *scored) for x, *scored in rows}
    save_trained_posts(posts, manifest, folder)


def _examples(
    learner: Learner, feedback: Sequence[LabelledEntry], base_texts: Sequence[str]
) -> Examples:
    """The feedback, and then the rehearsed posts: the base data and the anchors, in equal shares.

    Wherever no label says otherwise, a member's target is its own score, which keeps all that it
    was taught, in its own reading.
    """
    ensemble, count = learner.ensemble, len(feedback)
    anchors = anchor_texts(ensemble.blueprint)
    rehearsed = [*base_texts, *anchors]
    sizes = len(base_texts), len(anchors)
    texts = list(map(ensemble.pool.normalize, [*(item.text for item in feedback), *rehearsed]))
    encoded, targets = poll(ensemble.pool, texts)
    buckets = ensemble.buckets(encoded)
    _, said = predict_with(ensemble.starting_table, ensemble.selection, buckets, targets)
    truth = label_matrix([item.labels for item in feedback], ensemble.blueprint.labels)

    adaptation = learner.fit(FeedbackSet(item.entry for item in feedback)).adaptation
    scopes = adaptation.scopes([item.post.group for item in feedback])
    is_taught = _of_leading_reading(ensemble, adaptation.tables.weights[scopes, buckets[:count]])
    given = np.pad(
        truth.astype(float),
        [(0, 0), (0, len(ensemble.blueprint.fine_labels))],
        constant_values=np.nan,
    )
    targets[:count] = np.where(is_taught[:, :, None], given[:, None], targets[:count])

    learned = count * (FOLDS - 1) / FOLDS
    repeats = np.clip(FEEDBACK_DRAWS / learned, *REPEATS)
    rehearsals = REHEARSED_PER_FEEDBACK_POST * repeats * learned / 2 / np.repeat(sizes, sizes)
    members, rng = ensemble.members, np.random.default_rng(0)
    return Examples(
        words=[text.split() for text in texts],
        targets=targets,
        weights=np.append(
            balanced_weights(truth, BALANCE) * repeats,
            balanced_weights(said[count:], BALANCE) * rehearsals,
        ),
        parts=member_parts(len(texts), members, max(1, members - 1), rng),
    )


def _of_leading_reading(ensemble: Ensemble, weights: FloatArray) -> BoolArray:
    """By post and member: those that learned the same reading as the member with most weight."""
    readings = np.array(ensemble.blueprint.member_readings or [""] * ensemble.members)
    return readings[weights.mean(2).argmax(1), None] == readings
