"""Feedback through real Kafka and Redis."""

import sys
from itertools import count

from redis import Redis

from emostream.models.registry import Registry
from tests.feedback import poisoned_worker
from tests.feedback.scenarios import FLOOD, SCENARIOS, TAUGHT, UNSEEN, records, share
from tests.support.models import variant
from tests.support.posts import ordinary
from tests.support.servers import wait_until


class Pair:
    """Two workers, each of which gets every post, so that their results can be compared."""

    def __init__(self, site, **settings):
        self.site, self._numbers = site, count()
        self.workers = [site.start("worker", group_id=f"{site.name}-{n}", **settings) for n in "ab"]
        self._output = site.subscribe("emotions")
        for worker in self.workers:
            worker.ready()

    def classify(self, texts):
        ids = [str(next(self._numbers)) for _ in texts]
        self.site.send("posts", [{"id": id, "text": t} for id, t in zip(ids, texts, strict=True)])
        found = {}
        for prediction in self._output.count(2 * (int(ids[-1]) + 1)):
            assert found.setdefault(prediction["id"], prediction) == prediction
        return [found[id] for id in ids]

    def holds(self, feedback):
        for worker in self.workers:
            wait_until(lambda w=worker: w.metric("emostream_table_feedback") == feedback)


def test_feedback_fixes_what_it_should_on_two_workers_that_agree(site, redis):
    site.create_topics(2)
    pair, held, marks = Pair(site, redis_url=redis.url), set(), count(1)

    def send(given):
        """The count of ids must change for `holds` to tell when all has arrived."""
        mark = {"id": f"mark {next(marks)}", "text": "", "tags": {"mark": False}}
        site.send("feedback", [*given, mark], partition=0)
        held.update(record["id"] for record in [*given, mark])
        pair.holds(len(held))

    for scenario in SCENARIOS:
        scenario(send, pair.classify)
        site.send("feedback", [(id, None) for id in held], partition=0)
        held.clear()
        pair.holds(0)
    assert len(Redis.from_url(redis.url).keys()) <= 1  # Only the mark that it was filled.

    send(records(TAUGHT, "fear"))
    pair.classify(TAUGHT[:20] + UNSEEN)
    for worker in pair.workers:
        worker.logged("feedback has moved the stream")
        wait_until(lambda w=worker: w.metric("emostream_feedback_moved_share") >= 0.01)
        wait_until(lambda w=worker: w.metric('emostream_feedback_recall{label="fear"') > 0)


def test_learning_goes_on_without_redis_and_outlives_a_swap_and_a_restart(site, redis, tmp_path):
    site.create_topics(1)
    site.settings["redis_url"] = redis.url
    worker, output = site.start("worker").ready(), site.subscribe("emotions")

    def classify():
        wanted = len(output.values) + 50
        site.send("posts", [{"text": text} for text in FLOOD[150:]])
        return output.count(wanted)[-50:]

    redis.stop()
    site.send("feedback", records(FLOOD[:40], "disgust", tags={"flood": True}))
    wait_until(lambda: worker.metric("emostream_table_feedback") == 40)
    learned = classify()
    assert share(learned, "disgust") > 0.6 and all("flood" in p["tags"] for p in learned)
    assert worker.metric("emostream_redis_up") == 0
    redis.start()
    wait_until(lambda: Redis.from_url(redis.url).dbsize() > 40)

    registry, swapped = Registry(site.settings["registry"]), variant(tmp_path / "other")
    registry.promote(version := registry.add(swapped, ""))
    wait_until(lambda: version in worker.get("/metrics")[1])
    assert [(p["scores"], p["tags"]) for p in classify()] == [
        (p["scores"], p["tags"]) for p in learned
    ]
    worker.stop()

    site.recreate_topic("feedback", 1)
    site.send("feedback", records(FLOOD[40:43], "joy"))
    worker = site.start("worker").ready()
    assert worker.metric("emostream_table_feedback") == 3
    assert not any(p["tags"] or "disgust" in p["labels"] for p in classify())
    site.recreate_topic("feedback", 1)
    site.send("feedback", records(FLOOD[50:55], "joy"))
    wait_until(lambda: worker.metric("emostream_table_feedback") == 5)
    site.remove_records("feedback", 0, 4)
    wait_until(lambda: worker.metric("emostream_table_feedback") == 1)


def test_a_worker_is_ready_only_with_its_table_and_a_record_that_raises_is_set_aside(site):
    site.create_topics(1)
    texts = ordinary(500)
    many = [{"id": str(n), "text": texts[n % 500], "labels": ["disgust"]} for n in range(20_000)]
    site.send("feedback", [*records(["the xpoisonx is here"], "joy"), "not JSON", *many])
    site.send("posts", [{"text": texts[0]}])
    worker = site.start("worker", command=[sys.executable, poisoned_worker.__file__]).ready()
    assert worker.metric("emostream_table_feedback") == 20_001
    assert site.subscribe("emotions").count(1)[0]["labels"] == ["disgust"]
    letters = site.subscribe("dead_letters").count(2)
    assert [letter["offset"] for letter in letters] == [0, 1]
    assert letters[0]["reason"] == "an internal error (RuntimeError)"
    assert "xpoisonx" not in worker.log and worker.stop() == 0
