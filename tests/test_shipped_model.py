"""What the shipped weights must get right."""

import json
from collections import defaultdict
from functools import cache
from importlib.resources import files

import pytest

from emostream import Classifier, Post
from emostream.models.bundle import SHIPPED
from emostream.text.language import LANGUAGES
from emostream.trainer.data.labelled import read_labelled
from emostream.trainer.evaluation.scoring import evaluate_model
from emostream.trainer.retraining.base_data import plain_files
from tests.support.posts import cases, write_jsonl
from tests.support.servers import wait_until

KNOWN_MISSES = {"texts": ["two emotions"], "everyday": ["Arabic"]}
"""The cases allow a model two misses in the first file, and three in the second."""


@cache
def written_posts():
    """By language. No shipped model learned from them."""
    path, posts = files("emostream.trainer.data") / "written-test.csv.gz", defaultdict(list)
    languages = plain_files().read(path, lambda values, _: values["lang"])
    for language, post in zip(languages, read_labelled(plain_files(), path), strict=True):
        posts[language].append(post)
    return posts


@pytest.mark.parametrize("file", KNOWN_MISSES)
def test_the_cases_hold(classifier, file):
    posts = [Post(case["text"], lang=case.get("lang")) for case in cases(file)]
    missed = []
    for case, prediction in zip(cases(file), classifier.classify(posts), strict=True):
        assert prediction.status == case.get("status", prediction.status), case["name"]
        assert prediction.truncated == case.get("truncated", prediction.truncated), case["name"]
        assert bool(prediction.labels) == (prediction.status == "ok")
        labels, fine = set(prediction.labels), set(prediction.fine)
        has_all = labels >= set(case.get("has", [])) and fine >= set(case.get("fine_has", []))
        if not has_all or labels & set(case.get("lacks", [])):
            missed.append(case["name"])
    assert set(missed) <= set(KNOWN_MISSES[file])


@pytest.mark.parametrize(
    ("word", "label"),
    [
        ("terrified", "fear"),
        ("heartbroken", "sadness"),
        ("disgusting", "disgust"),
        ("yay", "joy"),
        ("miedo", "fear"),
    ],
)
def test_a_lone_word_is_read(classifier, word, label):
    assert label in classifier.classify([word])[0].labels


def test_each_reading_starts_on_its_own_members_in_both_trunks():
    texts = ["Where is the nearest shelter?", "¿Dónde está el refugio más cercano?"]
    for reading, members in (("everyday", {"m0", "m1"}), ("goemotions", {"m2", "m3"})):
        for prediction in Classifier.load(SHIPPED, reading=reading).classify(texts):
            assert (prediction.reading, set(prediction.members)) == (reading, members)
            assert ("surprise" in prediction.labels) == (reading == "goemotions")


def test_the_multilingual_trunk_is_loaded_when_first_needed(classifier):
    classifier.classify([Post("We lost everything", lang="pt"), "😱", "ᏙᎯᏧ ᏂᎯ ᎣᏍᏓ"])
    assert not classifier.ensembles[1].is_loaded
    [prediction] = classifier.classify(["Perdemos tudo, estou com muito medo"])
    assert classifier.ensembles[1].is_loaded and prediction.lang == "pt"


def test_a_mixed_or_doubtful_post_goes_to_the_multilingual_trunk(classifier):
    texts = ["We lost everything", "grabe ang baha dito, so scared", "so sad #地震", "socorro"]
    routes = classifier.route([Post(text, lang="en") for text in texts]).routes
    assert [(route.ensemble, route.rows) for route in routes] == [(0, [0]), (1, [1, 2, 3])]


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_is_read_far_better_than_by_saying_yes_to_everything(classifier, language):
    report = evaluate_model(classifier, written_posts()[language])
    assert report["unread"] <= 1 and report["macro_f1"] > 0.5


def test_two_workers_label_every_language_as_a_lone_classify_does(site, classifier, tmp_path):
    texts = [post.text for posts in written_posts().values() for post in posts[:20]]
    workers = [site.start("worker") for _ in range(2)]
    wait_until(lambda: all(w.get("/metrics")[1].count('.posts"') == 2 for w in workers))
    site.send("posts", sent := [{"id": str(id), "text": text} for id, text in enumerate(texts)])
    streamed = {p["id"]: p | {"time": None} for p in site.subscribe("emotions").count(len(sent))}

    printed = site.run("classify", write_jsonl(tmp_path / "posts.jsonl", sent)).stdout
    assert streamed == {p["id"]: p for p in map(json.loads, printed.splitlines())}
    assert all(worker.metric("emostream_posts_total") > 0 for worker in workers)
    assert {prediction["lang"] for prediction in streamed.values()} >= set(LANGUAGES)
    for id, text in enumerate(texts):
        assert classifier.classify([text])[0].scores == streamed[str(id)]["scores"]
