"""Feedback through Python."""

import json
from dataclasses import asdict

import pytest
from typer.testing import CliRunner

from emostream import Classifier, EmostreamError, Post
from emostream.cli import app
from emostream.models.bundle import SHIPPED
from emostream.sources.feedback import MAX_TAGS
from tests.feedback.scenarios import FLOOD, SCENARIOS, TAUGHT, UNSEEN, records, share
from tests.support.posts import labelled_posts, ordinary, reports, write_jsonl


@pytest.fixture(scope="module")
def loaded():
    return Classifier.load(SHIPPED, device="cpu", threads=1)


@pytest.fixture
def model(loaded):
    """One for the module, so that the anchors are scored once."""
    loaded.forget([entry.feedback.id for entry in loaded.feedback])
    return loaded


def teach(model, given, **options):
    model.learn(
        *([record[name] for record in given] for name in ("text", "labels", "id")), **options
    )


def said(model, texts, group=None):
    return list(map(asdict, model.classify([Post(text, group=group) for text in texts])))


def relabelled(count, seed):
    """A stream whose readers take a plain post for surprise, and surprise for anger."""
    swaps = {"neutral": ["surprise"], "surprise": ["anger"]}
    posts = labelled_posts(count, seed, prefix=f"s{seed}-")
    return [post | {"labels": swaps.get(post["labels"][0], post["labels"])} for post in posts]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_feedback_fixes_what_it_should_and_no_more(model, scenario):
    scenario(
        lambda given: teach(model, given, sampled=given[0].get("sampled", False)),
        lambda texts: said(model, texts),
    )


def test_repeats_replacements_and_withdrawals_leave_no_trace(model):
    untaught = said(model, FLOOD[100:])
    given, others = records(FLOOD[:40], "fear"), records(TAUGHT[:30], "anger")
    teach(model, given)
    wanted = said(model, FLOOD[100:])
    teach(model, [record | {"labels": ["joy"]} for record in given] + others)
    assert share(said(model, FLOOD[100:]), "joy") > 0.5
    teach(model, given * 2)
    model.forget([record["id"] for record in others])
    assert said(model, FLOOD[100:]) == wanted != untaught
    model.forget(iter(FLOOD))
    assert said(model, FLOOD[100:]) == untaught


def test_many_copies_of_a_text_count_as_one(model):
    model.learn([FLOOD[0]], [["joy"]], ["a"])
    once = [p["scores"] for p in said(model, FLOOD)]
    model.learn([f"@u{n} {FLOOD[0]}" for n in range(300)] + FLOOD[:1], [["joy"]] * 301)
    assert [p["scores"] for p in said(model, FLOOD)] == once


def test_with_all_that_feedback_does_a_post_gets_the_same_in_any_batch(model):
    teach(model, relabelled(300, 0), sampled=True, groups=["north"] * 300)
    model.learn(FLOOD[:50], [["fear"]] * 50, tags=[{"flood": True}] * 50)
    assert model.feedback_report().shifted
    posts = [Post(t, group=g) for t in FLOOD[40:80] + UNSEEN[:40] for g in (None, "north")]
    assert [model.classify([post])[0] for post in posts] == model.classify(posts)


def test_only_a_sample_that_does_better_shifts_the_stream(model):
    def is_shifted(given, **options):
        model.forget([entry.feedback.id for entry in model.feedback])
        teach(model, given, **options)
        return model.feedback_report().shifted

    given = relabelled(300, 0)
    noise = [a | {"labels": b["labels"]} for a, b in zip(given, given[::-1], strict=True)]
    assert not is_shifted(given)
    assert not is_shifted(given[:40], sampled=True)
    assert not is_shifted(noise, sampled=True)
    assert not is_shifted(records(ordinary(300), "fear"), sampled=True)
    assert is_shifted(given, sampled=True)
    assert share(said(model, UNSEEN), "surprise") > 0.3


def test_a_group_keeps_its_feedback_to_itself(model):
    teach(model, relabelled(400, 0), sampled=True, groups=["north"] * 400)
    north, south = (said(model, UNSEEN, group) for group in ("north", "south"))
    assert share(north, "surprise") > 0.3
    assert sum(p["uncalibrated"] is not None for p in south) <= 0.01 * len(south)
    assert model.feedback_report().groups == ["north"]


