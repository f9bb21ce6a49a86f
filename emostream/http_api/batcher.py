"""Posts from many requests, classified together."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from emostream.records import Post, Prediction

BATCH_CHARACTERS = 64_000
"""About a third of a second's work, so a small request never waits long behind a large one."""
_POST_CHARACTERS = 32
"""What a post costs besides its text."""
_PAUSE_SECONDS = 0.001


class _Job(NamedTuple):
    posts: Sequence[Post]
    size: int
    answer: asyncio.Future[list[Prediction]]


class Batcher:
    """One batch runs at a time, in a thread. The requests that come meanwhile make the next."""

    def __init__(self, classify: Callable[[list[Post]], list[Prediction]]) -> None:
        self._classify = classify
        self._thread = ThreadPoolExecutor(1, "classify")
        self._waiting: deque[_Job] = deque()
        self._running: asyncio.Task[None] | None = None
        self._callers = 1

    async def classify(self, posts: Sequence[Post]) -> list[Prediction]:
        """Raises what the classifier raises on these posts, never on another caller's."""
        predictions = []
        for part, size in _parts(posts):
            job = _Job(part, size, asyncio.get_running_loop().create_future())
            self._waiting.append(job)
            if self._running is None:
                self._running = asyncio.create_task(self._run())
            predictions += await job.answer
        return predictions

    async def _run(self) -> None:
        while self._waiting:
            await self._await_callers()
            jobs = [self._waiting.popleft()]
            size = jobs[0].size
            while self._waiting and size < BATCH_CHARACTERS:
                jobs.append(self._waiting.popleft())
                size += jobs[-1].size
            await self._answer(jobs)
            self._callers = len(jobs) + len(self._waiting)
        self._running = None

    async def _await_callers(self) -> None:
        """Waits for as many callers as there were last time, for as long as more keep coming.

        Otherwise the first to come back would start a batch of one. A lone caller never waits.
        """
        seen = 0
        while seen < len(self._waiting) < self._callers:
            seen = len(self._waiting)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _answer(self, jobs: list[_Job]) -> None:
        posts = [post for job in jobs for post in job.posts]
        loop = asyncio.get_running_loop()
        try:
            predictions = await loop.run_in_executor(self._thread, self._classify, posts)
        except Exception as error:
            if len(jobs) > 1:
                for job in jobs:
                    await self._answer([job])
            elif not jobs[0].answer.cancelled():
                jobs[0].answer.set_exception(error)
            return
        start = 0
        for job in jobs:
            if not job.answer.cancelled():
                job.answer.set_result(predictions[start : start + len(job.posts)])
            start += len(job.posts)


def _parts(posts: Sequence[Post]) -> Iterator[tuple[Sequence[Post], int]]:
    """Runs of posts that each fill about one batch, with their sizes."""
    start = size = 0
    for end, post in enumerate(posts, 1):
        size += len(post.text) + _POST_CHARACTERS
        if size >= BATCH_CHARACTERS or end == len(posts):
            yield posts[start:end], size
            start, size = end, 0
