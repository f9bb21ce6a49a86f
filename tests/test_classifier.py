import random

import numpy as np
import pytest

from emostream import Classifier, Post
from emostream.models.bundle import SHIPPED
from emostream.models.table import predict_with
from tests.support.posts import ordinary, posts, reports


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


def test_with_no_feedback_the_starting_table_decides(classifier):
    given = [Post(text, lang="en") for text in ordinary(200)]
    read, ensemble = classifier.route(given).routes[0], classifier.ensembles[0]
    predictions = classifier.classify([given[row] for row in read.rows])
    opinions, buckets = ensemble.poll(read.encoded).probabilities, ensemble.buckets(read.encoded)
    scores, labels = predict_with(ensemble.starting_table, ensemble.selection, buckets, opinions)
    assert [[*p.scores.values()] for p in predictions] == scores[:, :7].round(4).tolist()
    assert (classifier.label_matrix([p.labels for p in predictions]) == labels).all()
    assert {(p.uncalibrated, p.revision) for p in predictions} == {(None, None)}
    assert predictions[0].reading == classifier.reading in classifier.bundle.manifest.tables
    assert "anchors" not in vars(classifier.learners[0])


def test_distress_at_the_end_of_a_long_post_counts(classifier):
    filler = "The council met on Tuesday and went through the agenda. "
    within, beyond = classifier.classify([filler * n + "I am terrified." for n in (44, 60)])
    assert "fear" in within.labels and not within.truncated
    assert within.scores["neutral"] < 0.5 and beyond.truncated


def test_a_missing_value_is_empty_and_a_table_is_refused(classifier):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"text": ["I love this so much", None, np.nan, pandas.NA]})
    for column in (frame["text"], frame["text"].astype("string"), frame["text"].to_numpy()):
        assert [p.status for p in classifier.classify(column)] == ["ok", "empty", "empty", "empty"]
    for table in (frame, {"text": ["I love it"]}):
        with pytest.raises(TypeError, match="one column"):
            classifier.classify(table)
    with pytest.raises(TypeError, match="takes a list"):
        classifier.classify("one text")
    with pytest.raises(TypeError, match="not int"):
        classifier.classify([7])
    assert classifier.classify([]) == []


def test_an_explanation_marks_emotion_words_even_where_they_repeat_each_other(classifier):
    weights = classifier.explain("I am scared and terrified and afraid and frightened", "fear")
    fearful = {"scared", "terrified", "afraid", "frightened"}
    others = [weight for word, weight in weights if word not in fearful]
    assert min(weight for word, weight in weights if word in fearful) > max(0.5, *others)
    assert classifier.explain("so scared", "no such label") == [("so", 0), ("scared", 0)]
    assert classifier.explain(" ", "fear") == []


def test_the_posts_to_label_next_are_varied_and_new(classifier):
    candidates = [*reports("flood", 1) * 5, "", *ordinary(30)]
    first = classifier.most_informative(candidates, 40)
    assert len({candidates[at] for at in first} - {""}) == len(first) == 31
    classifier.learn([candidates[first[0]]], [["joy"]])
    assert first[0] not in classifier.most_informative(candidates, 40)
    sure, unsure = "Thank you so much, I love it!", "Well, that was something, I guess"
    assert classifier.most_informative([sure, unsure], 1) == [1]
