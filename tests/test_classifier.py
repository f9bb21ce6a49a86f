import random

import pytest

from emostream import Classifier, EmostreamError
from emostream.models.bundle import SHIPPED
from tests.support.posts import jargon, posts

PROBE = ["The gauge is at level 7 for the river"]


def teach(classifier, lessons):
    classifier.learn(*([lesson[field] for lesson in lessons] for field in ("text", "labels", "id")))


def test_a_post_gets_the_same_alone_in_any_batch_and_on_any_number_of_threads(
    classifier, monkeypatch
):
    rng = random.Random(0)
    texts = [" ".join([post["text"]] * rng.choice([1, 1, 1, 2, 9])) for post in posts(400)]
    texts += rng.choices(texts, k=100)  # Copies, which a batch scores once.
    together = classifier.classify(texts)
    assert [classifier.classify([text])[0] for text in texts] == together
    monkeypatch.setattr("emostream.classifier.CHUNK", 70)
    assert Classifier.load(SHIPPED, device="cpu", threads=3).classify(texts[::-1]) == together[::-1]


def test_distress_at_the_end_of_a_long_post_counts(classifier):
    filler = "The council met on Tuesday and went through the agenda. "
    within, beyond = classifier.classify([filler * n + "I am terrified." for n in (44, 60)])
    assert "fear" in within.labels and not within.truncated
    assert beyond.truncated


def test_feedback_repairs_a_new_domain_and_leaves_plain_posts_alone(classifier):
    [before] = classifier.classify(PROBE)
    teach(classifier, jargon(100))
    after, plain = classifier.classify([*PROBE, "Thank you so much, I love it"])
    assert "fear" not in before.labels and "fear" in after.labels
    assert after.uncalibrated == before.labels
    assert "joy" in plain.labels


def test_repeats_replacements_and_withdrawals_count_as_the_last_word(classifier):
    lessons = jargon(60)
    teach(classifier, lessons)
    wanted = classifier.classify(PROBE)
    teach(classifier, [lesson | {"labels": ["joy"]} for lesson in lessons + jargon(30, prefix="x")])
    assert classifier.classify(PROBE) != wanted
    teach(classifier, lessons * 2)
    classifier.forget([lesson["id"] for lesson in jargon(30, prefix="x")])
    assert classifier.classify(PROBE) == wanted


def test_mistakes_are_explained_and_change_nothing(classifier):
    before = classifier.classify(PROBE)
    with pytest.raises(EmostreamError, match="'hangry'; the valid ones are anger, disgust"):
        classifier.learn(["a", "b"], [["fear"], ["hangry"]])
    with pytest.raises(EmostreamError, match="per text"):
        classifier.learn(["a", "b"], [["fear"]])
    with pytest.raises(TypeError, match="takes a list"):
        classifier.classify("one text")
    assert classifier.classify(PROBE) == before
    assert classifier.classify([]) == []
