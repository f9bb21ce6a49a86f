import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from emostream import Classifier, Post
from emostream.alerts import AlertRules, read_observation
from emostream.alerts.event_time import TICK_SECONDS
from emostream.demo import samples
from emostream.records import to_json
from emostream.text.language import LANGUAGES, identify
from tests.interfaces.jetstream import LocalJetstream
from tests.support.servers import wait_until
from tests.support.site import COMMAND, Service, clean_environment

START = datetime(2025, 3, 3, tzinfo=UTC)


@pytest.fixture(scope="module")
def story():
    """The samples' first minutes with their labels, on a clock that does not wait."""

    class Clock:
        moment = START

        @classmethod
        def now(cls, _):
            return cls.moment

        @classmethod
        def sleep(cls, seconds):
            cls.moment += timedelta(seconds=seconds)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(samples, "time", Clock)
        patch.setattr(samples, "datetime", Clock)
        posts = [post for batch in islice(samples.sample_posts(), 200) for post in batch]
    outsider = Post("so scared", "outsider", START + timedelta(seconds=10))
    return Classifier.load().classify([outsider, *posts])


@pytest.mark.parametrize("fifths", range(5))
@pytest.mark.parametrize("has_outsider", [False, True])
def test_the_flood_raises_its_alert_within_a_minute_whenever_it_starts(story, fifths, has_outsider):
    shift = timedelta(seconds=TICK_SECONDS * fifths / 5)
    posts = [
        read_observation(
            json.loads(to_json(replace(post, time=post.time + shift))),
            (max(post.time, START) + shift).timestamp(),
        )
        for post in sorted(story[0 if has_outsider else 1 :], key=lambda post: post.time)
    ]
    notices = AlertRules().step(posts, posts[-1].arrived).notices
    opened = [notice.alert for notice in notices if notice.change == "opened"]
    [fear] = [alert for alert in opened if alert.emotion == "fear"]
    assert fear.group == "Riverside"
    assert fear.time - START < timedelta(minutes=1)
    assert min(alert.time for alert in opened) > START + timedelta(seconds=12)


def test_the_samples_are_in_every_language_of_the_model(story):
    assert {identify(post.text).code for post in story} >= set(LANGUAGES)


@pytest.mark.slow
def test_the_live_demo_shows_bluesky_honours_deletions_and_leaves_nothing_behind(tmp_path):
    scratch, state = tmp_path / "tmp", tmp_path / "state"
    scratch.mkdir()
    with LocalJetstream() as bluesky:
        settings = clean_environment(http_port=0, jetstream_url=bluesky.url, state_dir=state)
        command = [*COMMAND, "demo", "--live", "bluesky", "--keyword", "river"]
        demo = Service(command, settings | {"TMPDIR": str(scratch)}, tmp_path / "demo.log")
        try:
            bluesky.await_subscriber()
            bluesky.post("a", "A quiet day at the lake")
            bluesky.post("b", "I am terrified of the river")
            demo.logged("fear +I am terrified of the river")
            wait_until(lambda: "terrified" in demo.get("/api/posts")[1], what="the post")
            bluesky.delete("b")
            wait_until(lambda: "terrified" not in demo.get("/api/posts")[1], what="its deletion")
        finally:
            assert demo.stop() == 0
    assert "lake" not in demo.log
    assert not state.exists() and not list(scratch.glob("emostream*"))
