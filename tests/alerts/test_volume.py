import pytest

from tests.alerts.feeds import (
    DAY,
    HOUR,
    alerts,
    days,
    delivered,
    misdated,
    seconds,
    told,
    traffic,
)


@pytest.mark.parametrize("calm_hours", [1, 48])
@pytest.mark.parametrize("seed", range(3))
def test_a_rise_in_posts_alerts_in_its_first_hour_though_no_share_moves(calm_hours, seed):
    start = calm_hours * HOUR
    rates = enumerate([118, 292, 573])
    rise = [traffic(start + n * HOUR, start + (n + 1) * HOUR, rate, seed=seed) for n, rate in rates]
    [alert] = alerts(traffic(0, start, 26, seed=seed), *rise)
    assert (alert.kind, alert.emotion, alert.group) == ("volume", None, None)
    assert 0 < seconds(alert.time) - start < (HOUR if calm_hours > 1 else 1.25 * HOUR)
    assert alert.observed > 2 * alert.expected


def office_hours(day, is_open=True):
    spans = [(0, 9.5, 20), (9.5, 17, 200 if is_open else 20), (17, 24, 20)]
    return [
        post
        for start, end, rate in spans
        for post in traffic(day * DAY + start * HOUR, day * DAY + end * HOUR, rate)
    ]


def test_a_sharp_daily_rush_is_learned_on_its_first_day_and_kept_over_a_weekend():
    week = [office_hours(day, day % 7 < 5) for day in range(8)]
    night = traffic(7 * DAY + 2 * HOUR, 7 * DAY + 3 * HOUR, 180)
    assert [seconds(alert.time) // HOUR for alert in alerts(*week, night)] == [9, 7 * 24 + 2]


def test_a_rise_in_one_group_names_it():
    calm = days(1.5, 300, group=list("abcdefghij"))
    [alert] = alerts(calm, traffic(30 * HOUR, 31 * HOUR, 300, group="c"))
    assert (alert.kind, alert.group) == ("volume", "c")


@pytest.mark.parametrize("times", ["own", "of arrival", "2 hours ahead"])
def test_the_backlog_after_an_outage_is_no_rise(times):
    def arrival(time):
        return 2 * HOUR + (time - HOUR) / 100 if HOUR < time < 2 * HOUR else time

    posts = delivered(traffic(0, 2.5 * HOUR, 2000), arrival)
    if times == "of arrival":
        posts = [post | {"time": post["arrived"]} for post in posts]
    assert told(misdated(posts, 2 * HOUR * (times == "2 hours ahead"))) == ["silence"]


@pytest.mark.parametrize("age", [HOUR, 30 * DAY])
def test_a_replay_beside_a_live_feed_is_no_rise(age):
    replay = delivered(traffic(-age, HOUR - age, 5000), lambda time: HOUR + (time + age) / 100)
    assert told(traffic(0, 1.5 * HOUR, 3000), replay) == []
