import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emostream.text.language import LANGUAGES, identify

TAGS = [None, "en", "de", "pt-BR", "ja", "nl", "und", "NA", ""]


@pytest.mark.parametrize("tag", TAGS)
@pytest.mark.parametrize(
    "text",
    [
        "no way",
        "im excited!",
        "thanks so much!",
        "We lost everything. I can't stop crying.",
        "Boston marathon explosion video",
        "ɪ ᴀᴍ ꜱᴏ ꜱᴄᴀʀᴇᴅ",
        "sooooo scaaaared ¯\\_(ツ)_/¯ @kto_eto https://a.example/der/die/das",
    ],
)
def test_plain_english_is_english_whatever_its_tag(text, tag):
    assert identify(text, tag) == ("en", {"en"})


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("es", "tengo mucho miedo, el río ya entró a la casa"),
        ("pt", "que alegria, encontraram o meu irmão vivo"),
        ("fr", "j'en ai marre de ces incapables à la mairie"),
        ("de", "Wir sind im Haus und ich habe solche Angst"),
        ("it", "ho tanta paura, l'acqua continua a salire"),
        ("id", "tolong, air sudah masuk rumah dan kami takut"),
        ("tl", "natatakot na kami dito sa bahay, ang taas ng baha"),
        ("tr", "çok korkuyorum, deprem durmuyor"),
        ("ru", "очень грустно, мы потеряли всё"),
        ("uk", "дуже страшно, ми сидимо в підвалі"),
        ("ar", "أنا خايفة جدا على أهلي"),
        ("hi", "मुझे बहुत डर लग रहा है"),
        ("zh", "国道塌方路段预计明晚抢通"),
        ("ja", "地震が続いていて本当に怖い"),
        ("ko", "너무 무서워요"),
    ],
)
def test_each_language_is_named_even_under_an_english_tag(code, text):
    found = identify(text, "en")
    assert found.code == code
    assert found.is_among(LANGUAGES) and not found.may_be_among(["en"])


@pytest.mark.parametrize(
    "text",
    ["tengo mucho miedo, thank you", "so sad #地震", "grabe ang baha dito, so scared", "socorro"],
)
def test_a_mixed_or_doubtful_post_is_not_surely_english(text):
    found = identify(text)
    assert found.may_be_among(LANGUAGES) and not found.is_among(["en"])


@pytest.mark.parametrize(
    "text",
    [
        "ᏙᎯᏧ ᏂᎯ ᎣᏍᏓ ᎢᎦ ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ",
        "น้ำท่วมบ้านแล้ว กลัวมาก",
        "φοβάμαι πολύ, το νερό ανεβαίνει",
        "Bardzo się boję, woda wciąż się podnosi i nikt nie przyjeżdża",
    ],
)
def test_another_language_is_surely_none_of_them(text):
    assert not identify(text, "en").may_be_among(LANGUAGES)


@given(st.text() | st.text("abdeilnos \ud83d\n"), st.sampled_from(TAGS))
def test_a_tag_alone_never_blocks_a_post(text, tag):
    assert identify(text, tag).may_be_among(LANGUAGES) == identify(text).may_be_among(LANGUAGES)


@pytest.mark.parametrize("text", ["qué alegría", "çok üzgünüm", "ça m'énerve", "너무 무서워요"])
def test_accents_that_are_saved_apart_from_their_letters_change_nothing(text):
    assert identify(unicodedata.normalize("NFD", text)) == identify(text)
