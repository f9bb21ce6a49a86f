"""The model that serves now. It changes when the registry does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import structlog

from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.models.bundle import SHIPPED, Bundle
from emostream.models.registry import SHIPPED_NAME, Registry
from emostream.serving.follower import FeedbackFollower
from emostream.serving.redis_cache import RedisCache, connect
from emostream.settings import Settings

log = structlog.get_logger()
_POLL_SECONDS = 1.0
_FEEDBACK_WAIT_SECONDS = 300.0
_RETRY_SECONDS = 60.0


class LiveModel:
    """Read `classifier` once for each batch: a swap then never falls inside one."""

    follower: FeedbackFollower

    def __init__(self, settings: Settings, follow_feedback: bool = True) -> None:
        """Without `follow_feedback`, it uses neither Kafka nor Redis."""
        self.ready = asyncio.Event()
        """Set once the classifier holds all feedback. It stays set, since a swap waits for that."""
        self.failed_loads = 0
        client = connect(settings) if follow_feedback else None
        self.cache = RedisCache(client, settings.feedback_topic) if client else None
        self._settings = settings
        self.follows_feedback = follow_feedback
        self._registry = Registry(settings.registry)
        self._following: asyncio.Future[None] | None = None
        self._wanted: Path | None = None

    @property
    def classifier(self) -> Classifier:
        return self.follower.classifier

    async def start(self) -> None:
        """Loads the model, without waiting for its feedback.

        A worker that restarts while a bad version is promoted serves what the others kept.
        """
        if self._settings.model:
            return await self._serve(self._settings.model)
        for version in reversed([SHIPPED_NAME, *self._registry.history()]):
            folder = self._registry.folder(version)
            self._wanted = self._wanted or folder
            if folder == SHIPPED:
                return await self._serve(folder)
            if await self._try_serving(folder):
                break
        return None

    async def run(self) -> None:
        """Follows the registry until cancelled. Raises if the serving model breaks."""
        clock = asyncio.get_running_loop().time
        retry_at = clock() + _RETRY_SECONDS
        while True:
            assert self._following
            if (await asyncio.wait([self._following], timeout=_POLL_SECONDS))[0]:
                return self._following.result()
            if self._settings.model:
                continue
            try:
                wanted = await asyncio.to_thread(self._registry.serving_folder)
            except (EmostreamError, OSError) as error:
                if clock() > retry_at:
                    log.error("cannot read the registry", reason=str(error))
                    retry_at = clock() + _RETRY_SECONDS
                continue
            is_due = wanted != self._wanted or clock() > retry_at
            if is_due and wanted != self.classifier.bundle.folder:
                await self._try_serving(wanted)
                retry_at = clock() + _RETRY_SECONDS
            self._wanted = wanted

    async def close(self) -> None:
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following], timeout=0.5)
        if self.cache:
            self.cache.close()

    async def _try_serving(self, folder: Path) -> bool:
        try:
            await self._serve(folder)
        except Exception as error:  # Whatever is wrong with it, the old model is still good.
            self.failed_loads += 1
            reason = str(error) or type(error).__name__
            log.error("cannot load the promoted model", folder=str(folder), reason=reason)
            return False
        return True

    async def _serve(self, folder: Path) -> None:
        classifier = await asyncio.to_thread(self._load, folder)
        caught_up = asyncio.Event() if self._following else self.ready
        follower = FeedbackFollower(classifier, self._settings, self.cache, caught_up)
        following: asyncio.Future[None]
        if self.follows_feedback:
            following = asyncio.create_task(follower.run())
        else:
            caught_up.set()
            following = asyncio.get_running_loop().create_future()
        if self._following:
            await _until_set(caught_up, following)
            self._following.cancel()
            self.ready.set()
        self.follower, self._following = follower, following
        log.info("serving", model=classifier.version)

    def _load(self, folder: Path) -> Classifier:
        settings = self._settings
        classifier = Classifier(
            Bundle.open(folder), settings.device, settings.threads, settings.reading, self.cache
        )
        classifier.smoke_test()
        return classifier


async def _until_set(event: asyncio.Event, task: asyncio.Future[None]) -> None:
    """Waits for `task` to set `event`. If it fails or is too slow, cancels it and raises."""
    try:
        async with asyncio.timeout(_FEEDBACK_WAIT_SECONDS):
            while not event.is_set():
                if (await asyncio.wait([task], timeout=0.05))[0]:
                    task.result()
    except BaseException:
        task.cancel()
        raise


@asynccontextmanager
async def open_live_model(
    settings: Settings, follow_feedback: bool = True
) -> AsyncIterator[LiveModel]:
    model = LiveModel(settings, follow_feedback)
    try:
        await model.start()
        yield model
    finally:
        await model.close()
