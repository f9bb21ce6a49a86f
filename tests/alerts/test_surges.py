"""Rises in a share: what is one, what is not, and how its incident is told."""

import math
import random

import numpy as np
import pytest

from emostream.alerts import AlertRules
from emostream.alerts.event_time import TICK_SECONDS
from emostream.alerts.evidence import posts_per_false_alert
from emostream.alerts.shares import RISES, ShareTest, Tick
from tests.alerts.feeds import (
    CALM,
    DAY,
    FRIGHTENED,
    HOUR,
    LIVE,
    alerts,
    cycle,
    days,
    file_alerts,
    notices,
    seconds,
    told,
    traffic,
)

QUOTE = "They say the dam above the town is about to break and nobody has told the people below it"
CHINESE_QUOTE = "听说镇子上游的大坝马上就要决堤了可是还没有人通知下游的居民赶快撤离"
CALM_MINUTES = traffic(0, 120, LIVE)
SLOW_CALM = traffic(0, 12 * HOUR, 100)


def surges(*parts):
    return [alert for alert in alerts(*parts) if alert.kind == "surge"]


def burst(**fields):
    return traffic(10 * HOUR, 10.2 * HOUR, 300, {"fear": 1}, **fields)


@pytest.mark.parametrize(("per_hour", "seed"), [(30, 0), (30, 1)])
@pytest.mark.slow
def test_a_calm_month_with_bursts_of_reposts_raises_at_most_one_alert(per_hour, seed):
    rng, reposts = random.Random(seed), []
    for day in range(30):
        start, label = (day + rng.random()) * DAY - HOUR, rng.choice(list(CALM))
        texts = [f"RT @user: {day} {QUOTE}", f"{day} {QUOTE} 😱", f"{day} {QUOTE[:60]}… #dam"]
        reposts += traffic(start, start + 600, 1000, {label: 1}, text=texts)
    assert len(alerts(days(30, per_hour, seed=seed, group=list("abc")), reposts)) <= 1


@pytest.mark.parametrize("per_second", [1, 5000])
def test_a_busy_week_raises_nothing_until_a_real_surge(per_second):
    """Three billion posts are too many to make, so this draws each tick's counts."""
    rng, test, budget = np.random.default_rng(0), ShareTest(), posts_per_false_alert(per_second, 1)

    def is_surge(times, shares):
        posts = rng.poisson([per_second * TICK_SECONDS * cycle(time, 0.7) for time in times])
        ticks = zip(times, posts.tolist(), rng.binomial(posts, shares).tolist(), strict=True)
        return any(
            test.weigh(Tick(time, total, RISES, budget), count, [], count, None)
            for time, total, count in ticks
        )

    week = range(0, 7 * DAY, TICK_SECONDS)
    assert not is_surge(week, [0.02 * cycle(time, 0.3) for time in week])
    assert is_surge(range(7 * DAY, 7 * DAY + 600, TICK_SECONDS), 0.1)


def test_a_slow_feed_alerts_within_an_hour():
    [alert] = alerts(traffic(0, DAY, 30), traffic(DAY, DAY + 4 * HOUR, 30, FRIGHTENED))
    assert (alert.emotion, alert.group) == ("fear", None)
    assert DAY < seconds(alert.time) <= DAY + HOUR


def test_fear_and_surprise_together_tell_a_crisis_that_neither_shows_alone():
    def shocked(*labels):
        posts = traffic(12 * HOUR, 13 * HOUR, 100)[:21]
        return [post | {"labels": [labels[n % len(labels)]]} for n, post in enumerate(posts)]

    assert told(SLOW_CALM, shocked("fear", "joy", "joy", "joy", "joy")) == []
    assert told(SLOW_CALM, shocked("joy", "surprise", "joy", "surprise", "joy")) == []
    together = told(SLOW_CALM, shocked("fear", "surprise", "joy", "surprise", "joy"))
    assert together in (["fear"], ["surprise"])


def test_a_rush_of_posts_makes_a_surge_surer():
    calm = traffic(0, 26 * HOUR, 40, {"neutral": 1})
    for post in calm[:-25:20]:
        post["labels"] = ["fear"]
    rush = traffic(25.9 * HOUR, 26 * HOUR, 120, {"neutral": 1})
    fearful = traffic(26 * HOUR, 27 * HOUR, 120, {"fear": 1})[:5]
    assert told(calm, fearful) == []
    assert told(calm, rush, fearful) == ["fear"]


def test_an_alert_stays_current_and_ends():
    incident = traffic(10 * HOUR, 12 * HOUR, 400, FRIGHTENED)
    parts = traffic(0, 10 * HOUR, 400), incident, traffic(12 * HOUR, 15 * HOUR, 400)
    opened, *_, ended = notices(*parts)
    fearful = [post["id"] for post in incident if post["labels"] == ["fear"]]
    assert (opened.change, opened.alert.status) == ("opened", "open")
    assert (ended.change, ended.alert.status) == ("ended", "ended")
    assert (ended.alert.id, ended.alert.time) == (opened.alert.id, opened.alert.time)
    assert opened.alert.observed < 15
    assert ended.alert.observed == pytest.approx(len(fearful), abs=3)
    assert ended.alert.expected == pytest.approx(0.02 * len(incident), rel=0.3)
    assert seconds(ended.alert.until) == pytest.approx(12 * HOUR, abs=HOUR / 2)
    assert {fearful[0], fearful[-1]} <= set(ended.post_ids) and len(ended.post_ids) == 200


