"""`emostream trainer`: cycles on a cron schedule, or once."""

import asyncio
from datetime import UTC, datetime

import structlog
from croniter import croniter
from filelock import FileLock, Timeout

from emostream.errors import EmostreamError
from emostream.kafka.publisher import Outgoing, open_publisher
from emostream.kafka.topics import ensure_topics
from emostream.models.registry import write_atomically
from emostream.records import to_json
from emostream.settings import Settings
from emostream.trainer.retraining.cycle import Cycle
from emostream.trainer.retraining.gathering import gather_feedback, gather_traffic
from emostream.trainer.retraining.report import Report, render

log = structlog.get_logger()
KEPT_REPORTS = 100


async def run_trainer(settings: Settings, *, once: bool) -> None:
    if once:
        return print(await run_cycle(settings))
    if not croniter.is_valid(settings.schedule):
        raise EmostreamError("EMOSTREAM_SCHEDULE must be a cron expression, such as '0 3 * * *'")
    while True:
        due = croniter(settings.schedule, datetime.now(UTC)).get_next(datetime)
        log.info("waiting for the next cycle", due=due.isoformat())
        await asyncio.sleep((due - datetime.now(UTC)).total_seconds() + 0.1)
        try:
            log.info("cycle ended", outcome=await run_cycle(settings))
        except EmostreamError as error:  # The next cycle may find the cause gone.
            log.error("cycle failed", reason=str(error))


async def run_cycle(settings: Settings) -> str:
    """The system releases the lock when its holder dies, so a kill leaves nothing to clear."""
    lock = FileLock(settings.registry / "trainer.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        return "Nothing to do: another trainer is running a cycle."
    try:
        cycle = await asyncio.to_thread(Cycle, settings)
        topics = (settings.feedback_topic, settings.posts_topic, settings.reports_topic)
        await ensure_topics(settings, *topics)
        feedback = await gather_feedback(settings, cycle.labels)
        traffic = await gather_traffic(settings)
        log.info("cycle began", feedback=len(feedback), traffic=len(traffic))
        report = await asyncio.to_thread(cycle.run, feedback, traffic)
        await _file_report(report, settings)
        return report.reason
    finally:
        lock.release()


async def _file_report(report: Report, settings: Settings) -> None:
    report.html = render(report)
    folder = settings.registry / "reports"
    page = folder / f"{report.time:%Y%m%dT%H%M%SZ}.html"
    write_atomically(page, report.html.encode())
    for old in sorted(folder.glob("*.html"))[:-KEPT_REPORTS]:
        old.unlink()
    async with open_publisher(settings) as publisher:
        await publisher.publish([Outgoing(settings.reports_topic, to_json(report), lane=0)])
    log.info("report written", page=str(page), topic=settings.reports_topic)
