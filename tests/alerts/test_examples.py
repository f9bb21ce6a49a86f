import pytest

from emostream.alerts import illustrate, telling_posts, top_terms
from tests.alerts.feeds import HOUR, notices, traffic

PLACES = "mill bridge market station church orchard canal foundry".split()
THINGS = "cars dogs bins vans trees roofs boats tents".split()


@pytest.mark.parametrize(
    ("term", "texts"),
    [
        ("flood", ["The flood is here", "this FLOOD and the rain", "the flood! @bob http://a.b"]),
        ("terremoto", ["un terremoto, que miedo", "que terremoto tan fuerte", "otro terremoto"]),
        ("пожежа", ["Це пожежа, дуже страшно", "дуже велика пожежа", "пожежа біля нас"]),
        ("زلزال", ["هذا زلزال قوي", "زلزال في المدينة", "هذا زلزال آخر"]),
        ("भूकंप", ["भूकंप आया है", "बहुत तेज़ भूकंप है", "दिल्ली में भूकंप है"]),
        ("지진", ["지진 너무 무서워", "방금 지진 났어", "너무 큰 지진"]),
        ("地震", ["刚才地震了我很怕", "我们这里的地震太强", "又是地震了"]),
        ("津波警報", ["津波警報が出ています", "また津波警報です", "海で津波警報が鳴っています"]),
    ],
)
def test_the_top_term_is_found_with_or_without_spaces(term, texts):
    assert top_terms(texts, []) == [(term, 3)]


def test_terms_leave_out_what_is_usual_or_only_reposted():
    texts = [f"riverside smoke at the {place}" for place in PLACES]
    texts += ["RT @user: somebody saw a giant lizard"] * 50
    usual = [f"riverside lunch at the {place}" for place in PLACES]
    assert top_terms(texts, usual) == [("smoke", 8)]


def test_telling_posts_are_on_the_subject_sure_and_distinct():
    scored = {
        "my exam is tomorrow": 0.99,
        "smoke is pouring from the old mill": 0.9,
        "Smoke is pouring from the old mill!! #help": 0.9,
        "cannot breathe for the smoke": 0.8,
        "hm": 0.4,
    }
    posts = [{"text": text, "scores": {"fear": score}} for text, score in scored.items()]
    assert telling_posts(posts, ["smoke"], "fear", most=3) == [posts[1], posts[3], posts[0]]


def test_an_alert_is_illustrated_by_the_posts_that_are_still_kept():
    texts = [f"smoke at the {place} and on the {thing}" for place in PLACES for thing in THINGS]
    incident = traffic(HOUR, HOUR + 200, 500, {"fear": 1}, text=texts)
    calm = traffic(0, HOUR + 200, 1000)
    kept = {post["id"]: post for post in calm + incident}

    def illustrated():
        return illustrate(notice, lambda ids: [kept[id] for id in ids if id in kept])

    notice = notices(calm, incident)[-1]
    alert = illustrated()
    assert alert.terms[0] == "smoke" and "post" not in alert.terms
    assert len({example.text for example in alert.examples} & set(texts)) == 5
    del kept[alert.examples[0].id]
    assert alert.examples[0] not in illustrated().examples
