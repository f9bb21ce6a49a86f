"""What the model makes of a post, and what feedback has done to it."""

import asyncio
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic import with_config

from emostream.classifier import Classifier
from emostream.dashboard.api.filters import Name
from emostream.dashboard.api.routes import Input, Route
from emostream.dashboard.api.shown import DOCUMENTED
from emostream.dashboard.parts import Parts
from emostream.feedback.report import FeedbackReport
from emostream.labels import known_labels

_REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'"


async def loaded_classifier(parts: Parts) -> Classifier:
    if classifier := await parts.model.loaded():
        return classifier
    reason = parts.model.problem or "it is still loading"
    raise web.HTTPServiceUnavailable(text=f"the model is not loaded: {reason}")


class ModelQuery(Input):
    group: Name | None = None
    """Whose competence table to give."""


@with_config(DOCUMENTED)
@dataclass
class Model:
    version: str
    labels: list[str]
    feedback: FeedbackReport
    retraining: dict[str, Any] | None
    """The trainer's latest report."""


async def get_model(parts: Parts, query: ModelQuery) -> Model:
    """How well the model does on the analysts' labels, before and after feedback."""
    classifier = await loaded_classifier(parts)
    report = await asyncio.to_thread(classifier.feedback_report, query.group)
    return Model(classifier.version, list(classifier.labels), report, parts.report.summary)


class ExplainBody(Input):
    text: str
    label: Name
    group: Name | None = None
    lang: Name | None = None


@with_config(DOCUMENTED)
@dataclass
class Explanation:
    words: list[tuple[str, float]]
    """Each word, or run of words, with its weight for the label in log-odds."""


async def explain_label(parts: Parts, body: ExplainBody) -> Explanation:
    """The words behind a label."""
    classifier = await loaded_classifier(parts)
    [label] = known_labels([body.label], classifier.labels)
    return Explanation(
        await asyncio.to_thread(classifier.explain, body.text, label, body.group, body.lang)
    )


async def get_retraining_report(parts: Parts, _: Input) -> web.Response:
    """The trainer's latest report, as a page."""
    if not parts.report.page:
        raise web.HTTPNotFound(text="no report yet")
    headers = {"Content-Security-Policy": _REPORT_POLICY}
    return web.Response(text=parts.report.page, content_type="text/html", headers=headers)


ROUTES = [
    Route("get", "/api/model", get_model),
    Route("post", "/api/explain", explain_label),
    Route("get", "/api/report", get_retraining_report, ["text/html"]),
]
