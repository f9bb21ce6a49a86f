"""Delivery, merging partitions and comparing models, in this process."""

import asyncio
import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from emostream.alerts import Alert, Example
from emostream.dashboard import delivery, parts, webhook
from emostream.dashboard.following import Merger
from emostream.dashboard.model import OptionalModel
from emostream.dashboard.store import outbox
from emostream.kafka.record import Record
from emostream.records import to_json
from emostream.settings import Settings
from tests.dashboard.support import HOSTILE, START, prediction, traffic
from tests.support.servers import free_port


def surge(emotion, **more):
    times = dict.fromkeys(("time", "since", "until"), datetime.fromtimestamp(START, UTC))
    return Alert(id=emotion, kind="surge", emotion=emotion, observed=9, expected=1, **times, **more)


def run_until(work, condition):
    async def run():
        task = asyncio.create_task(work)
        async with asyncio.timeout(60):
            while not (condition() or task.done()):
                await asyncio.sleep(0.02)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())


def deliver(store, url, alerts, outcomes, created=None):
    for alert in alerts:
        outbox.add(store.db, "webhook", alert.id, to_json(alert), created or time.time())
    sender = delivery.Delivery(Settings(webhook_url=url), store.database, None)
    calls = sender.webhook_calls
    run_until(sender.run(), lambda: calls["delivered"] + calls["dropped"] == outcomes)
    return +calls


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(delivery, "_PAUSES", (0,))


def test_a_failing_alert_holds_back_no_other_and_waits_as_it_is_told(store, hook):
    def answer(text):
        is_first = not any("fear" in call.body["text"] for call in hook.calls)
        return (429, {"Retry-After": "1"}) if "fear" in text and is_first else (200, {})

    hook.answer = answer
    deliver(store, hook.url, [surge("fear"), surge("fear", status="ended"), surge("anger")], 3)
    assert [text.split(":")[0] for text in hook.taken()] == [
        "Surge in anger",
        "Surge in fear",
        "Ended",
    ]
    refused, retried, _ = (call.time for call in hook.calls if "fear" in call.body["text"])
    assert retried - refused >= 1


def test_the_webhook_is_called_through_the_proxy_with_text_that_stays_text(
    store, hook, monkeypatch
):
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", hook.origin)
    store.add([prediction("p", HOSTILE, START)])
    url = f"http://127.0.0.1:{free_port()}/only-through-the-proxy"
    deliver(store, url, [surge("fear", group="<!here>", examples=[Example("p", None)])], 1)
    [call] = hook.calls
    sent = json.dumps(call.body)
    assert call.path == url and "terrified" in sent
    assert not any(markup in sent for markup in ("<!", "@here", "<img"))


def test_a_webhook_that_never_answers_is_given_up_after_a_day(store, hook, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.1)
    hook.answer = lambda _: time.sleep(0.5) or (200, {})
    yesterday = time.time() - delivery.GIVE_UP_SECONDS
    assert deliver(store, hook.url, [surge("fear")], 1, yesterday) == {"dropped": 1}


def test_an_outage_of_kafka_is_told_to_the_webhook_once(store, monkeypatch):
    monkeypatch.setattr(parts, "OUTAGE_SECONDS", 1)
    follower = SimpleNamespace(answered_at=START)
    settings = Settings(webhook_url="unused")
    running = parts.Parts(settings, store.database, None, None, follower, None, None, None, None)

    def told():
        lines = store.db.values("SELECT CAST(body AS TEXT) FROM outbox ORDER BY id")
        follower.answered_at += bool(lines)
        return lines

    run_until(running.tell_of_outages(), lambda: len(told()) == 2)
    assert [line[:22] for line in told()] == ["Kafka has not answered", "Ended: Kafka answers a"]


def test_partitions_are_merged_by_arrival_and_none_runs_ahead_of_an_unread_one():
    def records(partition, *times):
        return [Record("t", partition, 0, time, None, None) for time in times]

    def released(*unread):
        return [record.timestamp for record in merger.release(unread)]

    merger = Merger()
    merger.add(0, records(0, 1, 5, 9))
    assert released(0, 1) == []
    merger.add(1, records(1, 2, 6))
    assert released(0, 1) == [1, 2, 5, 6]
    merger.add(1, records(1, 7, 12))
    assert released(1) == [7, 9, 12]


def test_a_new_model_labels_the_last_posts_of_the_old_one_for_the_rules(
    store, classifier, monkeypatch
):
    now, compared = time.time(), []
    before = traffic(now - 300, 250, 1, fear=0.5, topic="I am terrified")
    store.add(before)
    store.add([prediction("new", "hello", now, model=classifier.version)])
    monkeypatch.setattr(OptionalModel, "classifier", classifier)
    monkeypatch.setattr(
        store.recorder.rules, "compare_models", lambda *given: compared.append(given)
    )
    run_until(
        OptionalModel(Settings(), store.database).compare_at_swaps(store.recorder), lambda: compared
    )
    again = classifier.classify([post["text"] for post in reversed(before)])
    old_labels = [post["labels"] for post in reversed(before)]
    assert compared == [("m1", classifier.version, old_labels, [post.labels for post in again])]
