import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from emostream.models.bundle import SHIPPED
from emostream.text.normalizer import Normalizer, NormalizerSettings
from emostream.text.tokens import Vocabulary
from emostream.text.word_lists import WordLists

VOCABULARY = Vocabulary(Tokenizer.from_file(str(SHIPPED / "tokenizer.json")))
LISTS = WordLists.current()
normalize = Normalizer(NormalizerSettings(), LISTS, VOCABULARY.rank)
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
        ("ɪ ᴀᴍ ꜱᴏ 🅢🅒🅐🅡🅔🅓 🅷🅴🅻🅿", "i am so scared help"),
        ("s̶c̶a̶r̶e̶d̶ and аfrаіd", "scared and afraid"),
        ("i👏am👏so 👏 scared", "i am so scared"),
        ("well done 👏👏 all", "well done great all"),
        ("i\u200bam\u200bso\u200bscared", "i am so scared"),
        ("so s c a r e d, H.E.L.P", "so scared, HELP"),
        (
            "sh1t, f@ck this a$$hole, I h4te f#cking sh** days",
            "shit, fuck this asshole, I hate fucking shit days",
        ),
        ("[report](https://example.org/a),terrified", "[report]( ),terrified"),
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
        "H1N1 on the A4 at 5pm, R2D2",
        "grades a b c d in the U.S.A.",
        "Henry VIII left $1,000,000",
    ],
)
def test_leaves_alone(text):
    assert normalize(text) == text


@pytest.mark.parametrize(
    ("part", "text"), [("slang", "lol u"), ("variants", "sooo, can't!!!!"), ("symbols", "😭 #a :(")]
)
def test_each_part_can_be_switched_off(part, text):
    assert Normalizer(NormalizerSettings(**{part: False}), LISTS, VOCABULARY.rank)(text) == text
    assert normalize(text) != text


def test_the_dictionary_has_several_hundred_entries():
    assert len(LISTS.slang) > 300


@given(TEXTS)
def test_output_is_single_spaced_encodable_and_independent_of_history(text):
    normal = normalize(text)
    assert normal == " ".join(normal.split())
    assert normal.encode().decode() == normal
    assert normal == Normalizer(NormalizerSettings(), LISTS, VOCABULARY.rank)(text)


@pytest.mark.timeout(60)  # Quadratic time would take hours at this length.
@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "a.",
        "?!",
        "#a",
        "@",
        "@a",
        "😱🔥",
        "ha",
        "a'",
        "aaab",
        "u ",
        "&#1",
        "a*",
        "(",
        "/u",
        "\u0301\u0316",
        "\u0e38\u0e48",
        "a\u200b",
        "a1",
        "a ",
        "👏a",
        "аa",
        "地震。",
    ],
)
def test_a_huge_text_comes_back(unit):
    text = unit * (300_000 // len(unit)) + "é"
    assert len(normalize(text)) < 20 * len(text)
    assert len(VOCABULARY.windows(normalize(text).split(), 62, 512)[0]) < 30


def test_english_slang_is_left_out_of_a_model_for_other_languages():
    plain = Normalizer(NormalizerSettings(), WordLists.current(english=False))
    text = "Wir sind im Haus, ce dont u r parle"
    assert plain(text) == text
    assert plain("#FuerzaMéxico нееееет 😱") == "Fuerza México неет so scared"
    assert plain("@taro地震です https://a.example/x怖い") == "@ 地震です 怖い"
    assert plain("мне стpашно, #मदद_चाहिए") == "мне страшно, मदद चाहिए"


def test_a_bundle_is_read_with_its_own_word_lists(tmp_path):
    assert WordLists.load(tmp_path).feelings["😭"] == "so sad"  # As format 1 was trained.
    WordLists({"😭": "weeping"}, []).save(tmp_path)
    assert Normalizer(NormalizerSettings(), WordLists.load(tmp_path))("lol 😭") == "lol weeping"
