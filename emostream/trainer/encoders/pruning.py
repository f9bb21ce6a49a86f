"""A multilingual encoder's vocabulary, cut to the languages that a model will read."""

import copy
from collections.abc import Sequence

import numpy as np
import orjson
from tokenizers import Tokenizer

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.trainer.encoders.pretrained import Pretrained

_WORDS_PER_LANGUAGE = 50_000
_WORDFREQ_CODES = {"tl": "fil"}
_UNSPACED = frozenset({"zh", "ja", "ko"})
"""wordfreq lists parts of words for these, which may follow one another with no space."""
_WORD_VECTORS = "embeddings.word_embeddings.weight"


def prune_vocabulary(
    encoder: Pretrained, size: int, languages: Sequence[str], texts: Sequence[str]
) -> Pretrained:
    """Keeps the `size` pieces that `languages` and `texts` use most, in their old order."""
    stored = orjson.loads(encoder.tokenizer.to_str())
    if stored["model"]["type"] != "Unigram":
        raise EmostreamError("only a SentencePiece vocabulary can be pruned; set vocabulary=null")
    pieces = stored["model"]["vocab"]
    encoder.tokenizer.no_padding()
    use = _use(encoder.tokenizer, dict.fromkeys(texts, 1.0), len(pieces))
    for language in languages:
        use += _use(encoder.tokenizer, _word_frequencies(language), len(pieces))
    # A single character that is in use at all stays, since nothing smaller can stand in for it.
    letters = set("".join(pieces[id][0] for id in np.flatnonzero(use)))
    use[[id for id, (piece, _) in enumerate(pieces) if piece in letters]] += 1
    opening = max(*encoder.tokenizer.encode("").ids, stored["model"]["unk_id"]) + 1
    use[:opening] = np.inf  # The special tokens keep their ids.
    kept = np.sort(np.argsort(-use, kind="stable")[:size])
    stored["model"]["vocab"] = [[pieces[id][0], round(pieces[id][1], 3)] for id in kept]
    stored["added_tokens"] = [token for token in stored["added_tokens"] if token["id"] < opening]
    config = copy.copy(encoder.config)
    config.vocab_size = len(kept)
    weights = encoder.weights | {_WORD_VECTORS: encoder.weights[_WORD_VECTORS][kept]}
    return Pretrained(config, weights, Tokenizer.from_str(orjson.dumps(stored).decode()))


def _word_frequencies(language: str) -> dict[str, float]:
    from wordfreq import get_frequency_dict, top_n_list

    code = _WORDFREQ_CODES.get(language, language)
    frequencies = get_frequency_dict(code)
    weights = {}
    for word in top_n_list(code, _WORDS_PER_LANGUAGE):
        other_form = f"·{word}" if language in _UNSPACED else word.title()
        weights[other_form] = frequencies[word] * (1 if language in _UNSPACED else 0.1)
        weights[word] = frequencies[word]
    return weights


def _use(tokenizer: Tokenizer, texts: dict[str, float], pieces: int) -> FloatArray:
    """Each piece's share of the tokens in `texts`, which are weighted."""
    encoded = [found.ids for found in tokenizer.encode_batch_fast(list(texts), False, False)]
    weights = np.repeat(list(texts.values()), list(map(len, encoded)))
    counts = np.bincount([id for ids in encoded for id in ids], weights, pieces)
    return counts / counts.sum()
