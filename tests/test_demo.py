from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from emostream import Classifier
from emostream.demo import samples
from emostream.monitor.baseline import TICK_SECONDS
from emostream.monitor.sightings import Sighting
from emostream.monitor.surges import SurgeRules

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
    predictions = Classifier.load().classify([post.text for post in posts])
    return list(zip(posts, predictions, strict=True))


@pytest.mark.parametrize("tenths", range(10))
@pytest.mark.parametrize("has_outsider", [False, True])
def test_the_flood_raises_its_alert_within_a_minute_whenever_it_starts(story, tenths, has_outsider):
    shift = TICK_SECONDS * tenths / 10
    seen = [
        Sighting(post.id, post.time.timestamp() + shift, post.group, None, post.text, p.labels, "")
        for post, p in story
    ]
    if has_outsider:
        seen.append(Sighting("o", START.timestamp() + 10, None, None, "so scared", ["fear"], ""))
    rules = SurgeRules()
    [alert] = [a for post in sorted(seen, key=lambda s: s.time) for a in rules.see(post)]
    assert (alert.emotion, alert.group) == ("fear", "Riverside")
    assert alert.time - START < timedelta(minutes=1)
