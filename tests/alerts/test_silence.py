import pytest

from emostream.alerts import AlertRules
from tests.alerts.feeds import (
    DAY,
    HOUR,
    LIVE,
    START,
    alerts,
    delivered,
    file_alerts,
    notices,
    observe,
    seconds,
    told,
    traffic,
    watch,
)


def polled(posts, every):
    return delivered(posts, lambda time: time - time % every + every + time % every / 100)


def test_a_feed_that_stops_alerts_after_a_minute_and_says_when_it_is_back():
    parts = traffic(0, 60, LIVE), traffic(300, 360, LIVE)
    [(alert, raised)] = watch(*parts)
    assert alert.kind == "silence" and 120 <= raised <= 122
    opened, ended = notices(*parts)
    assert (opened.alert, ended.alert.id, ended.alert.status) == (alert, alert.id, "ended")
    assert seconds(ended.alert.until) == 300
    assert ended.alert.expected == pytest.approx(240 * 20, rel=0.2)


def test_a_reader_that_is_paused_or_lags_sees_no_silence():
    posts, rules = observe(traffic(0, 200, LIVE)), AlertRules()
    steps = [rules.step(posts[:1000], posts[999].arrived)]
    steps += [rules.step([], None) for _ in range(70)]
    steps += [rules.step(posts[1000:2000], None), rules.step(posts[2000:], START + 201)]
    assert [step.notices for step in steps] == [[]] * len(steps)


@pytest.mark.parametrize("every", [120, 600])
@pytest.mark.parametrize("is_stamped_when_polled", [False, True])
def test_a_polled_feed_is_silent_only_when_it_misses_polls(every, is_stamped_when_polled):
    posts = polled(traffic(0, 20 * every, HOUR), every)
    if is_stamped_when_polled:
        posts = [post | {"time": post["arrived"]} for post in posts]
    [alert] = alerts(posts, wait=HOUR)
    assert alert.kind == "silence"
    assert 22 * every < seconds(alert.time) < 23 * every


def test_an_outage_does_not_hide_the_next_one():
    spans = [traffic(start, start + 60, LIVE) for start in (0, HOUR, HOUR + 160)]
    assert told(*spans) == ["silence", "silence"]


def test_a_slow_feed_is_given_longer():
    posts = traffic(0, DAY, 30)
    assert told(posts, wait=HOUR / 2) == []
    assert told(posts, wait=2 * HOUR) == ["silence"]


def test_a_feed_that_rests_every_night_alerts_on_its_first_two_nights_only():
    days = [traffic(day * DAY + 9 * HOUR, day * DAY + 17 * HOUR, 60) for day in range(6)]
    assert [seconds(alert.since) // DAY for alert in alerts(*days)] == [0, 1]


def test_a_gap_in_the_times_is_a_silence_only_if_nothing_reached_kafka():
    posts = traffic(0, HOUR / 2, HOUR) + traffic(2 * HOUR, 2.5 * HOUR, HOUR)
    assert told(delivered(posts, lambda time: 3 * HOUR + time / 1000)) == []
    [alert] = file_alerts(posts)
    assert alert.kind == "silence" and seconds(alert.time) < HOUR / 2 + 90
