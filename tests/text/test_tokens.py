"""The word-by-word shortcuts against each kind of real tokenizer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from emostream.models.bundle import SHIPPED
from emostream.text.tokens import Vocabulary
from tests.support.models import tiny_tokenizer

WORDS = [
    *"Not happy. the The river Zyx! É, unbelievably".split(),
    *"miedo im Haus, страшно! خايفة डर। 무서워".split(),
    "地震が続いていて本当に怖い。助けて!" * 3,
    "太恶心了,这种人真让人想吐",
    "x" * 90,
    "y" * 120,
    *"it's [SEP] a_b-C$5 ~(x)".split(),
    "?" * 40,
]
TOKENIZERS = {
    **{
        f"shipped {path.parent.name}": lambda path=path: Tokenizer.from_file(str(path))
        for path in SHIPPED.rglob("tokenizer.json")
    },
    **{
        family: lambda family=family: tiny_tokenizer(family, WORDS).backend_tokenizer
        for family in ("bert", "roberta", "xlm-roberta")
    },
}


@pytest.fixture(scope="module", params=TOKENIZERS)
def vocabulary(request):
    return Vocabulary(TOKENIZERS[request.param]())


def unframed(vocabulary, window):
    return window[1:-1] if len(vocabulary.tokenizer.encode("").ids) == 2 else window[1:]


@given(words=st.lists(st.sampled_from(WORDS), min_size=1))
def test_windows_hold_the_real_tokenizers_tokens_once_in_order(vocabulary, words):
    windows, truncated = vocabulary.windows(words, 16, 100)
    whole = vocabulary.tokenizer.encode(" " + " ".join(words), add_special_tokens=False).ids
    windows = [unframed(vocabulary, window) for window in windows]
    assert [id for window in windows for id in window] == whole[:100]
    assert all(0 < len(window) <= 16 for window in windows)
    assert truncated == (len(whole) > 100)


def test_a_rank_is_that_of_the_whole_word(vocabulary):
    ranks = {word: vocabulary.rank(word) for word in ("the", "river", "so", "ha", "s")}
    known = {word: [rank] for word, rank in ranks.items() if rank is not None}
    assert known and known == {
        word: unframed(vocabulary, vocabulary.windows([word], 9, 9)[0][0]) for word in known
    }


def test_text_with_no_spaces_is_cut_after_a_sentence():
    vocabulary = Vocabulary(tiny_tokenizer("xlm-roberta", list("地震怖い。")).backend_tokenizer)
    windows, _ = vocabulary.windows(["地震怖い。" * 10], 12, 100)
    assert {vocabulary.tokenizer.id_to_token(window[-2]) for window in windows} == {"。"}
