"""Changes in how posts are labelled raise no alert, and hide none."""

import random

import pytest

from emostream.alerts import AlertRules
from tests.alerts.feeds import (
    CALM,
    FRIGHTENED,
    HOUR,
    LIVE,
    alerts,
    notices,
    told,
    traffic,
    watch,
)

CALM_MINUTES = traffic(0, 120, LIVE)
JUMPY = CALM | {"fear": 12}


def compared(before, after):
    rules = AlertRules()
    labels = [[[name] for name, n in mix.items() for _ in range(10 * n)] for mix in (before, after)]
    rules.compare_models("a", "b", *labels)
    return rules


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", ["b", ["a", "b"]], ids=["at once", "worker by worker"])
def test_an_incident_that_starts_with_a_swap_alerts_within_15_seconds(model, seed):
    [(alert, raised)] = watch(CALM_MINUTES, traffic(120, 240, LIVE, FRIGHTENED, seed, model=model))
    assert alert.emotion == "fear" and raised <= 135
    assert alert.expected < 0.2 * alert.observed


@pytest.mark.parametrize("per_hour", [100, LIVE])
def test_a_swap_is_no_surge(per_hour):
    span = 2000 * HOUR / per_hour
    after = traffic(span, 3 * span, per_hour, JUMPY | {"disgust": 6, "awe": 5}, model="b")
    assert told(traffic(0, span, per_hour), after) == []


def test_a_comparison_of_the_models_tells_a_smaller_surge_and_excuses_a_larger_change():
    jumpy, frightened = (traffic(120, 240, LIVE, mix, model="b") for mix in (JUMPY, FRIGHTENED))
    assert told(CALM_MINUTES, jumpy, rules=compared(CALM, CALM)) == ["fear"]
    assert told(CALM_MINUTES, frightened, rules=compared(CALM, FRIGHTENED)) == []


@pytest.mark.parametrize("model", ["a", "b"])
def test_a_change_of_reading_is_a_swap(model):
    after = traffic(120, 240, LIVE, JUMPY, model=model, reading="goemotions")
    assert told(CALM_MINUTES, after, rules=compared(CALM, CALM)) == []


def test_a_new_model_soon_has_its_own_baseline():
    after = traffic(120, 150, LIVE, model="b"), traffic(150, 200, LIVE, JUMPY, model="b")
    assert told(CALM_MINUTES, *after) == ["fear"]


def test_an_incident_goes_on_through_a_swap():
    before, after = (
        traffic(start, start + 60, LIVE, FRIGHTENED, model=model)
        for start, model in ((120, "a"), (180, "b"))
    )
    opened, updated = notices(CALM_MINUTES, before, after)
    assert (opened.change, updated.change) == ("opened", "updated")
    fearful = sum(post["labels"] == ["fear"] for post in before + after)
    assert updated.alert.observed == pytest.approx(fearful, rel=0.02)


def taught(start, end, share, revision, what):
    """Feedback gives `share` of the posts the label fear, or a tag."""
    rng, posts = random.Random(start), traffic(start, end, LIVE, revision=revision)
    for post in posts:
        if rng.random() < share:
            corrected = {"labels": ["fear"], "uncalibrated": post["labels"]}
            post |= corrected if what == "fear" else {"tags": {what: 0.9}}
    return posts


@pytest.mark.parametrize("what", ["fear", "needs help"])
class TestFeedback:
    @pytest.mark.parametrize("revision", ["r1", None])
    @pytest.mark.parametrize("share", [0.01, 0.4])
    def test_alone_it_raises_no_alert(self, what, revision, share):
        assert told(CALM_MINUTES, taught(120, 300, share, revision, what)) == []

    def test_nor_does_more_of_it_as_workers_take_it_up(self, what):
        spans = [(0, 120, 0.02, "r1"), (120, 130, 0.2, ["r1", "r2"]), (130, 300, 0.4, "r2")]
        assert told(*(taught(*span, what) for span in spans)) == []

    @pytest.mark.parametrize(("revision", "usual"), [("r1", 0), ("r1", 0.02), (None, 0.02)])
    def test_what_it_taught_can_surge_later(self, what, revision, usual):
        parts = taught(120, 180, usual, revision, what), taught(180, 240, 0.4, revision, what)
        [alert] = alerts(CALM_MINUTES, *parts)
        assert (alert.kind, alert.emotion, alert.is_tag) == ("surge", what, what != "fear")


def test_feedback_that_keeps_coming_hides_no_surge():
    incident = traffic(120, 180, LIVE, FRIGHTENED, revision=lambda post: post["id"])
    assert told(CALM_MINUTES, incident) == ["fear"]


def not_fear(posts):
    corrected = {"labels": ["neutral"], "uncalibrated": ["fear"]}
    return [p | {"revision": "r1"} | (corrected if p["labels"] == ["fear"] else {}) for p in posts]


def test_a_label_that_users_no_longer_see_raises_no_alert():
    assert told(CALM_MINUTES, not_fear(traffic(120, 180, LIVE, FRIGHTENED))) == []


def test_withdrawing_feedback_raises_no_alert():
    assert told(not_fear(traffic(0, 120, LIVE, JUMPY)), traffic(120, 240, LIVE, JUMPY)) == []
