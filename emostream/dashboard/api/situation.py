"""The situation report: what a range of time held, for someone who was not watching."""

from dataclasses import replace
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
from aiohttp import web

from emostream.alerts import telling_posts, top_terms
from emostream.dashboard.api.alerts import with_notes
from emostream.dashboard.api.filters import Filters
from emostream.dashboard.api.routes import Route
from emostream.dashboard.api.shown import show
from emostream.dashboard.api.situation_text import Situation, as_markdown, as_page
from emostream.dashboard.api.timeline import series_of
from emostream.dashboard.parts import Parts
from emostream.dashboard.store import alerts, counts, names, posts
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.segments import DAY
from emostream.dashboard.store.selection import UNREAD, Filter, Selection

_SAMPLED_POSTS = 400
_FEWEST_USUAL_POSTS = 50
_MOST_ALERTS = 50


class SituationQuery(Filters):
    format: Literal["html", "markdown"] = "html"
    zone: ZoneInfo = ZoneInfo("UTC")
    """For the times in it, such as `Europe/Paris`."""


async def get_situation(parts: Parts, query: SituationQuery) -> web.Response:
    """A situation report on the posts that match, as a page that prints or as Markdown."""
    where = await query.checked(parts)
    situation = await parts.database.read(_gather, where)
    if not situation.usual_shares and where == Filter(where.start, where.end, group=where.group):
        # With too few earlier posts, the alert rules' own baseline is the next best thing.
        usual = parts.recorder.rules.usual_shares
        shares = await parts.database.write(usual, where.group or None)
        situation = replace(situation, usual_shares=shares, usual_is_baseline=True)
    if query.format == "html":
        return web.Response(text=as_page(situation, query.zone), content_type="text/html")
    headers = {"Content-Disposition": 'attachment; filename="situation-report.md"'}
    text = as_markdown(situation, query.zone)
    return web.Response(text=text, content_type="text/markdown", headers=headers)


def _gather(db: Connection, where: Filter) -> Situation:
    selection, rng = Selection(db, where), np.random.default_rng(0)
    series = series_of(selection)
    before = Selection(db, replace(where, start=max(0, where.start - DAY), end=where.start))
    has_usual = before.total >= _FEWEST_USUAL_POSTS
    first_before = min((times.min() for (times,) in before.columns("time")), default=0)

    sample, usual_sample = (
        show(db, posts.load(db, each.sample(_SAMPLED_POSTS, rng))) for each in (selection, before)
    )
    texts, usual_texts = ([p["text"] or "" for p in each] for each in (sample, usual_sample))
    terms = [term for term, _ in top_terms(texts, usual_texts, 12)]
    found, total = alerts.search(
        db, where.start / 1000, where.end / 1000, where.group, _MOST_ALERTS
    )
    surging = [alert.emotion for alert in reversed(found) if alert.emotion]
    label = where.tag or where.emotion or next(iter(surging), None)
    usual = dict(counts.tally(before, "labels", 100)) if has_usual else {}
    telling: list[Any] = telling_posts([post for post in sample if post["text"]], terms, label, 8)
    return Situation(
        where=where,
        series=series,
        is_exact=selection.is_exact,
        is_known_group=not where.group or bool(names.matching_ids(db, "group", where.group)),
        usual_per_hour=before.total / max(1000, where.start - int(first_before)) * 3_600_000
        if has_usual
        else None,
        usual_shares={name: n / before.total for name, n in usual.items() if name != UNREAD},
        alerts=with_notes(db, found[::-1]),
        alerts_total=total,
        terms=terms,
        groups=counts.tally(selection, "group", 10),
        tags=counts.tally(selection, "tags", 10),
        posts=telling,
    )


ROUTES = [Route("get", "/api/situation", get_situation, ["text/html", "text/markdown"])]
