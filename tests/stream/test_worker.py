"""The main job, through a real broker."""

import base64
import json

from tests.support.posts import case_bytes, cases, posts, write_jsonl
from tests.support.servers import wait_until

DELETED = {"status": "deleted", "text": None, "labels": []}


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
        for outcome in ("classify", "delete", "reject", "skip")
    }
    predictions, letters = site.subscribe("emotions"), site.subscribe("dead_letters")
    predicted = wanted["classify"] | wanted["delete"]
    predictions.count(len(predicted))
    letters.count(len(wanted["reject"]))
    wait_until(lambda: worker.metric("emostream_skipped_total") == len(wanted["skip"]))

    assert sorted(r.key().decode() for r in predictions.records) == sorted(predicted)
    for record, prediction in zip(predictions.records, predictions.values, strict=True):
        case = named[record.key().decode()]
        case = (DELETED if case["outcome"] == "delete" else {"status": "ok"}) | case
        for field in case.keys() & {"id", "text", "time", "group", "status", "labels"}:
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
    assert site.uncommitted() == 0
    site.start("worker")
    site.send("posts", posts(40, prefix="after"))
    ids = [p["id"] for p in output.until(lambda seen: sum("after" in p["id"] for p in seen) == 40)]
    assert len(ids) == len(set(ids)) == 340
    assert not any("aborted" in id for id in ids)


def test_a_wrong_mapping_stops_the_worker_and_costs_no_post(site):
    site.create_topics()
    site.send("posts", [{"id": n, "msg": {"words": "I am terrified"}} for n in map(str, range(50))])
    worker = site.start("worker")
    assert len(site.subscribe("dead_letters").count(50)) == 50
    wait_until(lambda: "EMOSTREAM_TEXT_FIELD" in worker.get("/readyz")[1])
    assert (worker.get("/readyz")[0], worker.get("/healthz")[0]) == (503, 200)
    site.send("posts", [{"id": str(n), "msg": {"words": "So scared"}} for n in range(50, 1000)])
    assert worker.process.wait(60) == 1
    assert "100 unreadable records in a row" in worker.log.splitlines()[-1]
    assert site.uncommitted() == 1000
    assert site.run("check").returncode == 1

    checked = site.run("check", text_field="msg.words")
    assert checked.returncode == 0, checked.stdout
    assert "text='I am terrified'" in checked.stdout
    assert f"WARNING feedback: the retention of {site.topics['feedback']} drops" in checked.stdout
    assert "drops labels after 7 days" in worker.log
    site.start("worker", include_text="false", text_field="msg.words")
    predictions = site.subscribe("emotions").count(1000)
    assert {p["id"] for p in predictions} == set(map(str, range(1000)))
    assert all(p["status"] == "ok" and p["text"] is None for p in predictions)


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
