"""Trains the BiLSTM on frozen vectors, or the BiGRU with its own embeddings."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import orjson
import torch

from emostream.models.baselines.lexicon import Lexicon
from emostream.models.baselines.recurrent import SHAPE_FILE, RecurrentShape, build_recurrent
from emostream.models.bundle import Bundle, Reach
from emostream.models.weights import save_weights
from emostream.text.normalizer import Normalizer
from emostream.trainer.baselines.vectors import cut_to_words, load_vectors
from emostream.trainer.fitting import Examples, Fitter
from emostream.trainer.job import Job, store_word_lists, training_device
from emostream.trainer.recipes import LETTERS_ONLY, ONE_MEMBER, RecurrentRecipe
from emostream.trainer.sealing import seal


def train_recurrent(recipe: RecurrentRecipe, job: Job) -> Bundle:
    with job.staging() as folder:
        device = training_device(job.device, job.threads)
        torch.manual_seed(recipe.schedule.seed)
        blueprint = job.blueprint("recurrent", LETTERS_ONLY, Reach(recipe.tokens, recipe.tokens))
        normalizer = Normalizer(blueprint.normalizer, store_word_lists(blueprint, folder))
        train, dev = (
            Examples.plain(
                [normalizer(post.text).split()[: recipe.tokens] for post in posts],
                job.targets(posts),
            )
            for posts in (job.train, job.dev)
        )
        counts = Counter(word for words in train.words for word in words)
        if recipe.vectors:
            lexicon, table = cut_to_words(load_vectors(recipe.vectors), counts, recipe.subwords)
        else:
            # Words seen once stay unknown, which teaches the network what to do with those.
            lexicon = Lexicon([word for word, count in counts.items() if count > 1])
            rng = np.random.default_rng(recipe.schedule.seed)
            table = rng.uniform(-0.05, 0.05, (len(lexicon.words) + 1, recipe.width))
        outputs = train.targets.shape[1]
        shape = RecurrentShape(
            recipe.cell, len(table), table.shape[1], recipe.hidden, recipe.dropout, outputs
        )
        network = build_recurrent(shape)
        network.words.weight.data.copy_(torch.from_numpy(table))
        objective = job.objective(0.5, class_weights=recipe.class_weights)
        schedule = replace(recipe.schedule, train_words=not recipe.vectors)
        checkpoints = job.checkpoints(recipe)
        fitter = Fitter(
            network, lambda words: [lexicon.ids(words)], objective, schedule, device, checkpoints
        )
        fitter.fit(train, dev)
        save_weights(network, folder)
        lexicon.save(folder)
        (folder / SHAPE_FILE).write_bytes(orjson.dumps(shape))
        named = replace(recipe, vectors=recipe.vectors and Path(recipe.vectors).name)
        provenance = {"recipe": asdict(named), "train_posts": len(job.train)}
        seal(folder, blueprint, ONE_MEMBER, job.dev, provenance, job.threads)
    return Bundle.open(job.out)