def test_a_later_incident_gets_its_own_alert():
    day = [(0, 20 * HOUR, CALM), (20 * HOUR, 22 * HOUR, FRIGHTENED), (22 * HOUR, DAY, CALM)]
    spans = [traffic(d + start, d + end, 100, mix) for d in (0, DAY) for start, end, mix in day]
    first, second = file_alerts(*spans)
    assert (first.emotion, first.status, second.emotion) == ("fear", "ended", "fear")
    assert first.id != second.id


def test_an_incident_is_told_for_its_group_or_overall_but_not_both():
    groups = list("abcdef")
    calm = traffic(0, 3 * HOUR, 1200, group=groups)
    local = traffic(2 * HOUR, 3 * HOUR, 200, FRIGHTENED, group="c")
    assert [alert.group for alert in alerts(calm, local)] == ["c"]
    everywhere = traffic(3 * HOUR, 4 * HOUR, 1200, FRIGHTENED, group=groups)
    assert [alert.group for alert in alerts(calm, everywhere)] == [None]


@pytest.mark.parametrize("seed", range(10))
def test_a_local_incident_names_its_group_even_if_it_shows_overall_first(seed):
    calm = traffic(0, HOUR + 60, 1500, CALM | {"fear": 0}, seed, group=list("abcd"))
    local = traffic(HOUR, HOUR + 60, 3600, {"fear": 1}, seed, group="c")
    assert [alert.group for alert in surges(calm, local)] == ["c"]


@pytest.mark.parametrize("seed", range(10))
def test_an_incident_that_is_everywhere_is_not_pinned_on_a_group(seed):
    calm = traffic(0, HOUR, 1500, seed=seed, group=list("abcd"))
    everywhere = traffic(HOUR, HOUR + 600, 1500, FRIGHTENED, seed, group=list("abcd"))
    assert [alert.group for alert in alerts(calm, everywhere)] == [None]


def test_an_incident_that_spreads_is_told_overall_and_not_for_every_group():
    groups = [f"g{number}" for number in range(20)]
    calm = traffic(0, HOUR, 6000, group=groups)
    local = traffic(0.75 * HOUR, HOUR, 1000, FRIGHTENED, group="g0")
    everywhere = traffic(HOUR, 1.5 * HOUR, 6000, FRIGHTENED, group=groups)
    named = [alert.group for alert in alerts(calm, local, everywhere)]
    assert (named[0], named[-1], len(named)) == ("g0", None, 3)


@pytest.mark.parametrize(
    "texts", [["so scared", "terrified"], ["I am so scared!"], ["好害怕啊"], ["мне очень страшно"]]
)
def test_many_authors_who_write_the_same_few_words_all_count(texts):
    fearful = traffic(100, 120, 15 * HOUR, {"fear": 1}, text=texts, author=lambda post: post["id"])
    assert told(CALM_MINUTES, fearful) == ["fear"]


def test_posts_that_only_begin_alike_all_count():
    assert "fear" in told(SLOW_CALM, burst(text=lambda post: f"{QUOTE} in {post['id']}"))


def copies(quote):
    rng, middle = random.Random(0), len(quote) // 2
    return [
        variant
        for number in range(15)
        for variant in (
            f"{quote} {chr(0x1F620 + number)}",
            f"#alert{number} {quote.upper()} #dam",
            quote[: rng.randrange(middle, len(quote))] + rng.choice(["", "…"]),
            f"RT @u{number}: {quote} https://t.example/{number}",
        )
    ]


@pytest.mark.parametrize(
    "noise",
    [
        burst(text=None)[:3] * 100,
        burst(text=lambda post: f"RT @{post['id']}: RUN! http://t.example/{post['id']}"),
        burst(text=copies(QUOTE), author=lambda post: post["id"]),
        burst(text=copies(CHINESE_QUOTE), author=lambda post: post["id"]),
        burst(text=[QUOTE[:length] for length in range(40, len(QUOTE))]),
        burst(author="one"),
        burst(author="one", text="so scared"),
    ],
    ids=["redelivered", "retweets", "copies", "in Chinese", "cuts", "one author", "one phrase"],
)
def test_repeats_are_no_surge(noise):
    assert told(SLOW_CALM, noise) == []
    assert "fear" in told(SLOW_CALM, burst())


def test_a_text_that_grows_a_letter_at_a_time_counts_once():
    lengths = iter(range(30, 1000))
    assert told(SLOW_CALM, burst(text=lambda _: QUOTE[: next(lengths)])) == []


def test_one_author_cannot_flood_a_small_group_of_a_busy_stream():
    calm = traffic(0, 300, LIVE, group=["big"] * 30 + ["small"])
    flood = traffic(200, 300, HOUR, {"fear": 1}, group="small", author="one")
    assert told([post | {"author": post["id"]} for post in calm], flood) == []


def test_the_usual_shares_leave_out_an_incident():
    rules = AlertRules()
    assert rules.usual_shares() == {} and not rules.status().is_ready
    notices(traffic(0, 120, LIVE, group="a"), traffic(120, 180, LIVE, FRIGHTENED), rules=rules)
    assert rules.status().is_ready and rules.usual_shares("b") == {}
    assert math.isclose(rules.usual_shares()["fear"], 0.02, abs_tol=0.01)
    assert math.isclose(rules.usual_shares("a")["joy"], 0.3, abs_tol=0.03)
