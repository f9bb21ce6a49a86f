"""The dashboard's process on real Kafka: what outlasts a kill, and its API."""

import csv
import io
import json
import shutil
import signal
import time

import jsonschema
import pytest

from emostream.dashboard.app import ROUTES
from tests.dashboard.support import (
    HOSTILE,
    START,
    Client,
    bytes_under,
    deletion,
    incident_posts,
    prediction,
    traffic,
)
from tests.support.servers import wait_until
from tests.support.site import Site


def test_kills_a_new_partition_and_a_lost_state_change_no_alert_and_no_count(site, hook, tmp_path):
    """With a model that cannot load, throughout."""

    def start():
        return Client(site.start("dashboard", webhook_url=hook.url, model=tmp_path / "missing"))

    site.create_topics(2)
    hook.answer = lambda _: (503, {})
    posts, alerts = incident_posts(START), site.subscribe("alerts")
    site.send("emotions", [*posts[:500], "junk"])
    client = start()
    wait_until(client.total)
    site.send("emotions", posts[400:])
    client.service.stop(signal.SIGKILL)

    client = start().wait_for(len(posts))
    [alert] = alerts.count(1)
    assert (alert["kind"], alert["emotion"]) == ("surge", "fear")
    assert alert["examples"] and all(
        "dam broke" in example["text"] for example in alert["examples"]
    )
    undelivered = 'emostream_dashboard_undelivered{destination="%s"}'
    wait_until(lambda: hook.calls and not client.service.metric(undelivered % "alerts"))
    assert client.service.metric(undelivered % "webhook") == 1
    assert "missing" in client.get("status")["model_problem"]
    assert client.request("/api/model")[0] == 503
    client.post("note", id=alert["id"], state="acknowledged", by="ana")
    client.post("feedback", id=posts[0]["id"], text="x", labels=["anger"])
    client.service.stop(signal.SIGKILL)
    assert "secret-path" not in client.service.log and "dam broke" not in client.service.log

    hook.answer = lambda _: (200, {})
    client = start()
    wait_until(hook.taken)
    assert [shown["state"] for shown in client.alerts()] == ["acknowledged"]
    site.add_partitions("emotions", 3)
    site.send(
        "emotions", [prediction("new", "x", START + 1921), deletion(posts[1]["id"])], partition=2
    )
    client.wait_for(1, start=START + 1921)
    wait_until(lambda: client.service.metric("emostream_dashboard_records_total") == 2)
    client.service.stop()

    shutil.rmtree(site.settings["state_dir"])
    client = start()
    wait_until(lambda: [shown["terms"] != [] for shown in client.alerts()] == [True])
    assert client.wait_for(1, emotion="anger").total() == len(posts)
    assert client.post("lookup", ids=[posts[1]["id"]]) == {"posts": []}
    assert len(hook.taken()) == len(alerts.everything()) == 1

    site.recreate_topic("emotions", 1)
    site.send("emotions", [prediction("newer", "x", START + 1922)])
    client.wait_for(len(posts) + 1)


def test_silence_goes_by_arrival_in_kafka_and_health_can_fail(site):
    """The ten minutes of posts that the dashboard reads late are no silence, and their end is."""
    site.create_topics(2)
    stopped = time.time() - 300
    for post in traffic(stopped - 600, 600, 0.2):
        site.send("emotions", [post], timestamp=round(post["time"] * 1000))
    client = Client(site.start("dashboard", stuck_seconds=1e-9))
    [alert] = site.subscribe("alerts").count(1)
    assert (alert["kind"], alert["status"]) == ("silence", "open")
    assert client.get("status")["is_silent"] and len(client.alerts()) == 1
    assert client.request("/healthz")[0] == 503


