import math
import random
from datetime import UTC, datetime
from itertools import count

import numpy as np
import pytest

from emostream.monitor.baseline import TICK_SECONDS, Baseline
from emostream.monitor.history import replay_file
from emostream.settings import load_settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader
from tests.support.posts import write_jsonl

START = datetime(2025, 3, 3, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86_400
CALM = {"neutral": 50, "joy": 30, "anger": 7, "surprise": 7, "sadness": 4, "fear": 1, "disgust": 1}
FRIGHTENED = CALM | {"fear": 60}
NUMBERS = count()


def traffic(start, end, per_hour, mix=CALM, seed=0, **fields):
    rng, time, records = random.Random(seed + start), start, []
    while (time := time + rng.expovariate(per_hour / HOUR)) < end:
        number = next(NUMBERS)
        labels = rng.choices(list(mix), list(mix.values()))
        record = {"id": number, "time": START + time, "text": f"post {number}", "labels": labels}
        chosen = {k: rng.choice(v) if isinstance(v, list) else v for k, v in fields.items()}
        records.append(record | {"model": "a"} | chosen)
    return records


@pytest.fixture
def alerts(tmp_path):
    def replay(*parts):
        path = write_jsonl(tmp_path / "p.jsonl", [record for part in parts for record in part])
        return list(replay_file(FileReader(RecordReader(load_settings()), pytest.fail), path))

    return replay


def cycle(time, swing):
    return 1 + swing * math.sin(2 * math.pi * time / DAY)


@pytest.mark.parametrize("seed", range(5))
def test_a_week_at_30_posts_an_hour_raises_at_most_one_alert(alerts, seed):
    hours = [
        traffic(t, t + HOUR, 30 * cycle(t, 0.7), CALM | {"anger": 7 * cycle(t, 0.3)}, seed)
        for t in range(0, 7 * DAY, HOUR)
    ]
    assert len(alerts(*hours)) <= 1


@pytest.mark.parametrize("per_second", [1, 5000])
def test_a_busy_week_raises_nothing_until_a_real_surge(per_second):
    """Three billion posts are too many to make, so this draws each tick's counts."""
    rng, baseline = np.random.default_rng(0), Baseline(0)

    def tick(time, mix):
        shares = np.array(list(mix.values())) / sum(mix.values())
        counts = rng.poisson(per_second * TICK_SECONDS * cycle(time, 0.7) * shares).tolist()
        emotions = {name: n for name, n in zip(mix, counts, strict=True) if name != "neutral" and n}
        return baseline.add_tick(time, sum(counts), emotions, 1) if any(counts) else {}

    week = range(0, 7 * DAY, TICK_SECONDS)
    assert not any(
        tick(t, CALM | {"fear": cycle(t, 0.3), "joy": 30 * cycle(t, -0.2)}) for t in week
    )
    minutes = range(7 * DAY, 7 * DAY + 600, TICK_SECONDS)
    assert {name for t in minutes for name in tick(t, CALM | {"fear": 8})} == {"fear"}


@pytest.mark.parametrize(("per_hour", "calm_for", "within"), [(30, DAY, HOUR), (3e5, 120, 15)])
def test_one_incident_gives_one_prompt_alert_with_examples(alerts, per_hour, calm_for, within):
    end = calm_for + 4 * within
    [alert] = alerts(traffic(0, calm_for, per_hour), traffic(calm_for, end, per_hour, FRIGHTENED))
    assert (alert.emotion, alert.group) == ("fear", None)
    assert 0 < alert.time.timestamp() - START - calm_for <= within
    assert alert.observed > 3 * alert.expected and len(alert.examples) == 5


def test_a_later_incident_gets_its_own_alert(alerts):
    day = [(0, 20 * HOUR, CALM), (20 * HOUR, 22 * HOUR, FRIGHTENED), (22 * HOUR, DAY, CALM)]
    spans = [traffic(d + start, d + end, 100, mix) for d in (0, DAY) for start, end, mix in day]
    assert [alert.emotion for alert in alerts(*spans)] == ["fear", "fear"]


def test_an_incident_is_told_for_its_group_or_overall_but_not_both(alerts):
    groups = list("abcdef")
    calm = traffic(0, 6 * HOUR, 1200, group=groups)
    local = traffic(5 * HOUR, 6 * HOUR, 200, FRIGHTENED, group="c")
    assert [alert.group for alert in alerts(calm, local)] == ["c"]
    everywhere = traffic(6 * HOUR, 7 * HOUR, 1200, FRIGHTENED, group=groups)
    assert [alert.group for alert in alerts(calm, everywhere)] == [None]


@pytest.mark.parametrize("seed", range(20))
def test_a_local_incident_names_its_group_even_if_it_shows_overall_first(alerts, seed):
    calm = traffic(0, HOUR + 60, 1500, CALM | {"fear": 0}, seed, group=list("abcd"))
    local = traffic(HOUR, HOUR + 60, 3600, {"fear": 1}, seed, group="c")
    assert [alert.group for alert in alerts(calm, local)] == ["c"]


@pytest.mark.parametrize("seed", range(20))
def test_an_incident_that_is_everywhere_is_not_pinned_on_a_group(alerts, seed):
    calm = traffic(0, HOUR, 1500, seed=seed, group=list("abcd"))
    everywhere = traffic(HOUR, HOUR + 600, 1500, FRIGHTENED, seed, group=list("abcd"))
    assert [alert.group for alert in alerts(calm, everywhere)] == [None]


def test_an_incident_that_spreads_is_told_overall_and_not_for_every_group(alerts):
    groups = [f"g{number}" for number in range(20)]
    calm = traffic(0, 2 * HOUR, 6000, group=groups)
    local = traffic(1.5 * HOUR, 2 * HOUR, 1000, FRIGHTENED, group="g0")
    everywhere = traffic(2 * HOUR, 3 * HOUR, 6000, FRIGHTENED, group=groups)
    told = [alert.group for alert in alerts(calm, local, everywhere)]
    assert (told[0], told[-1], len(told)) == ("g0", None, 3)


def burst(**fields):
    return traffic(10 * HOUR, 11 * HOUR, 300, {"fear": 1}, **fields)


@pytest.mark.parametrize(
    "noise",
    [
        burst()[:3] * 100,
        [
            post | {"text": f"RT @u{post['id']}: RUN, it's coming http://t.example/{post['id']}"}
            for post in burst()
        ],
        burst(author="one"),
        burst(uncalibrated=[["neutral"], ["neutral"], ["joy"]]),
        traffic(10 * HOUR, 12 * HOUR, 300, FRIGHTENED, model="b"),
        traffic(10 * HOUR, 12 * HOUR, 3000),
    ],
    ids=["duplicates", "reposts", "one author", "recalibration", "model swap", "more volume"],
)
def test_what_is_not_a_surge(alerts, noise):
    calm = traffic(0, 12 * HOUR, 100)
    assert alerts(calm, noise) == []
    assert alerts(calm, burst())


@pytest.mark.parametrize("absurd", ["2999-01-01", "1970-01-02", "2026-01-01", "soon", None])
def test_an_absurd_time_does_not_move_the_clock(alerts, absurd):
    calm, incident = traffic(0, 10 * HOUR, 100), burst()
    stray = [{"id": "stray", "time": absurd, "labels": ["joy"], "model": "a"}]
    assert [a.time for a in alerts(calm, stray, incident)] == [
        a.time for a in alerts(calm, incident)
    ]


def test_a_gap_in_the_feed_is_an_alert(alerts):
    [alert] = alerts(traffic(0, HOUR, 3600), traffic(2 * HOUR, 3 * HOUR, 3600))
    assert alert.kind == "silence" and alert.time.timestamp() - START < HOUR + 90


def test_the_order_of_a_file_does_not_matter(alerts):
    records = traffic(0, 10 * HOUR, 100) + burst()
    assert alerts(records[::-1]) == alerts(records) != []
