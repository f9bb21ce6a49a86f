"""The model that serves now. It changes when the registry does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import structlog

from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.models.bundle import SHIPPED, Bundle
from emostream.models.registry import SHIPPED_NAME, Registry
from emostream.serving.keeper import TableKeeper
from emostream.serving.shared_table import connect
from emostream.settings import Settings

log = structlog.get_logger()
_POLL_SECONDS = 1.0
_TABLE_WAIT_SECONDS = 5.0
_RETRY_SECONDS = 60.0


class LiveModel:
    """Read `keeper` once per batch: a swap then never falls inside one."""

    keeper: TableKeeper

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._registry = Registry(settings.registry)
        self._redis = connect(settings)
        self._keeping: asyncio.Task[None] | None = None
        self._wanted: Path | None = None
        self.failed_loads = 0

    @property
    def classifier(self) -> Classifier:
        return self.keeper.classifier

    async def start(self) -> None:
        """A worker that restarts while a bad version is promoted serves what the others kept."""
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
        clock = asyncio.get_running_loop().time
        retry_at = clock() + _RETRY_SECONDS
        while True:
            assert self._keeping
            if (await asyncio.wait([self._keeping], timeout=_POLL_SECONDS))[0]:
                return self._keeping.result()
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
            if is_due and wanted != self.keeper.classifier.bundle.folder:
                await self._try_serving(wanted)
                retry_at = clock() + _RETRY_SECONDS
            self._wanted = wanted

    async def close(self) -> None:
        if self._keeping:
            self._keeping.cancel()
            await asyncio.wait([self._keeping], timeout=0.5)
        if self._redis:
            await self._redis.aclose()

    async def _try_serving(self, folder: Path) -> bool:
        try:
            await self._serve(folder)
        except Exception as error:  # Whatever is wrong with it, the old model is still good.
            self.failed_loads += 1
            log.error("cannot load the promoted model", folder=str(folder), reason=str(error))
            return False
        return True

    async def _serve(self, folder: Path) -> None:
        keeper = TableKeeper(
            await asyncio.to_thread(self._load, folder), self._settings, self._redis
        )
        keeping = asyncio.create_task(keeper.run())
        with suppress(TimeoutError):
            await asyncio.wait_for(keeper.caught_up.wait(), _TABLE_WAIT_SECONDS)
        if self._keeping:
            self._keeping.cancel()
        self.keeper, self._keeping = keeper, keeping
        log.info("serving", model=keeper.classifier.version)

    def _load(self, folder: Path) -> Classifier:
        classifier = Classifier(
            Bundle.open(folder),
            self._settings.device,
            self._settings.threads,
            self._settings.reading,
        )
        classifier.prove()
        return classifier


@asynccontextmanager
async def open_live_model(settings: Settings) -> AsyncIterator[LiveModel]:
    model = LiveModel(settings)
    try:
        await model.start()
        yield model
    finally:
        await model.close()
