"""Alerts as Slack-compatible messages."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp

from emostream.alerts import Alert

TIMEOUT_SECONDS = 10
_EXAMPLE_CHARACTERS = 280
# Slack's three escapes. Mattermost and Discord act on a plain "@name", so that is broken up too.
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})


class Answer(NamedTuple):
    status: int | str
    """The HTTP status, or the name of an error. Never its message, which may hold the URL."""
    retry_after: float = 0

    @property
    def is_taken(self) -> bool:
        return isinstance(self.status, int) and self.status < 300

    @property
    def refuses_the_message(self) -> bool:
        """Other failures, such as a 404, can be mended by the time of a later try."""
        return self.status in (400, 413, 422)


def title(alert: Alert) -> str:
    if alert.kind == "surge":
        return f"Surge in {'the tag ' if alert.is_tag else ''}{alert.emotion}"
    return "Rise in volume" if alert.kind == "volume" else "Silence"


def alert_lines(alert: Alert) -> list[str]:
    since, until = (f"{moment:%Y-%m-%d %H:%M}" for moment in (alert.since, alert.until))
    counted = f"{alert.observed} posts"
    usual = f"where {alert.expected:.1f} are usual"
    if alert.kind == "silence" and alert.status == "open":
        return [f"No posts since {since} UTC: the feed may be down"]
    if alert.kind == "silence":
        return [f"Ended: posts are arriving again since {until} UTC"]
    group = [f"Group: {alert.group}"] if alert.group else []
    if alert.status == "ended":
        return [f"Ended: {title(alert)}, {counted} from {since} to {until} UTC, {usual}", *group]
    terms = [f"Top terms: {', '.join(alert.terms)}"] if alert.terms else []
    examples = [example.text[:_EXAMPLE_CHARACTERS] for example in alert.examples if example.text]
    return [f"{title(alert)}: {counted} since {since} UTC, {usual}", *group, *terms, *examples]


def message(lines: list[str]) -> dict[str, Any]:
    """What others wrote is only ever in `plain_text` blocks, which have no markup or mentions."""
    inert = [line.translate(_INERT)[:3000] for line in lines if line.strip()]
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": line, "emoji": False}}
        for line in inert
    ]
    quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return {"text": inert[0], "blocks": blocks, **quiet}


async def post(url: str, lines: list[str]) -> Answer:
    """One try, through the proxy that the usual variables name."""
    timeout = aiohttp.ClientTimeout(TIMEOUT_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.post(url, json=message(lines), allow_redirects=False) as response,
        ):
            return Answer(response.status, _seconds(response.headers.get("Retry-After", "")))
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return Answer(type(error).__name__)


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    return 0
