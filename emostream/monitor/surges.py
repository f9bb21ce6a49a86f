"""The alert rules, the same for a live topic and for a file."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

from emostream.monitor.baseline import TICK_SECONDS, Baseline, Excess
from emostream.monitor.clock import EventClock
from emostream.monitor.incidents import Incidents, silence_alert, surge_alert
from emostream.monitor.recent import Recent
from emostream.monitor.sightings import Sighting
from emostream.records import Alert, Example
from emostream.text.fingerprint import text_core

MAX_STREAMS = 25_000
"""Baselines kept, one for each group and model. Past it, the longest unused is dropped."""
MAX_EMOTIONS = 64
REPOST_SECONDS = 6 * 3600
AUTHOR_SECONDS = 3600
OTHER_VOICES = 20
"""An author's next post with a label counts once this many others have, or after an hour."""
EXAMPLES = 5
_LATEST_POSTS = 2000
_LOCAL_SHARE = 2 / 3
_SOURCE_ODDS = 50

StreamKey = tuple[str, str | None]
"""A model's version and a group. Each model has its own baselines, so a swap is no surge."""


class SurgeRules:
    def __init__(self) -> None:
        self._texts, self._voices = Recent(), Recent()
        self._start_over()

    def _start_over(self) -> None:
        self.clock = EventClock()
        self._baselines: dict[StreamKey, Baseline] = {}
        self._incidents = Incidents()
        self._latest: dict[str, deque[Sighting]] = defaultdict(lambda: deque(maxlen=_LATEST_POSTS))
        self._tick_end = 0.0
        self._posts: Counter[StreamKey] = Counter()
        self._counts: dict[StreamKey, Counter[str]] = defaultdict(Counter)

    def see(self, sighting: Sighting) -> Iterator[Alert]:
        """Takes each post once: duplicates are dropped before this."""
        before, silence, gap = self.clock.now, self.clock.silence, self.clock.mean_gap
        for admitted in self.clock.admit(sighting):
            now = self.clock.now or 0.0
            if now >= self._tick_end:
                yield from self.close_tick()
                self._tick_end = now - now % TICK_SECONDS + TICK_SECONDS
            if before and gap and now - before > silence:
                yield silence_alert(before + silence, before, silence / gap)
            before = None
            if admitted.labels and not self._is_repost(admitted, now):
                self._count(admitted, now)
        if self.clock.is_lost:
            self._start_over()

    def close_tick(self) -> Iterator[Alert]:
        """Called when time moves on, and by the owner when posts stop coming."""
        now = self._tick_end
        surging: dict[str, dict[str | None, Excess]] = defaultdict(dict)
        for key, posts in self._posts.items():
            baseline = self._baselines.pop(key, None) or Baseline(now)
            self._baselines[key] = baseline
            rivals = 1 if key[1] is None else 2 * len(self._baselines)
            for emotion, excess in baseline.add_tick(now, posts, self._counts[key], rivals).items():
                surging[emotion][key[1]] = excess
        self._posts.clear()
        self._counts.clear()
        while len(self._baselines) > MAX_STREAMS:
            del self._baselines[next(iter(self._baselines))]
        for emotion, streams in surging.items():
            source = None
            is_new = None in streams and not self._incidents.is_open(now, emotion, None)
            if is_new and (found := self._source(now, emotion, streams)):
                source = found[0]
                streams.setdefault(*found)
            for group, excess in self._incidents.announce(now, emotion, streams, source):
                yield surge_alert(now, emotion, group, excess, self._examples(emotion, group))

    def _is_repost(self, sighting: Sighting, now: float) -> bool:
        if not (core := text_core(sighting.text or "")):
            return False
        seen_at = self._texts.swap(core, now)
        return seen_at is not None and abs(now - seen_at) < REPOST_SECONDS

    def _count(self, sighting: Sighting, now: float) -> None:
        emotions = [
            e for e in sighting.emotions if e in self._latest or len(self._latest) < MAX_EMOTIONS
        ]
        for group in {None, sighting.group}:
            if sighting.author and self._is_flooding(sighting, group, now):
                continue
            self._posts[sighting.model, group] += 1
            for emotion in emotions:
                self._counts[sighting.model, group][emotion] += 1
                if group is None:
                    self._latest[emotion].append(sighting)

    def _is_flooding(self, sighting: Sighting, group: str | None, now: float) -> bool:
        author, voices = sighting.author, self._voices
        turns = {label: voices.get(("turn", group, label)) or 0 for label in sighting.labels}
        for label, turn in turns.items():
            last_turn = voices.get(("turn of", group, label, author))
            if last_turn is not None and 0 <= turn - last_turn < OTHER_VOICES:
                last_time = voices.get(("time of", group, label, author))
                if last_time is not None and abs(now - last_time) < AUTHOR_SECONDS:
                    return True
        for label, turn in turns.items():
            voices.put(("turn", group, label), turn + 1)
            voices.put(("turn of", group, label, author), turn)
            voices.put(("time of", group, label, author), now)
        return False

    def _source(
        self, now: float, emotion: str, surging: dict[str | None, Excess]
    ) -> tuple[str, Excess] | None:
        """The one group, if any, that accounts for an overall surge.

        A group needs more evidence than the overall stream, so it may not be in surge yet. It is
        still the source if it holds far more of the posts than chance would give it.
        """
        overall = surging[None]
        latest = list(self._latest[emotion])[-overall.observed :]
        excess = len(latest) * (1 - overall.expected / overall.observed)
        counts = Counter(post.group for post in latest if post.group is not None)
        for group, count in counts.most_common():
            if count < _LOCAL_SHARE * excess:
                break
            own, whole = (self._baselines.get((latest[-1].model, g)) for g in (group, None))
            part = own.part_of(whole, emotion) if own and whole else 1.0
            is_known = group in surging or self._incidents.is_open(now, emotion, group)
            if is_known or _is_beyond_chance(count, len(latest), part):
                observed = overall.observed * count // len(latest)
                return group, Excess(overall.since, observed, overall.expected * part)
        return None

    def _examples(self, emotion: str, group: str | None) -> list[Example]:
        posts = [post for post in self._latest[emotion] if group in (None, post.group)]
        return [Example(post.id, post.text) for post in posts[-EXAMPLES:]]


def _is_beyond_chance(count: int, posts: int, part: float) -> bool:
    """By the likelihood ratio of the share that was seen to the usual `part`."""
    share = count / posts
    if share <= part:
        return False
    evidence = count * math.log(share / part)
    if count < posts:
        evidence += (posts - count) * math.log((1 - share) / (1 - part))
    return evidence >= math.log(_SOURCE_ODDS)
