"""Trains EmoBERTa-X from a pretrained encoder."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.models.bundle import Blueprint, Bundle
from emostream.models.decision import logit
from emostream.models.encoder_pool import TOKENIZER_FILE
from emostream.models.network import Network
from emostream.models.weights import save_weights
from emostream.text.normalizer import Normalizer
from emostream.text.tokens import Vocabulary
from emostream.trainer.distillation import remixes, teachers_opinions
from emostream.trainer.encoders import load_encoder, network_from
from emostream.trainer.export import export_graphs
from emostream.trainer.fitting import Fitter, Lessons
from emostream.trainer.job import Job, training_device
from emostream.trainer.narrowing import narrow_trunk
from emostream.trainer.recipes import EncoderRecipe
from emostream.trainer.sampling import balanced_weights, member_parts
from emostream.trainer.sealing import seal

_SAMPLE_POSTS = 500


class Encoding:
    """Texts to words, and words to the ids of one window, exactly as serving reads them."""

    def __init__(self, vocabulary: Vocabulary, blueprint: Blueprint) -> None:
        self.vocabulary = vocabulary
        self._normalizer = Normalizer(blueprint.normalizer, vocabulary.rank)
        self._window = blueprint.reach.window

    def words(self, text: str) -> list[str]:
        return self._normalizer(text).split()

    def ids(self, words: list[str]) -> list[int]:
        return self.vocabulary.windows(words, self._window, self._window)[0][0]

    def samples(self, lessons: Lessons) -> list[list[int]]:
        picked = np.random.default_rng(0).permutation(len(lessons.words))[:_SAMPLE_POSTS]
        return [self.ids(lessons.words[at]) for at in picked]


def train_emoberta(recipe: EncoderRecipe, job: Job) -> Bundle:
    with job.staging() as folder:
        device = training_device(job.device, job.threads)
        torch.manual_seed(recipe.schedule.seed)
        labels = job.labels
        encoder = load_encoder(recipe.encoder)
        network, shape = network_from(encoder, recipe.cut, len(labels.labels + labels.fine_labels))
        if recipe.reach.window + 2 > shape.positions:
            raise EmostreamError(f"reach.window can be at most {shape.positions - 2}")
        blueprint = job.blueprint("emoberta", recipe.normalizer, recipe.reach)
        encoding = Encoding(Vocabulary(encoder.tokenizer), blueprint)
        del encoder
        train = _lessons(recipe, job, encoding)
        samples = encoding.samples(train)
        if recipe.narrowing:
            if shape.member_layers:
                raise EmostreamError("narrowing needs all layers shared; add --set narrowing=null")
            shape = narrow_trunk(network, shape, recipe.narrowing, samples, recipe.cut.dropout)
        start_at_priors(network, train.targets)
        objective = job.objective(recipe.fine_weight, class_weights=recipe.class_weights)
        stopping = job.dev[: recipe.stopping_posts]
        dev = Lessons.plain([encoding.words(post.text) for post in stopping], job.targets(stopping))
        checkpoints = job.checkpoints(recipe)
        Fitter(network, encoding.ids, objective, recipe.schedule, device, checkpoints).fit(
            train, dev
        )
        write_network(network, encoding.vocabulary, samples, folder)
        provenance = {
            "recipe": asdict(replace(recipe, encoder=_public_name(recipe.encoder))),
            "train_posts": len(job.train),
            "unlabelled_posts": len(job.unlabelled),
            "teachers": [teacher.version for teacher in job.teachers],
        }
        blueprint = replace(blueprint, architecture=shape)
        seal(folder, blueprint, recipe.selection, job.dev, provenance, job.threads)
    return Bundle.open(job.out)


def write_network(
    network: Network, vocabulary: Vocabulary, samples: list[list[int]], folder: Path
) -> None:
    vocabulary.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    save_weights(network, folder)
    export_graphs(network, samples, folder)


def start_at_priors(network: Network, targets: FloatArray) -> None:
    """Saves the first steps, which would only learn how rare each label is."""
    for member in network.members:
        member.get_parameter("output.bias").data.copy_(torch.from_numpy(logit(targets.mean(0))))


def _lessons(recipe: EncoderRecipe, job: Job, encoding: Encoding) -> Lessons:
    texts = [post.text for post in job.train]
    targets = job.targets(job.train)
    weights = balanced_weights(targets[:, : len(job.labels.labels)] > 0, recipe.balance)
    if job.teachers:
        targets = targets + recipe.teacher_share * (teachers_opinions(job, texts) - targets)
        remixed = remixes(texts, weights, round(recipe.remixes * len(texts)))
        for more, weight in ((job.unlabelled, recipe.unlabelled_weight), (remixed, 1.0)):
            if more:
                texts += more
                targets = np.concatenate([targets, teachers_opinions(job, more)])
                weights = np.append(weights, np.full(len(more), weight))
    rng = np.random.default_rng(recipe.schedule.seed)
    parts = member_parts(len(texts), recipe.cut.members, recipe.folds_each, rng)
    return Lessons([encoding.words(text) for text in texts], targets, weights, parts)


def _public_name(encoder: str) -> str:
    """A bundle may be shared, so it names no local folders."""
    return Path(encoder).name if Path(encoder).exists() else encoder
