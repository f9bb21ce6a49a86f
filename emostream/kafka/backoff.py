"""How long to wait before trying a service again."""

import random
from collections.abc import Iterator


def backoff(longest: float) -> Iterator[float]:
    """Endless pauses in seconds, doubling up to `longest`, and varied so that workers differ."""
    pause = 0.5
    while True:
        yield pause * random.uniform(0.8, 1)
        pause = min(2 * pause, longest)
