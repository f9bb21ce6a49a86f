"""Trains EmoBERTa-X from a pretrained encoder, or on from another bundle."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.models.architecture import Architecture
from emostream.models.bundle import MANIFEST, Blueprint, Bundle
from emostream.models.decision import logit
from emostream.models.encoder_pool import TOKENIZER_FILE
from emostream.models.network import Network, build_network
from emostream.models.weights import load_weights, save_weights
from emostream.text.tokens import Vocabulary
from emostream.trainer.encoders.examples import (
    Encoding,
    member_readings,
    stopping_examples,
    training_examples,
)
from emostream.trainer.encoders.export import export_graphs
from emostream.trainer.encoders.narrowing import narrow_trunk, with_rms_norms
from emostream.trainer.encoders.pretrained import load_encoder, network_from
from emostream.trainer.encoders.pruning import prune_vocabulary
from emostream.trainer.fitting import Fitter, Objective
from emostream.trainer.job import Job, store_word_lists, training_device
from emostream.trainer.recipes import EncoderRecipe
from emostream.trainer.sealing import seal


def train_emoberta(recipe: EncoderRecipe, job: Job) -> Bundle:
    if recipe.cut.members < len(job.readings):
        raise EmostreamError("each reading needs a member of its own; raise cut.members")
    if recipe.languages:
        job = job.in_languages(recipe.languages)
    with job.staging() as folder:
        device = training_device(job.device, job.threads)
        torch.manual_seed(recipe.schedule.seed)
        blueprint = job.blueprint("emoberta", recipe.normalizer, recipe.reach, recipe.languages)
        if len(job.readings) > 1:
            blueprint = replace(blueprint, member_readings=member_readings(job, recipe.cut.members))
        is_continued = (Path(recipe.encoder) / MANIFEST).exists()
        network, shape, tokenizer = (_continued if is_continued else _pretrained)(recipe, job)
        if recipe.reach.window + 2 > shape.positions:
            raise EmostreamError(f"reach.window can be at most {shape.positions - 2}")
        if recipe.streamlined:
            drop_end_token(tokenizer)
        encoding = Encoding(Vocabulary(tokenizer), blueprint, store_word_lists(blueprint, folder))
        train = training_examples(recipe, job, encoding)
        samples = encoding.samples(train)
        if not is_continued:
            if recipe.narrowing:
                shape = narrow_trunk(network, shape, recipe.narrowing, samples, recipe.cut.dropout)
            start_at_priors(network, train.targets)
        if recipe.streamlined:
            network, shape = with_rms_norms(network, shape, recipe.cut.dropout)
        shape = replace(shape, word_bits=recipe.word_bits, weight_bits=recipe.weight_bits)
        # Rounding the word vectors now lets the layers learn to read them as they are stored.
        save_weights(network, folder, shape.word_bits)
        objective = _objective(recipe, job, blueprint)
        fitter = Fitter(
            network, encoding.windows, objective, recipe.schedule, device, job.checkpoints(recipe)
        )
        fitter.fit(train, stopping_examples(recipe, job, encoding))
        write_network(network, shape, encoding, samples, folder)
        provenance = {
            "recipe": asdict(replace(recipe, encoder=_public_name(recipe.encoder))),
            "train_posts": len(job.train),
            "unlabelled_posts": len(job.unlabelled),
            "teachers": [teacher.manifest.version for teacher in job.teachers],
        }
        blueprint = replace(blueprint, architecture=shape)
        seal(folder, blueprint, recipe.selection, job.dev, provenance, job.threads)
    return Bundle.open(job.out)


def write_network(
    network: Network,
    shape: Architecture,
    encoding: Encoding,
    samples: list[list[int]],
    folder: Path,
) -> None:
    """Writes every file of a bundle but its manifest. `samples` fix the int8 scales."""
    encoding.vocabulary.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    encoding.lists.save(folder)
    save_weights(network, folder, shape.word_bits, shape.weight_bits)
    export_graphs(network, samples, folder)


def drop_end_token(tokenizer: Tokenizer) -> None:
    """The start token stays: a pretrained encoder all but ignores whatever stands first."""
    tokenizer.no_padding()
    start = tokenizer.encode("").ids[0]
    name = tokenizer.id_to_token(start)
    tokenizer.post_processor = TemplateProcessing(f"{name} $A", special_tokens=[(name, start)])


def start_at_priors(network: Network, targets: FloatArray) -> None:
    """Saves the first steps, which would only learn how rare each label is."""
    priors = np.nansum(targets, 0) / np.maximum((~np.isnan(targets)).sum(0), 1)
    for member, prior in zip(network.members, priors, strict=True):
        member.get_parameter("output.bias").data.copy_(torch.from_numpy(logit(prior)))


def _pretrained(recipe: EncoderRecipe, job: Job) -> tuple[Network, Architecture, Tokenizer]:
    encoder = load_encoder(recipe.encoder)
    if recipe.vocabulary:
        texts = [post.text for post in (*job.train, *job.unlabelled)]
        encoder = prune_vocabulary(encoder, recipe.vocabulary, recipe.languages or (), texts)
    outputs = len(job.labels.labels + job.labels.fine_labels)
    return *network_from(encoder, recipe.cut, outputs), encoder.tokenizer


def _continued(recipe: EncoderRecipe, job: Job) -> tuple[Network, Architecture, Tokenizer]:
    """A bundle's own network, which keeps its shape whatever the recipe's cut and narrowing."""
    bundle = Bundle.open(Path(recipe.encoder))
    blueprint, shape = bundle.manifest.blueprint, bundle.manifest.blueprint.architecture
    labels = job.labels.labels, job.labels.fine_labels
    if not shape or (blueprint.labels, blueprint.fine_labels, shape.members) != (
        *labels,
        recipe.cut.members,
    ):
        raise EmostreamError(
            f"to train on from {bundle.folder}, it needs the same labels and members as this run"
        )
    network = load_weights(build_network(shape, recipe.cut.dropout), bundle.folder)
    return network, shape, Tokenizer.from_file(str(bundle.folder / TOKENIZER_FILE))


def _objective(recipe: EncoderRecipe, job: Job, blueprint: Blueprint) -> Objective:
    plain = job.objective(recipe.fine_weight, class_weights=recipe.class_weights)
    weights = np.tile(plain.output_weights, (recipe.cut.members, 1))
    for member, reading in enumerate(blueprint.member_readings):
        if reading == "everyday":
            weights[member, : len(blueprint.labels)] *= recipe.everyday_weight
    return replace(plain, output_weights=weights, vector_weight=recipe.vector_weight)


def _public_name(encoder: str) -> str:
    """A bundle may be shared, so it names no local folders."""
    return Path(encoder).name if Path(encoder).exists() else encoder
