"""The running parts of a dashboard, and the chores that they share."""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from emostream.dashboard.delivery import OUTAGE, Delivery
from emostream.dashboard.following import FeedbackFollower, LatestReport, PredictionFollower
from emostream.dashboard.model import OptionalModel
from emostream.dashboard.recorder import Recorder
from emostream.dashboard.store import outbox, retention
from emostream.dashboard.store.database import Database
from emostream.kafka.publisher import Publisher
from emostream.runtime.lifecycle import run_together
from emostream.settings import Settings

TIDY_SECONDS = 5
OUTAGE_SECONDS = 120


@dataclass(frozen=True)
class Parts:
    settings: Settings
    database: Database
    recorder: Recorder
    publisher: Publisher
    predictions: PredictionFollower
    feedback: FeedbackFollower
    delivery: Delivery
    model: OptionalModel
    report: LatestReport

    async def run(self) -> None:
        await run_together(
            self.predictions.run(self.settings.emotions_topic),
            self.feedback.run(self.settings.feedback_topic, self.model.labels),
            self.delivery.run(),
            self.model.run(),
            self.model.compare_at_swaps(self.recorder),
            self.report.follow(self.settings),
            self._tidy(),
            self.tell_of_outages(),
        )

    async def _tidy(self) -> None:
        database, db, settings = self.database, self.database.writer, self.settings
        while True:
            drop = retention.drop_oldest_posts
            while await database.write(drop, db, self.recorder.posts, settings, time.time()):
                pass
            await database.write(retention.prune_the_rest, db, settings, time.time())
            await database.truncate_log()  # It holds the text of whatever was erased.
            await asyncio.sleep(TIDY_SECONDS)

    async def tell_of_outages(self) -> None:
        """While Kafka is away the rules cannot see, and only the webhook can say so."""
        database, was_away, unanswered = self.database, False, 0
        while True:
            answered_at = self.predictions.answered_at
            await asyncio.sleep(1)
            # Counted in turns of this loop, so that a pause of this process is no outage.
            unanswered = unanswered + 1 if self.predictions.answered_at == answered_at else 0
            is_away = unanswered >= OUTAGE_SECONDS
            if is_away != was_away and self.settings.secret("webhook_url"):
                since = f"{datetime.fromtimestamp(answered_at, UTC):%Y-%m-%d %H:%M} UTC"
                line = (
                    f"Kafka has not answered since {since}: no alert can be raised"
                    if is_away
                    else "Ended: Kafka answers again"
                )
                add, db = outbox.add, database.writer
                await database.write(add, db, "webhook", OUTAGE, line.encode(), time.time())
            was_away = is_away
