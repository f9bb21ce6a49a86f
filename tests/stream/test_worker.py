"""The main job, through a real broker."""

import base64
import json
import signal

from tests.support.posts import case_bytes, cases, jargon, posts, write_jsonl
from tests.support.servers import wait_until


def test_two_workers_give_what_classify_gives_in_order(site, redis, tmp_path):
    sent = posts(2000)
    workers = [site.start("worker", redis_url=redis.url) for _ in range(2)]
    wait_until(lambda: all(w.get("/metrics")[1].count('.posts"') == 2 for w in workers))
    file = write_jsonl(tmp_path / "posts.jsonl", sent)
    assert site.run("send", file).returncode == 0
    output = site.subscribe("emotions")
    streamed = {p["id"]: p | {"time": None} for p in output.count(len(sent))}

    direct = map(json.loads, site.run("classify", file).stdout.splitlines())
    assert streamed == {prediction["id"]: prediction for prediction in direct}
    assert all(worker.metric("emostream_posts_total") > 0 for worker in workers)
    for partition in range(4):
        numbers = [int(r.key()[1:]) for r in output.records if r.partition() == partition]
        assert numbers == sorted(numbers)


def test_every_record_case_holds(site):
    worker = site.start("worker").ready()
    named = {case["name"]: case for case in cases("records")}
    site.send("posts", [(n, case_bytes(c)) for n, c in named.items()], headers={"trace": b"t1"})
    wanted = {
        outcome: {name for name, case in named.items() if case["outcome"] == outcome}
        for outcome in ("classify", "reject", "skip")
    }
    predictions, letters = site.subscribe("emotions"), site.subscribe("dead_letters")
    predictions.count(len(wanted["classify"]))
    letters.count(len(wanted["reject"]))
    wait_until(lambda: worker.metric("emostream_skipped_total") == len(wanted["skip"]))

    assert sorted(r.key().decode() for r in predictions.records) == sorted(wanted["classify"])
    for record, prediction in zip(predictions.records, predictions.values, strict=True):
        case = {"status": "ok"} | named[record.key().decode()]
        for field in case.keys() & {"id", "text", "time", "group", "status"}:
            assert prediction[field] == case[field], case["name"]
        assert all(part in prediction["text"] for part in case.get("text_has", []))
        assert not any(part in prediction["text"] for part in case.get("text_lacks", []))
        assert prediction["id"] and prediction["time"]
        assert record.headers() == [("trace", b"t1")]
    assert sorted(r.key().decode() for r in letters.records) == sorted(wanted["reject"])
    for record, letter in zip(letters.records, letters.values, strict=True):
        case = named[record.key().decode()]
        assert case["reason_names"] in letter["reason"]
        assert base64.b64decode(letter["value_base64"]) == case_bytes(case)
    assert "water" not in worker.log


def test_all_codecs_are_read_and_aborted_transactions_are_not(site):
    site.create_topics()
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = site.producer(**{"compression.type": codec, "linger.ms": 50})
        site.send("posts", posts(50, prefix=codec), producer)
    producer = site.producer(**{"transactional.id": site.name})
    producer.init_transactions()
    for prefix in ("aborted", "kept", "aborted-too", "last"):
        producer.begin_transaction()
        site.send("posts", posts(50, prefix=prefix), producer)
        (producer.abort_transaction if "aborted" in prefix else producer.commit_transaction)()
    worker = site.start("worker")
    output = site.subscribe("emotions")
    output.count(300)
    assert worker.stop() == 0

    # Offsets have gaps here, and a restart repeats nothing only if they were committed anyway.
    site.start("worker")
    site.send("posts", posts(40, prefix="after"))
    ids = [p["id"] for p in output.until(lambda seen: sum("after" in p["id"] for p in seen) == 40)]
    assert len(ids) == len(set(ids)) == 340
    assert not any("aborted" in id for id in ids)