def test_a_text_takes_the_labels_of_its_own_group_before_those_of_others(model):
    model.learn(FLOOD[:1] * 2, [["fear"], ["joy"]], ["a", "b"], groups=["north", "south"])
    found = [said(model, FLOOD[:1], group)[0]["labels"] for group in ("north", "south", "east")]
    assert found == [["fear"], ["joy"], ["joy"]]


def test_a_prediction_says_when_feedback_only_took_a_label_away(model):
    text = "I am so sad and so scared"
    own = model.classify([text])[0].labels
    assert own == ["fear", "sadness"]
    model.learn([text], [["fear"]])
    [prediction] = model.classify([text])
    assert (prediction.labels, prediction.uncalibrated) == (["fear"], own)


def test_a_tag_is_learned_and_leaves_the_emotions_alone(model):
    before = said(model, UNSEEN)
    virus = reports("virus", 100)
    model.learn(FLOOD[:30], tags=[{"flood": True, "virus": False}] * 30)
    model.learn(virus[:30], tags=[{"flood": False, "virus": True}] * 30)
    for texts, tags in ((FLOOD[100:], ["flood"]), (virus[30:], ["virus"]), (UNSEEN, [])):
        assert sum([*p["tags"]] == tags for p in said(model, texts)) >= 0.95 * len(texts)
    assert [p["scores"] for p in said(model, UNSEEN)] == [p["scores"] for p in before]
    model.learn([FLOOD[150], UNSEEN[0]], tags=[{"flood": False}, {"flood": True}])
    assert [p["tags"] for p in said(model, [FLOOD[150], UNSEEN[0]])] == [{}, {"flood": 1.0}]


def test_each_post_is_scored_before_it_is_learned(model):
    """Labels that have nothing to do with their texts could only be known by heart."""
    texts = ordinary(400)
    labels = [[["anger", "disgust", "fear", "sadness"][n % 4]] for n in range(400)]
    model.learn(texts, labels)
    teach(model, relabelled(300, 0), sampled=True, groups=["north"] * 300)
    scores = model.feedback_report().scores
    assert (scores["picked"].posts, scores["sampled"].posts) == (400, 300)
    assert scores["picked"].labels["disgust"].feedback.precision < 0.4
    surprise = scores["sampled"].labels["surprise"]
    assert surprise.model.recall < 0.3 < 0.6 < surprise.feedback.recall
    assert scores["sampled"].verdict == "better"
    assert not scores["picked"].labels["joy"].enough
    model.forget(texts[50:])
    assert model.feedback_report().scores["picked"].verdict == "too few"


def test_mistakes_are_explained_and_change_nothing(model):
    too_many = [{f"tag {n}": True} for n in range(MAX_TAGS + 1)]
    for message, arguments in (
        ("'hangry'; the valid ones are anger, disgust", {"labels": [["fear"], ["hangry"]]}),
        ("per text", {"labels": [["fear"]]}),
        ("no labels", {"labels": [["fear"], None]}),
        ("true or false", {"tags": [{"a": True}, {"a": "perhaps"}]}),
        ("at most 32 tags", {"texts": TAUGHT[: len(too_many)], "tags": too_many}),
    ):
        with pytest.raises(EmostreamError, match=message):
            model.learn(**{"texts": ["one", "two"]} | arguments)
    assert len(model.feedback) == 0


def test_evaluate_scores_the_model_before_and_after_feedback(tmp_path, monkeypatch):
    taught = [post | {"sampled": True} for post in relabelled(300, 0)]
    feedback = write_jsonl(tmp_path / "feedback.jsonl", taught)
    file = write_jsonl(tmp_path / "test.jsonl", [*taught[:5], *relabelled(500, 1)[300:]])
    monkeypatch.setenv("EMOSTREAM_TEXT_FIELD", "body.text")  # Meant for the posts topic.

    def evaluate(*options):
        arguments = ["evaluate", str(file), "--feedback", str(feedback), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    report = json.loads(evaluate("--json"))
    learned = report["feedback"]
    assert (report["posts"], learned["left_out"]) == (200, 5)
    assert learned["after"]["macro_f1"] > report["macro_f1"] + 0.1
    assert learned["after"]["labels"]["surprise"]["recall"] > 0.8
    printed = evaluate()
    assert "After feedback" in printed and "300 sampled posts" in printed