@pytest.fixture(scope="module")
def running(kafka, tmp_path_factory):
    with Site(kafka.address, tmp_path_factory.mktemp("api")) as site:
        site.create_topics(2)
        hostile = {"author": "=a <b>", "group": "=g | <i>", "link": "https://x/1", "lang": "en"}
        odd = {"id": 7, "labels": ["joy"], "text": 3, "scores": [], "time": START + 1}
        posts = [*incident_posts(START), prediction("h", HOSTILE, START + 9, ["fear"], **hostile)]
        site.send("emotions", [*posts, ("7", json.dumps(odd))])
        client = Client(site.start("dashboard")).wait_for(len(posts) + 1)
        wait_until(client.alerts)
        yield site, client


@pytest.fixture
def client(running):
    return running[1]


def test_pages_chart_and_export_agree(client):
    filters = {"start": "2023-11-14T23:13:20+01:00", "end": START + 600, "emotion": "JOY"}
    page, listed = {"cursor": ""}, []
    while page["cursor"] is not None:
        page = client.get("posts", limit=40, cursor=page["cursor"], **filters)
        listed += page["posts"]
    exported = csv.DictReader(io.StringIO(client.text("export", **filters)[1:]))
    assert [row["id"] for row in exported] == [post["id"] for post in listed]
    assert (
        len(listed) == page["total"] == sum(client.get("series", **filters)["counts"]["all"]) > 80
    )
    times = [post["time"] for post in listed]
    assert times == sorted(times, reverse=True)


@pytest.mark.parametrize(
    "query, reason",
    [
        ("posts?querry=x", "unknown parameter 'querry'"),
        ("export?limit=1", "unknown parameter"),
        ("posts?q=a&q=b", "more than once"),
        ("posts?start=yesterday", "start: give ISO 8601"),
        (f"series?start={START}&end={START}", "end must be after"),
        ("posts?seconds=nan", "seconds"),
        ("posts?limit=100000", "limit"),
        ("posts?cursor=x", "cursor"),
        ("posts?emotion=feer", "emotion must be one of"),
        ("export?q=%3F", "no letter"),
        ("situation?zone=Nowhere", "zone"),
    ],
)
def test_a_bad_parameter_is_an_error_of_one_line(client, query, reason):
    status, text = client.request(f"/api/{query}")
    assert status == 400 and reason in text and "\n" not in text


def test_every_route_answers_as_its_openapi_says(client):
    document, [alert] = client.get("openapi.json"), client.alerts()
    given = {
        "/api/posts": {"fold": True, "limit": 1000},
        "/api/lookup": {"ids": ["h"]},
        "/api/alert": {"id": alert["id"]},
        "/api/note": {"id": alert["id"], "text": "seen"},
        "/api/feedback": {"id": "elsewhere", "text": "good", "labels": ["joy"], "by": "bo"},
        "/api/withdraw": {"id": "never"},
        "/api/withdraw-many": {"by": "bo"},
        "/api/explain": {"text": "so scared", "label": "fear"},
    }
    for route in ROUTES:
        operation = document["paths"][route.path][route.method]
        assert operation["summary"]
        if not route.media_types:
            answer = getattr(client, route.method)(route.path[5:], **given.get(route.path, {}))
            schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
            jsonschema.validate(answer, schema | {"components": document["components"]})
    names = {
        parameter["name"] for parameter in document["paths"]["/api/posts"]["get"]["parameters"]
    }
    assert names >= {"q", "start", "end", "group", "emotion", "limit", "cursor"}


def test_names_notes_and_tags_stay_text_in_the_report_and_the_export(client):
    client.post(
        "feedback", id="h", text=HOSTILE, labels=["anger"], tags={"=t <u>": True}, by="@<s>"
    )
    client.post("note", id=client.alerts()[0]["id"], text=f"# {HOSTILE}\n\n# more", by="<s>")
    [row] = csv.DictReader(io.StringIO(client.text("export", q=HOSTILE)[1:]))
    columns = ("text", "author", "link", "lang", "tags", "labels", "correction", "corrected_by")
    wanted = [f"'{HOSTILE}", "'=a <b>", "https://x/1", "en", "'=t <u>", "fear", "anger", "'@<s>"]
    assert [row[column] for column in columns] == wanted

    page = client.text("situation", q=HOSTILE, tag="=t <u>", zone="Asia/Tokyo").split("<main>")[1]
    assert page.count("&lt;img src=x onerror=alert(1)&gt;") == 3 and "JST" in page
    assert not any(markup in page for markup in ("<img", "<a ", "<s>", "<u>", "<i>", "<b>"))
    assert page.count("<h1>") == 1 and "<td>=g | &lt;i&gt;</td>" in page
    markdown = client.text("situation", start=START + 1800, end=START + 1920, format="markdown")
    assert "### Surge in fear" in markdown and "usual shares are from the day before" in markdown
    assert "dam" in markdown.split("## Top terms")[1].split("##")[0]


