"""Trains the fuzzy ELM: Word2Vec, sentiment scores, and frog leaping over its parameters."""

import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from tqdm import tqdm

from emostream.arrays import FloatArray
from emostream.models.baselines.elm import Elm, features
from emostream.models.baselines.lexicon import Lexicon
from emostream.models.baselines.sentiment import SENTIMENT_FEATURES, Analysis, analyse
from emostream.models.bundle import Bundle, Reach
from emostream.models.words import WordTable
from emostream.text.normalizer import Normalizer, NormalizerSettings
from emostream.trainer.baselines.frog_leaping import leap_frogs
from emostream.trainer.job import Job, store_word_lists
from emostream.trainer.recipes import ONE_MEMBER, ElmRecipe
from emostream.trainer.sealing import seal

_WORDS_READ = 4_000_000
"""Word2Vec makes as many passes as it takes to read about this many words."""
_SEARCH_POSTS = 8000
_DEFAULT_FROG = np.array([1.0, 0.5, 0.5, 0.5])


def train_elm(recipe: ElmRecipe, job: Job) -> Bundle:
    with job.staging() as folder:
        blueprint = job.blueprint("elm", NormalizerSettings(), Reach())
        normalizer = Normalizer(blueprint.normalizer, store_word_lists(blueprint, folder))
        analyses = [
            analyse(normalizer(post.text).split()[: blueprint.reach.limit])
            for post in tqdm(job.train, desc="tagging", mininterval=2)
        ]
        inputs = features(analyses, *_word2vec(analyses, recipe, folder))
        targets = np.nan_to_num(job.targets(job.train))
        provenance = {"recipe": asdict(recipe), "train_posts": len(job.train)}
        frog = _DEFAULT_FROG
        if recipe.frog_leaping:
            rng = np.random.default_rng(recipe.seed)
            posts = rng.permutation(len(inputs))[:_SEARCH_POSTS]
            held_out, learning = np.split(posts, [max(1, len(posts) // 4)])
            truth = targets[held_out, : len(job.labels.labels)]

            def error_rate(frog: FloatArray) -> float:
                """Equation 13, on posts that the ELM has not learned from."""
                elm = _machine(frog, inputs[learning], targets[learning], recipe)
                top = elm.scores(inputs[held_out])[:, : truth.shape[1]].argmax(1)
                return float(1 - truth[np.arange(len(top)), top].mean())

            found = leap_frogs(error_rate, frog, recipe.leaping, rng)
            frog, provenance["frog_leaping_stopped_by"] = found.position, found.stopped_by
        _machine(frog, inputs, targets, recipe).save(folder)
        seal(folder, blueprint, ONE_MEMBER, job.dev, provenance, job.threads)
    return Bundle.open(job.out)


def _word2vec(
    analyses: list[Analysis], recipe: ElmRecipe, folder: Path
) -> tuple[Lexicon, WordTable]:
    posts = [analysis.lemmas for analysis in analyses]
    model = Word2Vec(
        posts,
        vector_size=recipe.width,
        sg=1,
        min_count=2 if len(posts) > 1000 else 1,
        epochs=int(np.clip(_WORDS_READ / (sum(map(len, posts)) + 1), 5, 50)),
        workers=1,  # With more, the result is not repeatable.
        seed=recipe.seed,
        hashfxn=lambda word: zlib.crc32(word.encode()),
    )
    vectors = np.concatenate([np.zeros((1, recipe.width), np.float32), model.wv.vectors])
    lexicon, table = Lexicon(list(model.wv.index_to_key)), WordTable.quantize(vectors)
    lexicon.save(folder)
    table.save(folder)
    return lexicon, table


def _machine(frog: FloatArray, inputs: FloatArray, targets: FloatArray, recipe: ElmRecipe) -> Elm:
    """A frog sets the hidden size, the ridge, and the scales of sentiment weights and biases."""
    size, ridge, sentiment_scale, bias_scale = frog
    rng = np.random.default_rng(recipe.seed)
    hidden = max(2, round(recipe.hidden * (0.1 + 0.9 * size)))
    weights = rng.normal(size=(recipe.hidden, inputs.shape[1]))[:hidden].T / inputs.shape[1] ** 0.5
    weights[-SENTIMENT_FEATURES:] *= 10 ** (2 * sentiment_scale - 1)
    weights /= inputs.std(0)[:, None] + 1e-3  # Standardizes the features, as the next line does.
    biases = 10 ** (2 * bias_scale - 1) * rng.normal(size=hidden) - inputs.mean(0) @ weights
    weights, biases = (np.ascontiguousarray(part, np.float32) for part in (weights, biases))
    return Elm.solve(weights, biases, inputs, targets, 10 ** (6 * ridge - 6))
