"""The situation report's words. The page is made from the Markdown, so the two cannot differ."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from markdown_it import MarkdownIt

from emostream.dashboard.api.alerts import ShownAlert
from emostream.dashboard.api.timeline import Series
from emostream.dashboard.store.counts import ALL
from emostream.dashboard.store.selection import UNREAD, Filter
from emostream.dashboard.webhook import title

_POST_CHARACTERS = 500
# What Markdown or HTML could act on, and what a viewer would turn into a link or a mention.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&!#@$]|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.")
_STATES = {
    "acknowledged": "acknowledged it",
    "dismissed": "dismissed it as false",
    "new": "reopened it",
}


@dataclass(frozen=True, kw_only=True)
class Situation:
    where: Filter
    series: Series
    is_exact: bool
    is_known_group: bool
    usual_per_hour: float | None
    usual_shares: dict[str, float]
    usual_is_baseline: bool = False
    """Whether the usual shares are the alert rules' own, not those of the day before the range."""
    alerts: Sequence[ShownAlert]
    alerts_total: int
    terms: Sequence[str]
    groups: Sequence[tuple[str, int]]
    tags: Sequence[tuple[str, int]]
    posts: Sequence[dict[str, Any]]


def as_markdown(situation: Situation, zone: ZoneInfo) -> str:
    return "\n\n".join(_Writer(situation, zone).paragraphs()) + "\n"


def as_page(situation: Situation, zone: ZoneInfo) -> str:
    renderer = MarkdownIt("commonmark", {"html": False}).enable("table")
    heading = "<h2>Volume</h2>"
    body = renderer.render(as_markdown(situation, zone))
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Situation report</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<link rel="icon" href="../static/icon.svg">'
        '<link rel="stylesheet" href="../static/report.css">'
        '<script type="module" src="../static/report.js"></script>'
        '<nav><button id="print">Print</button> <a id="markdown">Download as Markdown</a></nav>'
        f"<main>{body.replace(heading, heading + _Writer(situation, zone).chart())}</main></html>"
    )


