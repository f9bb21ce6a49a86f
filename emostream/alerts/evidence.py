"""What the tests of shares and of volume have in common.

Each is a CUSUM: it adds up how much likelier each tick's posts are if there has been a rise than
if there has not, and never goes below zero. It needs no window, so one rule serves 30 posts an hour
and 5,000 a second. A run is a stretch of ticks in which the evidence stays above zero. Its posts
are kept out of the baseline that they are tested against.
"""

import math
from dataclasses import dataclass

WEEKS_PER_FALSE_ALERT = 40
"""For fear and for volume, overall. All the groups together get a budget of the same order."""
NEW_NORMAL_SECONDS = 12 * 3600
"""A rise that lasts this long becomes the baseline."""
EVIDENCE_ABOVE_THRESHOLD = 2
"""Evidence is capped just above the threshold, so that it falls soon after a rise ends."""
HALF_SAMPLE = 100
_WEEK = 7 * 24 * 3600

Sample = list[tuple[str, str]]
"""The ids and groups of the first and the latest posts of a run."""


@dataclass(frozen=True, slots=True)
class Excess:
    """A run that has passed its threshold."""

    since: float
    observed: int
    expected: float
    usual: float
    """The usual share, or for volume the usual posts a second."""
    sample: Sample


def extend_sample(sample: Sample, more: Sample) -> None:
    sample += more
    del sample[HALF_SAMPLE:-HALF_SAMPLE]


def upper_bound(count: float) -> float:
    """The high end of a count's true mean, so that a thin baseline raises no alert."""
    return count + math.sqrt(count) + 2.5


def posts_per_false_alert(rate: float, streams: int) -> float:
    """For a stream of `rate` posts a second that shares its budget among `streams`."""
    margin = min(1 + 20 * rate, 20)  # A busy stream can afford one: it costs only seconds.
    return min(max(rate * _WEEK, 5000), _WEEK) * WEEKS_PER_FALSE_ALERT * margin * streams
