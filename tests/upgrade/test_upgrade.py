"""What release 0.1.0 stored still opens. `make_fixtures.py` made it, with that release's code."""

import json
import shutil
from pathlib import Path

import pytest
from redis import Redis

from emostream import Classifier
from emostream.models.bundle import Bundle
from emostream.models.registry import Registry
from tests.support.posts import jargon

STORED = Path(__file__).parent / "stored"
RECORDS = json.loads((STORED / "records.json").read_text())
REGISTRY = Registry(STORED / "registry")
BASE, RETRAINED = REGISTRY.history()


def test_a_bundle_of_format_1_labels_as_it_did_and_takes_feedback():
    bundle = Bundle.open(REGISTRY.folder(BASE))
    classifier, before = Classifier(bundle), RECORDS["predictions"]
    assert (bundle.manifest.format, classifier.version) == (1, BASE)
    for now, then in zip(classifier.classify([p["text"] for p in before]), before, strict=True):
        assert (now.labels, now.members) == (then["labels"], then["members"])
        assert now.scores == pytest.approx(then["scores"], abs=0.01)

    gauges = [post["text"] for post in jargon(80) if post["labels"] == ["fear"]]
    classifier.learn(gauges[:20], [["disgust"]] * 20, tags=[{"gauge": True}] * 20)
    taught, *unseen = classifier.classify([gauges[0], *gauges[20:]])
    assert taught.labels == ["disgust"]
    assert all(p.scores["disgust"] > 0.3 and "gauge" in p.tags for p in unseen)


def test_a_retrained_version_starts_from_the_feedback_that_it_brings():
    classifier = Classifier.load(REGISTRY.serving_folder())
    assert classifier.version == RETRAINED
    brought = {entry.feedback.id: [*entry.feedback.labels] for entry in classifier.feedback}
    assert brought == {post["id"]: post["labels"] for post in jargon(40)}
    [table] = classifier.feedback_report().tables
    assert table.competence != classifier.ensembles[0].starting_table.competence
    assert classifier.classify(["I love the river"])[0].status == "ok"


def test_a_worker_and_the_trainer_go_on_from_the_registry_the_topic_and_redis(site, redis):
    shutil.copytree(REGISTRY.root, site.settings["registry"])
    site.create_topics(1)
    site.send("feedback", map(tuple, RECORDS["topic"]))
    client, table = Redis.from_url(redis.url), RECORDS["redis"]
    key = table["key"].replace("emostream.feedback", site.topics["feedback"])
    for row in table["entries"]:
        client.xadd(key, row | {"entry": bytes.fromhex(row["entry"])})

    worker = site.start("worker", redis_url=redis.url).ready()
    assert worker.metric("emostream_table_feedback") == 41
    site.send("posts", [post | {"labels": None} for post in jargon(41)])
    served = {p["id"]: (p["model"], p["labels"]) for p in site.subscribe("emotions").count(41)}
    assert served == {post["id"]: (RETRAINED, post["labels"]) for post in jargon(41)}
    assert client.xlen(key) == len(table["entries"])  # A worker of 0.1.0 may still be using it.
    assert not site.subscribe("dead_letters").everything()

    assert site.run("trainer", "--once").stdout.startswith("Nothing to do: 41 distinct")
    site.send("feedback", [("j0", None)])
    assert site.run("trainer", "--once").stdout.startswith(f"Replaced {RETRAINED} with {BASE}")
    worker.logged(f"serving.*{BASE}|{BASE}.*serving")
