"""Posts from many requests, classified together."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from emostream.records import Post, Prediction

BATCH_CHARACTERS = 64_000
"""About a third of a second's work, so a small request never waits long behind a large one."""
_POST_CHARACTERS = 32
"""What a post costs besides its text."""
_ENOUGH_CHARACTERS = 8000
"""Past this size a batch gains little from more posts, so it waits for none."""
_LONGEST_WAIT_SECONDS = 0.01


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
        self._waiting_size = 0
        self._running: asyncio.Task[None] | None = None
        self._expected_callers = 1
        self._last_batch_seconds = 0.0
        self._is_gathered = asyncio.Event()

    async def classify(self, posts: Sequence[Post]) -> list[Prediction]:
        """One prediction for each post, in order. Another caller's bad post never fails it."""
        predictions = []
        for part, size in _parts(posts):
            job = _Job(part, size, asyncio.get_running_loop().create_future())
            self._waiting.append(job)
            self._waiting_size += size
            if self._has_enough():
                self._is_gathered.set()
            if self._running is None:
                self._running = asyncio.create_task(self._run())
            predictions += await job.answer
        return predictions

    async def _run(self) -> None:
        while self._waiting:
            await self._gather()
            jobs, size, started = [], 0, time.perf_counter()
            while self._waiting and size < BATCH_CHARACTERS:
                jobs.append(self._waiting.popleft())
                size += jobs[-1].size
            self._waiting_size -= size
            await self._answer(jobs)
            self._last_batch_seconds = time.perf_counter() - started
            self._expected_callers = len(jobs) + len(self._waiting)
        self._running = None

    async def _gather(self) -> None:
        """Waits a moment for as many callers as there were last time, so a lone one never waits.

        Otherwise the first to come back would start a small batch, which costs more for each post.
        """
        if not self._has_enough():
            self._is_gathered.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(self._last_batch_seconds, _LONGEST_WAIT_SECONDS)):
                    await self._is_gathered.wait()

    def _has_enough(self) -> bool:
        has_everyone = len(self._waiting) >= self._expected_callers
        return has_everyone or self._waiting_size >= _ENOUGH_CHARACTERS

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
