"""How soon the alert rules notice real crises, beside a plain volume rule and a plain share rule.

Each CrisisLex event is spliced into off-topic tweets at several strengths. A strength is the
event's posts over the off-topic ones in its first three hours; the event's clock is stretched to
reach it. In order of name, the first half of the events is for choosing constants, and the second
for reporting. The plain rules get the constants that are fastest on the first half among those with
no more false alerts there than the product.
"""

import csv
import gzip
import random
import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import product
from statistics import median_high

import numpy as np

from benchmarks.common import arguments, machine, row, table
from emostream import Classifier
from emostream.alerts import AlertRules, read_observation
from emostream.alerts.incidents import QUIET_SECONDS
from emostream.labels import EKMAN, NEUTRAL
from emostream.settings import load_settings

HOUR, DAY = 3600, 86_400
STRENGTHS = (0.5, 1, 2, 4)
STRENGTH_SECONDS = 3 * HOUR
DEADLINE = 6 * HOUR
EVENT_POSTS = 1200
SIMULATED_DAYS = 60
EMOTIONS = [label for label in EKMAN if label != NEUTRAL]
BOSTON_BOMBS = datetime(2013, 4, 15, 18, 49, tzinfo=UTC).timestamp()


def read_events(data):
    """Each event's on-topic posts, and the off-topic ones of those that have any."""
    events, off_topic = defaultdict(list), defaultdict(list)
    for path in [*sorted(data.glob("crisislex/*.csv")), data / "text/crisislex_t26.csv.gz"]:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            for number, line in enumerate(csv.DictReader(file)):
                name = line.get("group", path.stem)
                written = datetime.fromisoformat(line["created_at"]).timestamp()
                post = {"id": f"{name}-{number}", "time": written, "text": line["text"]}
                (off_topic if line.get("topic") == "off-topic" else events)[name].append(post)
    for posts in [*events.values(), *off_topic.values()]:
        posts.sort(key=time_of)
    return dict(events), dict(off_topic)


def time_of(post):
    return post["time"]


def times_of(posts):
    return np.array([post["time"] for post in posts])


def from_onset(posts):
    """From the first post that begins a run of five at a third of the pace of the busiest hour,
    in an hour that keeps that pace."""
    times = times_of(posts)
    in_next_hour = np.searchsorted(times, times + HOUR) - np.arange(len(times))
    pace = in_next_hour.max() / 3
    is_onset = (in_next_hour[:-5] >= pace) & (times[5:] - times[:-5] <= 5 * HOUR / pace)
    return posts[is_onset.argmax() :][:EVENT_POSTS]


def add_labels(posts):
    predictions = Classifier.load(load_settings().model).classify([post["text"] for post in posts])
    for post, prediction in zip(posts, predictions, strict=True):
        post["labels"] = prediction.labels


def spliced(event, calm, onset, strength):
    calm_posts = sum(onset <= post["time"] < onset + STRENGTH_SECONDS for post in calm)
    ages = times_of(event) - event[0]["time"]
    ages *= STRENGTH_SECONDS / ages[min(round(strength * calm_posts), len(ages) - 1)]
    moved = [post | {"time": onset + age} for post, age in zip(event, ages.tolist(), strict=True)]
    return sorted((p for p in calm + moved if p["time"] < onset + DEADLINE), key=time_of)


def with_repost_bursts(calm):
    """Once a day, one post goes round 100 times in half an hour."""
    rng, copies = random.Random(0), []
    for start in np.arange(calm[0]["time"] + DAY, calm[-1]["time"] - DAY / 2, DAY).tolist():
        start += rng.uniform(0, DAY / 2)
        post = rng.choice(calm)
        for number in range(100):
            copy = {"id": f"{post['id']}-{number}", "text": f"RT @user: {post['text']}"}
            copies.append(post | copy | {"time": start + rng.uniform(0, HOUR / 2)})
    return sorted(calm + copies, key=time_of)