def plain(text: object) -> str:
    """On one line, and with nothing left that is markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))


class _Writer:
    def __init__(self, situation: Situation, zone: ZoneInfo) -> None:
        self._it, self._series, self._zone = situation, situation.series, zone
        self._start = max(self._series.start, situation.where.start / 1000)

    def paragraphs(self) -> Iterator[str]:
        it, where = self._it, self._it.where
        filters = {
            "Search": where.q,
            "Group": where.group,
            "Emotion": where.emotion,
            "Fine label": where.fine,
            "Tag": where.tag,
            "Language": where.lang,
            "Only": "posts that analysts labelled" if where.corrected else "",
            "Copies": "of one text" if where.fingerprint else "",
        }
        yield "# Situation report"
        yield f"**{self._when(self._start)} to {self._when(self._series.end)}**"
        if chosen := [f"- {name}: {plain(value)}" for name, value in filters.items() if value]:
            yield "\n".join(chosen)
        if not it.is_known_group:
            yield "**No post has had this group, so this report says nothing about it.**"
        if not it.is_exact:
            yield "The words of the phrase were matched in any order."
        yield from self._volume()
        yield from self._emotions()
        yield from self._alerts()
        if it.terms:
            yield "## Top terms"
            yield ", ".join(map(plain, it.terms))
        for heading, name, rows in (("Top groups", "Group", it.groups), ("Tags", "Tag", it.tags)):
            if rows:
                yield f"## {heading}"
                yield _table([name, "Posts"], ([plain(key), f"{n:,}"] for key, n in rows))
        yield from self._posts()
        yield "---"
        yield (
            f"Made by emostream on {self._when(time.time())}. Labels are a model's, unless an "
            "analyst corrected them. What the posts claim has not been checked."
        )

    def chart(self) -> str:
        counts = self._series.counts[ALL]
        width, most = 700 / len(counts), max(1, *counts)
        bars = "".join(
            f'<rect x="{at * width:.1f}" y="{120 - 100 * n / most:.1f}" width="{width * 0.85:.1f}" '
            f'height="{100 * n / most:.1f}"/>'
            for at, n in enumerate(counts)
        )
        return (
            f'<svg viewBox="0 0 700 140" role="img" aria-label="Posts over time">{bars}'
            f'<text y="12">At most {most:,} posts in {_duration(self._series.step)}</text>'
            f'<text y="136">{self._when(self._series.start)}</text>'
            f'<text x="700" y="136" text-anchor="end">{self._when(self._series.end)}</text></svg>'
        )

    def _volume(self) -> Iterator[str]:
        series, usual = self._series, self._it.usual_per_hour
        yield "## Volume"
        per_hour = series.total / max(1, series.end - self._start) * 3600
        sentences = [f"{series.total:,} posts, or {_rate(per_hour)} an hour."]
        if usual:
            sentences.append(f"Before this range, over up to a day, it was {_rate(usual)} an hour.")
        if most := max(series.counts[ALL]):
            peak = series.start + series.counts[ALL].index(most) * series.step
            step = _duration(series.step)
            sentences.append(f"The peak was {most:,} in {step}, from {self._when(peak)}.")
        if series.reaches_past_kept:
            sentences.append("Some posts of this range are no longer kept, so this may fall short.")
        yield " ".join(sentences)

    def _emotions(self) -> Iterator[str]:
        total, usual = self._series.total, self._it.usual_shares
        sums = {label: sum(row) for label, row in self._series.counts.items() if label != ALL}
        if not total:
            return
        yield "## Emotions"
        rows = []
        for label, count in sorted(sums.items(), key=lambda item: -item[1]):
            share, before = count / total, usual.get(label)
            change = f"{100 * (share - before):+.1f}" if before is not None else ""
            name = "not read" if label == UNREAD else plain(label)
            shown = "" if before is None else f"{before:.1%}"
            if count or before:
                rows.append([name, f"{count:,}", f"{share:.1%}", shown, change])
        yield _table(["Emotion", "Posts", "Share", "Usual", "Change in points"], rows)
        source = "the alert rules' baseline" if self._it.usual_is_baseline else "the day before"
        yield "A post can have several emotions. " + (
            f"The usual shares are from {source}."
            if usual
            else "There are too few earlier posts to say what is usual."
        )

    def _alerts(self) -> Iterator[str]:
        it = self._it
        yield "## Alerts"
        if not it.alerts:
            yield "No alert was raised for this range" + (" and group." if it.where.group else ".")
        if it.alerts_total > len(it.alerts):
            yield f"These are the last {len(it.alerts)} of {it.alerts_total:,}."
        for alert in it.alerts:
            place = f" in {alert.group}" if alert.group else ""
            mark = " (dismissed as false)" if alert.state == "dismissed" else ""
            yield f"### {plain(title(alert) + place)}{mark}"
            since, until = (self._when(at.timestamp()) for at in (alert.since, alert.until))
            span = (
                f"from {since}, with no end seen so far"
                if alert.status == "open"
                else f"from {since} to {until}"
            )
            counted = f"{alert.observed:,} posts, where {_rate(alert.expected)} would be usual,"
            terms = f" Top terms: {', '.join(map(plain, alert.terms))}." if alert.terms else ""
            yield (
                f"Raised on {self._when(alert.time.timestamp())}. "
                f"{'No posts' if alert.kind == 'silence' else counted} {span}.{terms}"
            )
            if alert.notes:
                yield "\n".join(
                    f"- On {self._when(note.time)}, {plain(note.by or 'someone')} "
                    f"{_STATES.get(note.state or '', 'noted')}"
                    + (f": {plain(note.text)}" if note.text else ".")
                    for note in alert.notes
                )

    def _posts(self) -> Iterator[str]:
        if self._it.posts:
            yield "## Telling posts"
        for post in self._it.posts:
            labels = ", ".join(post.get("correction") or post["labels"])
            facts = [self._when(post["filed_at"]), post.get("author"), post.get("group"), labels]
            facts += ["corrected"] if "correction" in post else []
            about = " · ".join(plain(fact) for fact in facts if fact)
            yield f"> {plain(post['text'][:_POST_CHARACTERS])}\n>\n> *{about}*"

    def _when(self, seconds: float) -> str:
        moment = datetime.fromtimestamp(seconds, self._zone)
        return f"{moment.day} {moment:%b %Y, %H:%M %Z}"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def _rate(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}"


def _duration(seconds: float) -> str:
    units = ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
    size, unit = next(pair for pair in units if seconds % pair[0] == 0)
    return f"{seconds / size:,.0f} {unit}{'s' if seconds > size else ''}"
