"""Pretrained word vectors, through gensim: GloVe, word2vec or fastText files, or a name."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from gensim import utils
from gensim.models import KeyedVectors
from gensim.models.fasttext import FastTextKeyedVectors, ft_ngram_hashes, load_facebook_vectors

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.models.baselines.lexicon import Lexicon

COMMON_WORDS = 50_000
"""Kept beside the training data's own words, for posts to come."""
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


def load_vectors(source: str) -> Any:
    try:
        if not Path(source).is_file():
            from gensim import downloader

            return downloader.load(source)
        with utils.open(source, "rb") as file:
            first_line = file.readline(100_000)
        if first_line.startswith(_FASTTEXT_MAGIC):
            return load_facebook_vectors(source)
        has_header = len(first_line.split()) == 2  # GloVe's files have none.
        is_binary = ".bin" in Path(source).suffixes
        return KeyedVectors.load_word2vec_format(source, binary=is_binary, no_header=not has_header)
    except (OSError, ValueError, EOFError) as error:
        raise EmostreamError(
            f"cannot load the word vectors {source} ({type(error).__name__}); "
            "--vectors takes a GloVe, word2vec or fastText file, or a gensim name to download"
        ) from error


def cut_to_words(vectors: Any, needed: Iterable[str], subwords: bool) -> tuple[Lexicon, FloatArray]:
    """A lexicon of the `needed` and the common words, and its table.

    With `subwords`, it also keeps the n-grams of those words, to compose any other word from.
    """
    composes = subwords and isinstance(vectors, FastTextKeyedVectors) and vectors.bucket > 0
    common = [word for word in vectors.index_to_key[:COMMON_WORDS] if word.islower()]
    words = [w for w in dict.fromkeys([*common, *needed]) if composes or w in vectors.key_to_index]
    if not words:
        raise EmostreamError("the word vectors hold none of the training data's words")
    rows = [np.zeros((1, vectors.vector_size), np.float32), vectors[words]]
    if not composes:
        return Lexicon(words), np.concatenate(rows)
    hashing = (vectors.min_n, vectors.max_n, vectors.bucket)
    buckets = sorted({bucket for word in words for bucket in ft_ngram_hashes(word, *hashing)})
    return Lexicon(words, buckets, hashing), np.concatenate(
        [*rows, vectors.vectors_ngrams[buckets]]
    )