def test_a_wrong_mapping_makes_the_worker_unready_until_it_is_named(site):
    site.create_topics()
    site.send(
        "posts", [json.dumps({"msg": {"words": "I am terrified"}, "n": n}) for n in range(50)]
    )
    worker = site.start("worker")
    assert len(site.subscribe("dead_letters").count(50)) == 50
    wait_until(lambda: "EMOSTREAM_TEXT_FIELD" in worker.get("/readyz")[1])
    assert (worker.get("/readyz")[0], worker.get("/healthz")[0]) == (503, 200)
    assert site.run("check").returncode == 1

    mapping = {"text_field": "msg.words", "id_field": "n", "group_id": f"{site.name}-again"}
    checked = site.run("check", **mapping)
    assert checked.returncode == 0, checked.stdout
    assert "text='I am terrified'" in checked.stdout
    site.start("worker", include_text="false", **mapping)
    predictions = site.subscribe("emotions").count(50)
    assert {p["id"] for p in predictions} == set(map(str, range(50)))
    assert all(p["labels"] == ["fear"] and p["text"] is None for p in predictions)


def test_records_too_large_for_their_topics_do_not_stop_the_stream(site):
    small, large = {"max.message.bytes": "4000"}, {"max.message.bytes": "4000000"}
    site.create_topics(1, posts=large, emotions=small, dead_letters=small)
    noise = " ".join(f"{number * 7919 % 100_003:x}" for number in range(5000))
    huge = {"id": "over the limit", "text": noise * 60}
    site.send("posts", [*posts(100), {"id": "large", "text": noise}, huge, *posts(100, prefix="q")])
    site.start("worker")
    ids = [prediction["id"] for prediction in site.subscribe("emotions").count(200)]
    assert ids == [post["id"] for post in posts(100) + posts(100, prefix="q")]
    letters = {letter["offset"]: letter for letter in site.subscribe("dead_letters").count(2)}
    assert "too large for the topic" in letters[100]["reason"]
    assert "larger than the limit" in letters[101]["reason"]
    assert letters[101]["value_base64"] is None


def test_feedback_reaches_both_workers_and_can_be_withdrawn(site, redis, classifier, tmp_path):
    workers = [site.start("worker", redis_url=redis.url) for _ in range(2)]
    wait_until(lambda: all(w.get("/metrics")[1].count('.posts"') == 2 for w in workers))
    output = site.subscribe("emotions")
    probe = "The gauge is at level 7 for the river"

    def answers(held):
        wait_until(lambda: all(w.metric("emostream_table_feedback") == held for w in workers))
        wait_until(
            lambda: all(bool(w.metric("emostream_table_recal")) == bool(held) for w in workers)
        )
        before = len(output.values)
        for partition in range(4):
            site.send("posts", [{"text": probe}], partition=partition)
        return [(p["labels"], p["members"]) for p in output.count(before + 4)[before:]]

    [shipped] = classifier.classify([probe])
    assert answers(0) == [(shipped.labels, shipped.members)] * 4
    lessons = jargon(80)
    file = write_jsonl(tmp_path / "feedback.jsonl", lessons)
    assert site.run("send", file, "--feedback").returncode == 0
    site.send("feedback", [{"id": "bad", "text": "hello", "labels": ["hangry"]}])
    classifier.learn(
        [lesson["text"] for lesson in lessons], [lesson["labels"] for lesson in lessons]
    )
    [taught] = classifier.classify([probe])
    assert "fear" in taught.labels and taught.members != shipped.members
    assert answers(80) == [(taught.labels, taught.members)] * 4
    [letter] = site.subscribe("dead_letters").count(1)
    assert "hangry" in letter["reason"] and "anger, disgust, fear" in letter["reason"]

    site.send("feedback", [(lesson["id"], None) for lesson in lessons])
    assert answers(0) == [(shipped.labels, shipped.members)] * 4


def test_without_redis_a_restarted_worker_has_its_table_back(site):
    worker = site.start("worker").ready()
    site.send("feedback", jargon(30) * 2)
    wait_until(lambda: worker.metric("emostream_feedback_total") == 60)
    worker.stop(signal.SIGINT)
    assert site.start("worker").ready().metric("emostream_table_feedback") == 30
