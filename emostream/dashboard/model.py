"""The dashboard's copy of the model. Alerts, the list and corrections all work without it."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import structlog

from emostream.classifier import Classifier
from emostream.dashboard.recorder import Recorder
from emostream.dashboard.store import names, posts
from emostream.dashboard.store.database import Connection, Database
from emostream.labels import EKMAN
from emostream.records import Post
from emostream.serving.live_model import LiveModel, open_live_model
from emostream.settings import Settings

log = structlog.get_logger()
_FIRST_TRY_SECONDS = 15
_RETRY_SECONDS = 60
_COMPARE_WITHIN_SECONDS = 600
_COMPARED_POSTS = range(200, 1000)


class OptionalModel:
    def __init__(self, settings: Settings, database: Database) -> None:
        # It only explains single posts, ranks a few hundred and reports on feedback.
        self._settings = settings.model_copy(update={"device": "cpu", "threads": 1})
        self._database = database
        self._live: LiveModel | None = None
        self._has_tried = asyncio.Event()
        self.problem: str | None = None
        """Why it did not load."""

    @property
    def classifier(self) -> Classifier | None:
        return self._live.classifier if self._live else None

    async def loaded(self) -> Classifier | None:
        """Waits for the first try, but only in the first seconds."""
        await self._has_tried.wait()
        return self.classifier

    async def labels(self) -> Sequence[str]:
        """The model's. Without it, the usual ones and any others that posts have had."""
        if classifier := await self.loaded():
            return classifier.labels
        return sorted({*EKMAN, *await self._database.read(names.known_names, "labels")})

    async def run(self) -> None:
        asyncio.get_running_loop().call_later(_FIRST_TRY_SECONDS, self._has_tried.set)
        while True:
            try:
                async with open_live_model(self._settings) as live:
                    self._live, self.problem = live, None
                    self._has_tried.set()
                    await live.run()
            except Exception as error:  # Whatever is wrong with it, alerts must go on.
                self._live, self.problem = None, str(error) or type(error).__name__
                log.error("cannot load the model; alerts go on without it", reason=self.problem)
            self._has_tried.set()
            await asyncio.sleep(_RETRY_SECONDS)

    async def compare_at_swaps(self, recorder: Recorder) -> None:
        """Labels the last posts from before a swap again, so that the rules can scale baselines."""
        compared = None
        while True:
            await asyncio.sleep(1)
            classifier = self.classifier
            if classifier is None or classifier.version == compared:
                continue
            earlier = await self._database.read(_posts_before_swap, classifier.version)
            if earlier is None:
                continue
            compared = classifier.version
            if len(earlier) >= _COMPARED_POSTS.start:
                again = await asyncio.to_thread(classifier.classify, [*map(as_post, earlier)])
                await self._database.write(
                    recorder.rules.compare_models,
                    earlier[0]["model"],
                    classifier.version,
                    [post.get("uncalibrated") or post["labels"] for post in earlier],
                    [post.uncalibrated or post.labels for post in again],
                )


def as_post(prediction: dict[str, Any]) -> Post:
    lang, group = (
        value if isinstance(value, str) else None
        for value in (prediction.get("lang"), prediction.get("group"))
    )
    return Post(posts.text_of(prediction), lang=lang, group=group)


def _posts_before_swap(db: Connection, version: str) -> list[dict[str, Any]] | None:
    """Those of the model that served before `version`. None until a post of `version` has come."""
    row = db.execute(
        "SELECT first_seq, arrival FROM models WHERE version = ?", [version]
    ).fetchone()
    if row is None:
        return None
    first_seq, arrival = row
    if time.time() - arrival > _COMPARE_WITHIN_SECONDS:
        return []
    query = "SELECT seq FROM posts WHERE seq < ? ORDER BY seq DESC LIMIT ?"
    last = posts.load(db, db.values(query, first_seq, _COMPARED_POSTS.stop))
    found = [post.prediction for post in last if posts.text_of(post.prediction)]
    return [post for post in found if post.get("model") and post["model"] == found[0].get("model")]
