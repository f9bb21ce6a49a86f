"""The trainer's latest report."""

from contextlib import suppress
from typing import Any

import orjson

from emostream.kafka.reading import open_reader
from emostream.settings import Settings


class LatestReport:
    def __init__(self) -> None:
        self.summary: dict[str, Any] | None = None
        self.page = ""

    async def follow(self, settings: Settings) -> None:
        async with open_reader(settings, settings.reports_topic) as reader:
            await reader.seek_last(1)
            while True:
                for records in (await reader.poll(5)).values():
                    with suppress(orjson.JSONDecodeError):
                        report = orjson.loads(records[-1].value or b"")
                        if isinstance(report, dict):
                            self.page, self.summary = str(report.pop("html", "")), report
