"""Sample posts from an invented town, in 16 languages. They are model-written."""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from itertools import count

from emostream.records import Post

DISTRICTS = ("Riverside", "Old Town", "Harbor", "Hillcrest")
STREETS = (
    "Mill Bridge Market Station Church Orchard Canal Foundry Willow Ferry Quarry Abbey".split()
)
HISTORY = timedelta(minutes=55)
HISTORY_POSTS = 1500
POSTS_A_SECOND = 2
INCIDENT_SECONDS = range(12, 100)


def sample_posts() -> Iterator[list[Post]]:
    """A calm hour at once, for the baseline. Then live posts, and soon a flood in Riverside."""
    rng, numbers = random.Random(0), count(1)
    calm, flood = (_shuffled_forever(_lines(story), rng) for story in ("calm", "flood"))

    def post(lines: Iterator[str], at: datetime, district: str | None = None) -> Post:
        place = f"{rng.choice(STREETS)} {rng.choice(('Street', 'Road', 'Lane', 'Square'))}"
        text = next(lines).format(place=place, n=rng.randint(2, 40))
        return Post(text, f"demo-{next(numbers)}", at, group=district or rng.choice(DISTRICTS))

    start = datetime.now(UTC)
    ages = sorted((rng.random() for _ in range(HISTORY_POSTS)), reverse=True)
    yield [post(calm, start - HISTORY * age) for age in ages]
    for beat in count():
        time.sleep(1 / POSTS_A_SECOND)
        now = datetime.now(UTC)
        posts = [post(calm, now)] if rng.random() < 0.3 else []
        if beat // POSTS_A_SECOND in INCIDENT_SECONDS:
            posts.append(post(flood, now, DISTRICTS[0]))
        if posts:
            yield posts


def _lines(story: str) -> list[str]:
    paths = (files(__package__) / name for name in (f"{story}.txt", f"{story}_languages.txt"))
    return [line for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def _shuffled_forever(lines: list[str], rng: random.Random) -> Iterator[str]:
    while True:
        yield from rng.sample(lines, len(lines))
