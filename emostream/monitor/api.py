"""What the page asks for. It polls, so a slow browser only ever delays itself."""

import asyncio
import math
import random
import time
from dataclasses import dataclass, replace
from typing import Any

from aiohttp import web

from emostream.errors import EmostreamError, UnreadableError
from emostream.kafka.publisher import Outgoing, Publisher, feedback_record
from emostream.monitor.alerting import Alerter
from emostream.monitor.insight import telling_terms, word_weights
from emostream.monitor.reports import LatestReport
from emostream.monitor.spreadsheet import csv_header, csv_rows
from emostream.monitor.store import GROUP_STEP_SECONDS, PINNED_POSTS, Filter, Store, alert_filter
from emostream.monitor.watch import HISTORY_SECONDS, Watch
from emostream.records import to_json
from emostream.serving.live_model import LiveModel
from emostream.settings import Settings
from emostream.sources.decoding import decode
from emostream.sources.reader import to_feedback, to_post

_STEPS = (5, 10, 30, 60, 120, 300, 900, 1800, 3600, 7200)
_MOST_STEPS = 100
_PAGE_POSTS = 50
_QUEUE_POSTS = 20
_SEND_SECONDS = 10
_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Api:
    settings: Settings
    store: Store
    watch: Watch
    alerter: Alerter
    model: LiveModel
    reports: LatestReport
    publisher: Publisher

    def install(self, app: web.Application) -> None:
        for name in ("overview", "posts", "alert", "queue", "groups", "table", "report", "export"):
            app.router.add_get(f"/api/{name}", getattr(self, name))
        for name in ("feedback", "withdraw", "explain"):
            app.router.add_post(f"/api/{name}", getattr(self, name))

    async def overview(self, request: web.Request) -> web.Response:
        where = self._filter(request)
        end = self.watch.now
        steps = [step for step in _STEPS if not where.group or step >= GROUP_STEP_SECONDS]
        step = next((s for s in steps if (end - where.start) / s <= _MOST_STEPS), steps[-1])
        start = where.start - where.start % step
        arrival = self.watch.last_arrival
        return _json(
            labels=self.model.keeper.classifier.labels,
            start=start,
            end=end,
            step=step,
            series=self.store.series(replace(where, start=start, end=end), step),
            alerts=list(self.alerter.alerts)[::-1][:100],
            models=self.watch.models,
            catching_up=self.watch.is_catching_up,
            silent=self.watch.is_silent,
            idle_seconds=arrival and time.time() - arrival,
        )

    async def posts(self, request: web.Request) -> web.Response:
        found = self.store.posts(
            self._filter(request), _PAGE_POSTS, int(_number(request, "after", 0))
        )
        return _json(posts=found, last=self.store.last_seq)

    async def alert(self, request: web.Request) -> web.Response:
        alert = next((a for a in self.alerter.alerts if a.id == request.query.get("id")), None)
        if alert is None:
            raise web.HTTPNotFound(text="no such alert")
        where = alert_filter(alert)
        posts = self.store.posts(where, PINNED_POSTS) if alert.kind == "surge" else []
        earlier = self.store.posts(Filter(alert.group, end=where.start), 2000)
        return _json(posts=posts[::-1][:100], terms=telling_terms(posts, earlier))

    async def queue(self, request: web.Request) -> web.Response:
        """A fair sample of recent posts, less those that have feedback."""
        known = self.model.keeper.classifier.ledger.entries
        recent = self.store.posts(self._filter(request), 2000)
        fresh = [
            p for p in recent if p["labels"] and p.get("text") and str(p.get("id")) not in known
        ]
        return _json(posts=random.sample(fresh, min(len(fresh), _QUEUE_POSTS)))

    async def groups(self, request: web.Request) -> web.Response:
        return _json(groups=self.store.groups(request.query.get("group", "")))

    async def table(self, _: web.Request) -> web.Response:
        classifier = self.model.keeper.classifier
        table, evidence = classifier.table, classifier.ledger.evidence()
        counts = (
            [0] * len(classifier.labels) if evidence is None else evidence.truth.sum(0).tolist()
        )
        return _json(
            model=classifier.version,
            labels=classifier.labels,
            regions=classifier.ensembles[0].starting_table.regions,
            competence=table.competence.tolist(),
            weights=table.weights.mean(2).tolist(),
            recalibration=table.recalibration.strength,
            feedback=len(classifier.ledger),
            feedback_by_label=counts,
            report=self.reports.summary,
        )

    async def report(self, _: web.Request) -> web.Response:
        if not self.reports.page:
            raise web.HTTPNotFound(text="no report yet")
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return web.Response(text=self.reports.page, content_type="text/html", headers=headers)

    async def export(self, request: web.Request) -> web.StreamResponse:
        where, labels = self._filter(request), self.model.keeper.classifier.labels
        response = web.StreamResponse(
            headers={
                "Content-Type": "text/csv; charset=utf-8",
                "Content-Disposition": 'attachment; filename="emostream.csv"',
            }
        )
        await response.prepare(request)
        await response.write(csv_header(labels))
        before = self.store.last_seq + 1
        while page := self.store.posts(where, 500, before=before):
            await response.write(csv_rows(page, labels))
            before = page[-1]["seq"]
            await asyncio.sleep(0)
        return response

    async def feedback(self, request: web.Request) -> web.Response:
        values = await _body(request, "id", "text")
        feedback = to_feedback(values, "", self.model.keeper.classifier.labels)
        return await self._send(feedback_record(feedback, self.settings.feedback_topic))

    async def withdraw(self, request: web.Request) -> web.Response:
        id = to_post(await _body(request, "id") | {"text": ""}).id or ""
        return await self._send(Outgoing(self.settings.feedback_topic, None, id.encode()))

    async def explain(self, request: web.Request) -> web.Response:
        values = await _body(request, "text", "label")
        classifier, text = self.model.keeper.classifier, to_post(values).text
        return _json(words=await asyncio.to_thread(word_weights, classifier, text, values["label"]))

    async def _send(self, record: Outgoing) -> web.Response:
        try:
            await asyncio.wait_for(self.publisher.publish([record]), _SEND_SECONDS)
        except (EmostreamError, TimeoutError) as error:
            raise web.HTTPServiceUnavailable(text=str(error) or "Kafka does not answer") from None
        return _json(saved=True)

    def _filter(self, request: web.Request) -> Filter:
        seconds = min(_number(request, "seconds", 3600), HISTORY_SECONDS)
        return Filter(
            request.query.get("group"), request.query.get("emotion"), self.watch.now - seconds
        )


@web.middleware
async def bad_input(request: web.Request, handler: Any) -> Any:
    try:
        return await handler(request)
    except UnreadableError as error:
        raise web.HTTPBadRequest(text=str(error)) from None


async def _body(request: web.Request, *needed: str) -> dict[str, Any]:
    body = decode(await request.read())
    if not isinstance(body, dict) or not all(
        isinstance(body.get(n), str) and body[n].strip() for n in needed
    ):
        raise UnreadableError(f"send a JSON object with {' and '.join(needed)}")
    return body


def _number(request: web.Request, name: str, default: float) -> float:
    try:
        value = float(request.query.get(name, default))
    except ValueError:
        value = math.nan
    if not 0 <= value < 2**53:
        raise UnreadableError(f"{name} must be a number, 0 or more")
    return value


def _json(**fields: Any) -> web.Response:
    return web.Response(body=to_json(fields), content_type="application/json")
