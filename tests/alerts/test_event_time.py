"""Wrong times, backlogs and replays neither blind the rules nor raise an alert."""

import random

import pytest

from emostream.alerts import AlertRules
from tests.alerts.feeds import (
    DAY,
    FRIGHTENED,
    HOUR,
    LIVE,
    START,
    alerts,
    delivered,
    file_alerts,
    misdated,
    observe,
    told,
    traffic,
    watch,
)

CALM_MINUTES = traffic(0, 120, LIVE)
INCIDENT = traffic(120, 240, LIVE, FRIGHTENED)
HISTORY = traffic(0, 20 * HOUR, 100) + traffic(20 * HOUR, 21 * HOUR, 500, FRIGHTENED)


def assert_one_prompt_surge(*parts, rules=None):
    [(alert, raised)] = watch(*parts, rules=rules)
    assert (alert.kind, alert.emotion) == ("surge", "fear")
    assert 120 < raised <= 135


def test_a_rise_on_a_live_feed_alerts_within_15_seconds():
    assert_one_prompt_surge(CALM_MINUTES, INCIDENT)


@pytest.mark.parametrize("count", [200, 250, 5000])
@pytest.mark.parametrize("at", [-1, 119])
@pytest.mark.parametrize("age", [DAY, 400 * DAY])
def test_old_posts_reset_nothing(count, at, age):
    old = delivered(traffic(-age - HOUR, -age, 2 * count)[:count], lambda _: at)
    rules = AlertRules()
    assert_one_prompt_surge(CALM_MINUTES, old, INCIDENT, rules=rules)
    assert rules.status().late == (count if at > 0 else 0)


def test_a_backfill_of_an_old_incident_raises_nothing():
    old = delivered(traffic(-DAY, -DAY + 60, LIVE, FRIGHTENED), lambda _: 60)
    assert told(CALM_MINUTES, old) == []


@pytest.mark.parametrize("feed_offset", [0, -5 * HOUR])
def test_posts_from_the_future_do_not_move_the_clock(feed_offset):
    ahead = misdated(traffic(115, 119, LIVE)[:30], 100)
    rules = AlertRules()
    assert_one_prompt_surge(misdated(CALM_MINUTES + ahead + INCIDENT, feed_offset), rules=rules)
    assert rules.status().future == 30


@pytest.mark.parametrize("offset", [2 * HOUR, 100, -5 * HOUR, -12 * HOUR, -900 * DAY])
def test_a_feed_whose_clock_is_off_alerts_and_is_reported(offset):
    rules = AlertRules()
    assert_one_prompt_surge(misdated(CALM_MINUTES + INCIDENT, offset), rules=rules)
    assert rules.status().clock_offset == pytest.approx(offset, abs=1)


@pytest.mark.parametrize("shift", [HOUR, -HOUR])
def test_a_change_to_or_from_summer_time_hides_no_surge(shift):
    assert_one_prompt_surge(CALM_MINUTES, misdated(INCIDENT, shift))


def test_each_post_is_placed_at_once():
    [live] = traffic(120, 130, LIVE)[:1]
    late, future = misdated([live], -HOUR)[0], misdated([live], HOUR)[0]
    edit = live | {"text": "edited", "edited_at": START + 125}
    rules = AlertRules()
    rules.step(observe(CALM_MINUTES))
    assert rules.step(observe([live, late, future, live | {"time": None}, edit])).placements == [
        (pytest.approx(live["time"], abs=1e-5), "on_time"),
        (pytest.approx(late["time"], abs=1e-5), "late"),
        (live["arrived"], "future"),
        (live["arrived"], "on_time"),
        (pytest.approx(live["time"], abs=1e-5), "duplicate"),
    ]


def replayed(posts, at):
    """As workers pass a backlog on: a few hundred posts of one partition at a time."""
    rng = random.Random(0)
    partitions = [posts[number::8] for number in range(8)]
    order = []
    while partitions := [partition for partition in partitions if partition]:
        partition = rng.choice(partitions)
        order += partition[:200]
        del partition[:200]
    return [post | {"arrived": START + at + n / 500} for n, post in enumerate(order)]


def facts(found):
    return [(a.id, a.kind, a.emotion, a.time, a.since) for a in found]


def test_a_file_a_live_topic_and_a_replay_give_the_same_alerts():
    from_file = facts(file_alerts(HISTORY))
    assert {(kind, emotion) for _, kind, emotion, *_ in from_file} == {
        ("surge", "fear"),
        ("volume", None),
    }
    assert facts(alerts(HISTORY)) == from_file
    assert facts(alerts(replayed(HISTORY, 900 * DAY), wait=DAY)) == from_file


def test_a_replay_of_older_posts_alerts_and_leaves_the_live_baselines_alone():
    history = misdated(HISTORY, -900 * DAY)
    incident = traffic(170, 200, LIVE, FRIGHTENED)
    *old, live = alerts(CALM_MINUTES, replayed(history, 125), incident)
    assert facts(old) == facts(file_alerts(history))
    assert live.emotion == "fear" and live.time.timestamp() > START


@pytest.mark.parametrize("absurd", ["9999-12-31", "1970-01-02", "2026-01-01", "soon", None])
def test_an_absurd_time_changes_no_alert(absurd):
    stray = [{"id": "stray", "time": absurd, "arrived": START + HOUR, "labels": ["joy"]}]
    expected = [alert.emotion for alert in file_alerts(HISTORY)]
    assert [alert.emotion for alert in file_alerts(HISTORY[:99], stray, HISTORY[99:])] == expected
    assert [alert.emotion for alert in alerts(HISTORY, stray)] == expected


@pytest.mark.parametrize("shift", [-DAY, DAY])
def test_misdated_posts_in_a_file_are_no_silence(shift):
    strays = misdated(traffic(100, 120, LIVE)[:250], shift)
    assert [alert.emotion for alert in file_alerts(CALM_MINUTES, strays, INCIDENT)] == ["fear"]