def simulated_calm(calm):
    """Two months with a real stream's daily cycle and mix of labels, and no incident."""
    rng, times = np.random.default_rng(0), times_of(calm)
    hourly = np.bincount((times % DAY // HOUR).astype(int)) * DAY / (times[-1] - times[0])
    hours = np.repeat(np.arange(SIMULATED_DAYS * 24), rng.poisson(np.tile(hourly, SIMULATED_DAYS)))
    moments = times[0] // DAY * DAY + np.sort(hours + rng.random(len(hours))) * HOUR
    drawn = zip(moments.tolist(), rng.integers(len(calm), size=len(hours)), strict=True)
    return [{"time": moment, "labels": calm[at]["labels"]} for moment, at in drawn]


class Feed(list):
    """Posts in time order, with the running totals of all of them and of each emotion."""

    def __init__(self, posts):
        super().__init__(posts)
        self.times = times_of(posts)
        marks = [[1, *(emotion in post["labels"] for emotion in EMOTIONS)] for post in posts]
        self.totals = np.cumsum([[0] * len(marks[0]), *marks], axis=0)


class Half:
    """Calm streams, and each event in each of them at each strength."""

    def __init__(self, events, calm):
        self.events, self.calm = events, [Feed(posts) for posts in calm]
        self.bursty = [Feed(with_repost_bursts(posts)) for posts in calm]
        self.simulated = [Feed(simulated_calm(posts)) for posts in calm]
        self.splices = []
        for number, event in enumerate(events):
            posts = calm[number % len(calm)]
            onset = posts[0]["time"] + 40 * HOUR + number * 7 % 24 * HOUR
            self.splices += [(s, onset, Feed(spliced(event, posts, onset, s))) for s in STRENGTHS]

    def delays(self, rule):
        """In minutes, by strength. A miss is infinite."""
        delays = defaultdict(list)
        for strength, onset, posts in self.splices:
            after = [fired - onset for fired in rule(posts) if onset < fired <= onset + DEADLINE]
            delays[strength].append(min(after, default=np.inf) / 60)
        return delays

    def mean_delay(self, delays):
        """A miss counts as the deadline."""
        return np.minimum(list(delays.values()), DEADLINE / 60).mean()


def false_alerts(rule, streams):
    return sum(len(rule(posts)) for posts in streams)


def alerts_of(posts):
    observed = [read_observation(post, post["time"]) for post in posts]
    notices = AlertRules().step(observed, posts[-1]["time"] + 30).notices
    return [notice.alert for notice in notices if notice.change == "opened"]


def emostream_rule(posts):
    return [alert.time.timestamp() for alert in alerts_of(posts)]


def plain_rule(is_share, window, factor, least):
    """Fires when a window has `least` posts, and `factor` times the volume of the day before it,
    or that day's share of an emotion. Like the product, it fires once for each incident."""

    def rule(posts):
        times, totals = posts.times, posts.totals[:, 1:] if is_share else posts.totals[:, :1]
        end = np.arange(1, len(times) + 1)
        start, day_start = (np.searchsorted(times, times - window - back) for back in (0, DAY))
        counts, usual = totals[end] - totals[start], totals[start] - totals[day_start]
        if is_share:
            scale = (end - start) / np.maximum(start - day_start, 1)
        else:
            scale = window / np.maximum(times - window - times[day_start], 1)
        is_high = (counts >= np.maximum(least, factor * usual * scale[:, None])).any(axis=1)
        high = times[is_high & (times > times[0] + DAY / 2)]
        return high[np.diff(high, prepend=-np.inf) >= QUIET_SECONDS].tolist()

    return rule


def best_plain_rule(is_share, half, allowed):
    grid = product((900, 1800, 3600, 7200), (1.5, 2, 2.5, 3, 4, 6), (5, 10, 15, 20, 30))
    calm = half.calm + half.simulated
    quiet = [p for p in grid if false_alerts(plain_rule(is_share, *p), calm) <= allowed]
    best = min(quiet, key=lambda p: half.mean_delay(half.delays(plain_rule(is_share, *p))))
    window, factor, least = best
    name = (
        f"Plain {'share' if is_share else 'volume'}: {factor}× in {window // 60} min, {least} posts"
    )
    return name, plain_rule(is_share, *best)


def report(title, half, rules):
    calm_days = sum(posts[-1]["time"] - posts[0]["time"] for posts in half.calm) / DAY
    print(f"\n{title}: {len(half.events)} events and {calm_days:.0f} calm days.")
    print("Each strength has the median delay in minutes, and the events missed in 6 hours.")
    strengths = [f"Strength {strength}" for strength in STRENGTHS]
    table(
        "Rule",
        *strengths,
        "Mean delay",
        "Missed",
        "False alerts",
        "With daily repost bursts",
        f"In {SIMULATED_DAYS * len(half.calm)} simulated days",
    )
    for name, rule in rules:
        delays = half.delays(rule)
        medians = [np.median(delays[strength]) for strength in STRENGTHS]
        missed = [np.isinf(delays[strength]).sum() for strength in STRENGTHS]
        row(
            name,
            *(
                f"{m:.0f} ({n})".replace("inf", "never")
                for m, n in zip(medians, missed, strict=True)
            ),
            f"{half.mean_delay(delays):.0f}",
            f"{sum(missed)} of {len(half.splices)}",
            false_alerts(rule, half.calm),
            false_alerts(rule, half.bursty),
            false_alerts(rule, half.simulated),
        )


def report_boston(posts):
    table("Boston, as recorded: alert", "Minutes after the bombs")
    for alert in alerts_of([post for post in posts if post["time"] < BOSTON_BOMBS + 3 * HOUR]):
        row(alert.emotion or alert.kind, f"{(alert.time.timestamp() - BOSTON_BOMBS) / 60:.0f}")


def report_speed(posts, count=400_000, per_second=20_000):
    """The worst case: every text and author is new. It saves after each step of 2,000 posts."""
    table("Groups", "µs a post to read", "To judge", "To save", "Snapshot, MB", "Restore, s")
    for groups in (1, 10_000):
        rng, rules, saved, spent = random.Random(0), AlertRules(), [], np.zeros(3)
        for first in range(0, count, 2000):
            batch = [
                {
                    "id": f"post-{number}",
                    "time": datetime.fromtimestamp(1e9 + number / per_second, UTC).isoformat(),
                    "text": f"{number} {post['text']}",
                    "labels": post["labels"],
                    "author": f"author-{number}",
                    "group": f"group-{rng.randrange(groups)}",
                }
                for number, post in enumerate(rng.choices(posts, k=2000), first)
            ]
            marks = [time.process_time()]
            observed = [read_observation(post, 1e9 + (first + 2000) / per_second) for post in batch]
            marks.append(time.process_time())
            rules.step(observed)
            marks.append(time.process_time())
            is_snapshot, data = rules.save()
            saved = [data] if is_snapshot else [*saved, data]
            spent += np.diff([*marks, time.process_time()])
        started = time.process_time()
        AlertRules.restore(saved)
        restoring = time.process_time() - started
        each = [f"{seconds / count * 1e6:.1f}" for seconds in spent]
        row(f"{groups:,}", *each, f"{len(saved[0]) / 1e6:.0f}", f"{restoring:.1f}")


def load(data):
    """The two halves, and Boston as it was recorded."""
    events, calm = read_events(data)
    boston = sorted(events["boston_bombings"] + calm["boston_bombings"], key=time_of)
    boston = [post for post in boston if post["time"] < BOSTON_BOMBS + 3 * HOUR]
    # On the days of the bombs and of the manhunt, even Boston's off-topic posts are not calm.
    first, last = (datetime(2013, 4, day, tzinfo=UTC).timestamp() for day in (16, 19))
    calm["boston_bombings"] = [p for p in calm["boston_bombings"] if first <= p["time"] < last]
    events = {name: from_onset(posts) for name, posts in sorted(events.items())}
    used = [boston, *events.values(), *calm.values()]
    add_labels(list({post["id"]: post for posts in used for post in posts}.values()))
    # The two collections share three crises, whose two samples must fall in the same half.
    crisis = {name: name.lower().lstrip("0123456789_") for name in events}
    middle = median_high(set(crisis.values()))
    halves = [[n for n in events if (crisis[n] < middle) == is_first] for is_first in (True, False)]
    return boston, *(
        Half([events[name] for name in names], [calm[name] for name in names if name in calm])
        for names in halves
    )


def main():
    boston, choosing, reporting = load(arguments(__doc__).data)
    print(machine())
    rules = [("emostream", emostream_rule)]
    allowed = false_alerts(emostream_rule, choosing.calm + choosing.simulated)
    rules += [best_plain_rule(is_share, choosing, allowed) for is_share in (False, True)]
    report("The half that constants were chosen on", choosing, rules)
    report("The other half", reporting, rules)
    report_boston(boston)
    report_speed(boston)


if __name__ == "__main__":
    main()
