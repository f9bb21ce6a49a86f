"""Invented feeds on a fake clock. Times are seconds from `START`."""

import math
import random
from datetime import UTC, datetime
from itertools import count

from emostream.alerts import AlertRules, read_observation
from emostream.alerts.history import read_stored, replay

START = datetime(2025, 3, 3, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86_400
LIVE = 20 * HOUR
"""Posts an hour: 20 a second."""
CALM = {"neutral": 49, "joy": 30, "anger": 7, "surprise": 7, "sadness": 4, "fear": 2, "disgust": 1}
FRIGHTENED = CALM | {"fear": 65}
"""Fear is 40% of it."""
_NUMBERS = count()


def traffic(start, end, per_hour, mix=CALM, seed=0, **fields):
    """Predictions that arrive as they are written. A field's list is drawn from, and its function
    is called with the prediction."""
    rng, time, records = random.Random(seed * 1e9 + start + per_hour), start, []
    names, weights = list(mix), list(mix.values())
    while (time := time + rng.expovariate(per_hour / HOUR)) < end:
        id = f"p{next(_NUMBERS):09}"
        record = {
            "id": id,
            "time": START + time,
            "arrived": START + time + 0.2,
            "text": f"this is post {id} of many",
            "labels": rng.choices(names, weights),
            "model": "a",
        }
        for name, value in fields.items():
            is_drawn = isinstance(value, list)
            record[name] = (
                rng.choice(value) if is_drawn else value(record) if callable(value) else value
            )
        records.append(record)
    return records


def cycle(time, swing):
    return 1 + swing * math.sin(2 * math.pi * time / DAY)


def days(count, per_hour, swing=0.7, seed=0, **fields):
    """Calm days, with a cycle in volume and a smaller one in anger."""
    return [
        post
        for t in range(0, int(count * DAY), HOUR)
        for post in traffic(
            t,
            t + HOUR,
            per_hour * cycle(t, swing),
            CALM | {"anger": 7 * cycle(t, 0.3)},
            seed,
            **fields,
        )
    ]


def misdated(posts, seconds):
    return [post | {"time": post["time"] + seconds} for post in posts]


def delivered(posts, when):
    """`when` gives a post's arrival from its own time."""
    return [post | {"arrived": START + when(post["time"] - START)} for post in posts]


def observe(*parts):
    posts = sorted((post for part in parts for post in part), key=lambda post: post["arrived"])
    return [read_observation(post, post["arrived"]) for post in posts]


def notices(*parts, rules=None, wait=45):
    """All that the rules say of a topic, up to `wait` seconds after its last post."""
    posts = observe(*parts)
    return (rules or AlertRules()).step(posts, posts[-1].arrived + wait).notices


def alerts(*parts, **options):
    return [notice.alert for notice in notices(*parts, **options) if notice.change == "opened"]


def told(*parts, **options):
    """Each alert's emotion or tag, or else its kind."""
    return [alert.emotion or alert.kind for alert in alerts(*parts, **options)]


def file_alerts(*parts):
    posts = [post for part in parts for post in part]
    return list(replay(read_stored(post, line) for line, post in enumerate(posts)))


def watch(*parts, rules=None):
    """Steps once a second, as a dashboard does. Gives each alert with the second it was raised."""
    rules, posts, raised = rules or AlertRules(), observe(*parts), []
    at = 0
    for now in range(int(posts[0].arrived), int(posts[-1].arrived) + 30):
        first = at
        while at < len(posts) and posts[at].arrived <= now:
            at += 1
        step = rules.step(posts[first:at], now)
        raised += [(n.alert, now - START) for n in step.notices if n.change == "opened"]
    return raised


def seconds(moment):
    return moment.timestamp() - START
