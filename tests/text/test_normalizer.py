import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from emostream.models.bundle import SHIPPED
from emostream.text.language import is_english
from emostream.text.normalizer import Normalizer, NormalizerSettings
from emostream.text.tables import replacements
from emostream.text.tokens import Vocabulary

VOCABULARY = Vocabulary(Tokenizer.from_file(str(SHIPPED / "tokenizer.json")))
normalize = Normalizer(NormalizerSettings(), VOCABULARY.rank)
PIECES = [*"u 2 ur lol :) #SoSad @a http://a.b 😭 sooo w/ &amp; . ! ' \u200b".split(" "), " ", "\n"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=30).map("".join)


@pytest.mark.parametrize(
    ("typed", "normal"),
    [
        # The paper's section 2.1.1 and table 3.
        ("brb, gotta go 2nite, lol", "be right back, got to go tonight, laugh out loud"),
        ("Nice job building yourself btw", "Nice job building yourself by the way"),
        ("Lol it's a bit of both I think.", "laugh out loud it is a bit of both I think."),
        ("omg, poor little bean", "oh my god, poor little bean"),
        ("IDK, gr8 tho", "I do not know, great though"),
        ("i want 2 go", "i want to go"),
        ("its 2 late, me 2", "its too late, me too"),
        ("r u ok?", "are you ok?"),
        ("ur so kind, ur dog too", "you are so kind, your dog too"),
        ("dm me", "message me"),
        ("send a DM", "send a direct message"),
        ("busy atm", "busy at the moment"),
        ("sooooo scaaaared, goooood", "so scared, good"),
        ("I can’t, it's definately wierd!!!!!!", "I cannot, it is definitely weird!!!"),
        ("#SoScared #prayforboston", "So Scared pray for boston"),
        ("home 💓💓💓 👍🏽 :( lost it:(", "home love great sad lost it sad"),
        ("the 🌊", "the water wave"),
        ("@someone see https://a.example/x?y=1 now", "@ see now"),
        ("𝐈 𝐚𝐦 terri\u200bfied", "I am terrified"),
        ("rain &amp; wind", "rain & wind"),
    ],
)
def test_rewrites(typed, normal):
    assert normalize(typed) == normal


@pytest.mark.parametrize(
    "text",
    [
        "The U.S. has a Plan B",
        "2 dead and 4 hurt",
        "at least 2 die in the fire",
        "a U turn near U of T",
        "Category 4 storm, vitamin C",
        "the ATM is 5 dm wide",
        "floods in BC",
        "she is an RN",
        "write to help@example.org",
        "Henry VIII left $1,000,000",
    ],
)
def test_leaves_alone(text):
    assert normalize(text) == text


@pytest.mark.parametrize(
    ("part", "text"), [("slang", "lol u"), ("variants", "sooo, can't!!!!"), ("symbols", "😭 #a :(")]
)
def test_each_part_can_be_switched_off(part, text):
    assert Normalizer(NormalizerSettings(**{part: False}), VOCABULARY.rank)(text) == text
    assert normalize(text) != text


def test_the_dictionary_has_several_hundred_entries():
    assert len(replacements("slang")) > 300


@given(TEXTS)
def test_output_is_single_spaced_encodable_and_independent_of_history(text):
    normal = normalize(text)
    assert normal == " ".join(normal.split())
    assert normal.encode().decode() == normal
    assert normal == Normalizer(NormalizerSettings(), VOCABULARY.rank)(text)


@pytest.mark.timeout(60)  # Quadratic time would take hours at this length.
@pytest.mark.parametrize(
    "unit",
    ["a", "a.", "?!", "#a", "@", "@a", "😱🔥", "ha", "a'", "aaab", "u ", "&#1", "a*", "(", "/u"],
)
def test_a_huge_text_comes_back(unit):
    text = unit * (300_000 // len(unit)) + "é"
    assert len(normalize(text)) < 20 * len(text)


@given(
    st.lists(
        st.sampled_from(["Not", "happy.", "Zyx!", "É,", "unbelievably", "x" * 90, "?" * 40]),
        min_size=1,
    )
)
def test_windows_hold_every_token_once_in_order(words):
    windows, truncated = VOCABULARY.windows(words, 16, 100)
    whole = VOCABULARY.tokenizer.encode(" ".join(words), add_special_tokens=False).ids
    assert [id for window in windows for id in window[1:-1]] == whole[:100]
    assert all(0 < len(window) - 2 <= 16 for window in windows)
    assert truncated == (len(whole) > 100)


@pytest.mark.parametrize(
    ("text", "declared", "english"),
    [
        ("no way", None, True),
        ("Boston marathon explosion video", None, True),
        ("Ich habe große Angst", None, False),
        ("Ich habe große Angst", "en", False),
        ("Вода поднимается", None, False),
        ("hola", "es", False),
        ("I think that the water is rising", "de", True),
        ("so scared", "und", True),
        ("so scared", "en-GB", True),
    ],
)
def test_language(text, declared, english):
    assert is_english(text, declared) == english
