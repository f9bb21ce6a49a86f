"""The dashboard on a real broker, and its page in a real browser."""

import asyncio
import csv
import json
import os
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from emostream.monitor import webhook
from emostream.monitor.incidents import silence_alert
from tests.conftest import required
from tests.monitor.test_surges import FRIGHTENED, HOUR, START, traffic
from tests.support.posts import THINGS
from tests.support.servers import program, wait_until

TOKEN = "a-long-enough-test-token"
HOSTILE = "=cmd() <img src=x onerror=alert(1)> <!channel> @here I am terrified"
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    browser_path = required(lambda: program(os.environ.get("CHROMIUM", "chromium"), "chromium"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page()
        errors = []
        page.on("pageerror", errors.append)
        yield page
        assert not errors


@pytest.fixture
def hook():
    """A webhook that fails its first call."""
    calls = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200 if len(calls) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/secret-path", calls
        server.shutdown()


def status(dashboard, path, body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = urllib.request.Request(dashboard.address + path, body, headers)
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code


def test_from_post_to_chart_to_alert_to_correction_to_a_changed_table(site, redis, page):
    worker = site.start("worker", redis_url=redis.url).ready()
    dashboard = site.start("dashboard", redis_url=redis.url)
    page.goto(dashboard.address)
    expect(page.locator("#status")).to_have_text("No posts yet")

    now = time.time()
    calm = [f"The list for the {THINGS[n % 9]} has {n} items" for n in range(300)]
    frightened = [f"I am terrified, the dam at gate {n} broke" for n in range(20)] + [HOSTILE]
    times = [now - 3000 + 9.8 * n for n in range(300)] + [now - 60 + 2 * n for n in range(21)]
    pairs = enumerate(zip(calm + frightened, times, strict=True))
    site.send("posts", [{"id": f"p{n}", "text": text, "created_at": at} for n, (text, at) in pairs])
    expect(page.locator("#totals")).to_contain_text("321 posts")
    expect(page.locator("#chart [data-label=fear] rect").first).to_be_visible()
    expect(page.locator("#chart .marker.alert")).to_have_count(1)

    page.get_by_role("button", name="Surge in fear").click()
    expect(page.locator(".terms")).to_contain_text("dam")
    post = page.locator("#alert-dialog .post", has_text="onerror")
    expect(post.locator(".text")).to_have_text(HOSTILE)
    post.locator(".text").click()
    expect(page.locator("#post-dialog .drivers mark", has_text="terrified")).to_be_visible()
    expect(page.locator("#post-dialog")).to_contain_text("Members chosen")
    page.keyboard.press("Escape")

    table = json.loads(dashboard.get("/api/table")[1])
    post.get_by_role("button", name="anger").click()
    expect(post).to_contain_text("Saved")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Review").click()
    expect(page.locator("#queue .post").first).to_be_focused()
    page.keyboard.press("4")
    page.keyboard.press("y")
    sent = site.subscribe("feedback").count(3)
    assert {"id": "p320", "text": HOSTILE, "labels": ["anger"]} in sent
    assert ["joy"] in [feedback["labels"] for feedback in sent]
    page.get_by_role("link", name="Model").click()
    expect(page.locator("#feedback-count")).to_have_text("3 posts")
    wait_until(
        lambda: json.loads(dashboard.get("/api/table")[1])["competence"] != table["competence"]
    )
    wait_until(lambda: worker.metric("emostream_table_feedback") == 3)

    page.get_by_role("link", name="Live").click()
    page.get_by_label("Emotion").first.select_option("fear")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert {row["text"] for row in csv.DictReader(file)} == {*frightened[:-1], f"'{HOSTILE}"}

    page.set_viewport_size({"width": 360, "height": 700})
    wait_until(lambda: page.evaluate("document.documentElement.scrollWidth") <= 360)
    dashboard.stop()
    expect(page.locator("#status")).to_have_text("Disconnected")


def test_an_alert_is_sent_once_even_across_a_restart(site, hook):
    url, calls = hook
    site.create_topics()
    dashboard = site.start("dashboard", webhook_url=url)
    incident = traffic(5 * HOUR, 6 * HOUR, 200, FRIGHTENED)
    incident = [post | {"text": f"{HOSTILE} {post['id']}"} for post in incident]
    site.send("emotions", [json.dumps(p) for p in traffic(0, 5 * HOUR, 200) + incident] + ["junk"])
    alerts = site.subscribe("alerts")
    assert alerts.count(1)[0]["emotion"] == "fear"
    wait_until(lambda: len(calls) == 2)
    assert "terrified" in json.dumps(calls[1])
    assert not any(markup in json.dumps(calls[1]) for markup in ("<!channel", "@here", "<img"))
    dashboard.stop()
    assert "secret-path" not in dashboard.log and "terrified" not in dashboard.log

    restarted = site.start("dashboard", webhook_url=url)
    later = traffic(6 * HOUR, 7 * HOUR, 200, FRIGHTENED | {"disgust": 60})
    site.send("emotions", map(json.dumps, later))
    wait_until(lambda: len(calls) == 3)
    assert sorted(alert["emotion"] for alert in alerts.everything()) == ["disgust", "fear"]
    series = json.loads(restarted.get("/api/overview?seconds=86400")[1])["series"]
    assert min(start for start, _, _ in series) == START


def test_a_silent_feed_is_an_alert_though_no_post_comes(site):
    site.create_topics(1)
    stopped = time.time() - 300
    posts = [{"id": n, "time": stopped - 100 + n, "labels": ["joy"]} for n in range(100)]
    site.send("emotions", map(json.dumps, posts), timestamp=int(stopped * 1000))
    dashboard = site.start("dashboard")
    assert site.subscribe("alerts").count(1)[0]["kind"] == "silence"
    assert json.loads(dashboard.get("/api/overview")[1])["silent"]


def test_a_webhook_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(webhook, "RETRY_PAUSES", (0,))
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as mute:
        url = f"http://127.0.0.1:{mute.server_port}"
        assert asyncio.run(webhook.notify(url, silence_alert(START, START, 1))) is False


def test_other_sites_can_neither_read_nor_write(site):
    dashboard = site.start("dashboard")
    feedback = json.dumps({"id": "1", "text": "a", "labels": ["joy"]}).encode()
    as_json = {"Content_Type": "application/json"}
    assert status(dashboard, "/api/posts") == 200
    assert status(dashboard, "/api/posts", Host="other.example") == 403
    assert status(dashboard, "/api/export", Sec_Fetch_Site="cross-site") == 403
    assert (
        status(dashboard, "/api/feedback", feedback, Origin="http://other.example", **as_json)
        == 403
    )
    assert status(dashboard, "/api/feedback", feedback, Content_Type="text/plain") == 415
    assert status(dashboard, "/api/feedback", feedback.replace(b"joy", b"x"), **as_json) == 400
    assert status(dashboard, "/api/posts?seconds=nan") == 400
    assert site.subscribe("feedback").everything() == []


def test_a_token_locks_the_data_until_it_is_typed(site, page):
    dashboard = site.start("dashboard", dashboard_token=TOKEN)
    assert status(dashboard, "/api/posts") == 401
    assert status(dashboard, "/api/posts", Authorization="Bearer wrong") == 401
    assert status(dashboard, "/api/posts", Authorization=f"Bearer {TOKEN}") == 200
    page.goto(dashboard.address)
    expect(page.locator("#status")).to_have_text("Locked")
    page.get_by_label("needs its token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("No posts yet")
