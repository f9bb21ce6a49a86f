"""Alerts as Slack-compatible messages."""

import asyncio
from typing import Any

import aiohttp
import structlog

from emostream.records import Alert

log = structlog.get_logger()
TIMEOUT_SECONDS = 10
RETRY_PAUSES = (1, 4, 15, 60)
_EXAMPLE_CHARACTERS = 280
# Slack's three escapes. Mattermost and Discord act on a plain "@name", so that is broken up too.
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})


def message(alert: Alert) -> dict[str, Any]:
    """What others wrote is only ever in `plain_text` blocks, which have no markup or mentions."""
    if alert.kind == "silence":
        headline = f"No posts since {alert.since:%Y-%m-%d %H:%M} UTC: the feed may be down"
    else:
        headline = (
            f"Surge in {alert.emotion}: {alert.observed} posts since {alert.since:%H:%M} UTC, "
            f"where {alert.expected:.1f} are usual"
        )
    lines = [headline, *([f"Group: {alert.group}"] if alert.group else [])]
    lines += [example.text[:_EXAMPLE_CHARACTERS] for example in alert.examples if example.text]
    blocks = [
        {
            "type": "section",
            "text": {"type": "plain_text", "text": line.translate(_INERT), "emoji": False},
        }
        for line in lines
    ]
    quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return {"text": headline.translate(_INERT), "blocks": blocks, **quiet}


async def notify(url: str, alert: Alert) -> bool:
    """The URL is a secret, so neither it nor an error that could hold it is logged."""
    timeout = aiohttp.ClientTimeout(TIMEOUT_SECONDS)
    for pause in (*RETRY_PAUSES, None):
        try:
            async with aiohttp.request(
                "POST", url, json=message(alert), timeout=timeout, allow_redirects=False
            ) as response:
                status: int | str = response.status
                if response.status < 300:
                    return True
                is_final = response.status < 500 and response.status not in (408, 429)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            status, is_final = type(error).__name__, False
        if is_final or pause is None:
            break
        await asyncio.sleep(pause)
    log.error("the webhook did not take an alert", id=alert.id, status=status)
    return False