def test_a_stale_correction_is_refused_unless_it_only_repeats_what_is_stored(client):
    first = {"id": "c", "text": "x", "labels": ["joy"], "by": "ana", "replaces": "none"}
    client.post("feedback", **first)
    revision = client.post("feedback", **first)["feedback_revision"]
    refusal = (409, "ana has just changed this post's labels")
    assert client.request("/api/feedback", first | {"labels": ["fear"]}) == refusal
    assert client.request("/api/withdraw", {"id": "c", "replaces": "none"}) == refusal
    assert client.post("withdraw-many", by="ana", end=START, dry_run=True) == {"posts": 0}
    assert "correction" not in client.post("withdraw", id="c", replaces=revision)


def test_a_deleted_post_leaves_every_answer_every_file_and_the_feedback_topic(running):
    site, client = running
    post = prediction("https://m/9", "an xylophonic secret", START + 5, alias="9")
    site.send("emotions", [post])
    client.wait_for(1, q="xylophonic").post(
        "feedback", id=post["id"], text=post["text"], labels="joy"
    )
    example = client.alerts()[0]["examples"][0]
    site.send("emotions", [deletion("9"), deletion(example["id"])])
    texts = (b"xylophonic", example["text"].encode())
    wait_until(lambda: not any(text in bytes_under(site.settings["state_dir"]) for text in texts))
    answers = "".join(client.text(route) for route in ("export", "alerts", "situation")).encode()
    assert not any(text in answers for text in texts)
    feedback = site.subscribe("feedback")
    tombstone = (post["id"].encode(), None)
    feedback.until(lambda _: tombstone in [(r.key(), r.value()) for r in feedback.records])


def test_while_kafka_is_away_a_correction_is_refused_and_stays_unsent(running, kafka):
    site, client = running
    kafka.process.send_signal(signal.SIGSTOP)
    try:
        answer = client.request("/api/feedback", {"id": "unsent", "text": "a", "labels": ["joy"]})
        assert answer == (503, "Kafka does not answer")
        assert client.request("/healthz")[0] == 200 and client.total()
    finally:
        kafka.process.send_signal(signal.SIGCONT)
    site.send("emotions", [prediction("after", "afterwards", START + 6)])
    client.wait_for(1, q="afterwards").post("feedback", id="after", text="a", labels=["joy"])
    ids = [record["id"] for record in site.subscribe("feedback").everything() if record]
    assert "after" in ids and "unsent" not in ids


def test_other_sites_can_neither_read_nor_write(client):
    feedback = {"id": "refused", "text": "a", "labels": ["joy"]}
    assert client.request("/api/posts", Host="other.example")[0] == 403
    for relation in ("cross-site", "same-site"):  # The second is another port on this host.
        assert client.request("/api/export", Sec_Fetch_Site=relation)[0] == 403
    assert client.request("/api/feedback", feedback, Origin="http://other.example")[0] == 403
    assert client.request("/api/feedback", feedback, Content_Type="text/plain")[0] == 415
    assert client.request("/api/feedback", feedback | {"labels": ["x"]})[0] == 400
    assert client.request("/healthz") == (200, "ok\n")


def test_it_refuses_to_listen_beyond_loopback_without_a_token(site):
    refused = site.run("dashboard", http_host="0.0.0.0")
    assert refused.returncode == 1 and "EMOSTREAM_DASHBOARD_TOKEN" in refused.stderr
