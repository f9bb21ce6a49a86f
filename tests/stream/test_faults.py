"""Each failure in docs/guarantees.md, and each change that `faust_fixes.py` makes to Faust."""

import signal
from collections import Counter

import psutil
import redis as redis_client

from tests.support.posts import jargon, posts
from tests.support.servers import wait_until
from tests.support.soak import FAULTY_WORKER, Soak


def test_a_short_soak_accounts_for_every_record(site, kafka, redis):
    account = Soak(site, kafka, redis, seed=1).run(records=11_000, faults=11)
    assert account["prediction"] + account["dead letter"] + account["skip"] == 11_000
    assert len(set(account["faults"])) == 11


def test_sigterm_under_load_leaves_no_duplicates(site):
    site.create_topics()
    site.send("posts", posts(15_000))
    output = site.subscribe("emotions")
    worker = site.start("worker")
    output.count(1000)
    assert worker.stop() == 0
    assert len(output.everything()) < 15_000
    site.start("worker")
    output.until(lambda seen: len({prediction["id"] for prediction in seen}) == 15_000)
    assert set(Counter(prediction["id"] for prediction in output.everything()).values()) == {1}


def test_one_post_that_raises_is_dead_lettered_and_one_that_hangs_fails_healthz(site):
    site.create_topics(1)
    site.send("posts", [*posts(20), "a private POISON", *posts(20, prefix="q")])
    worker = site.start("worker", command=FAULTY_WORKER, stuck_seconds=5)
    assert len(site.subscribe("emotions").count(40)) == 40
    [letter] = site.subscribe("dead_letters").count(1)
    assert (letter["offset"], letter["reason"]) == (20, "an internal error (ValueError)")
    assert "private" not in worker.log
    assert worker.get("/healthz")[0] == 200
    site.send("posts", ["HANG"])
    wait_until(lambda: worker.get("/healthz")[0] == 503)
    assert worker.stop() == 0


def test_a_lost_authorization_ends_an_idle_worker_with_the_reason(site, kafka):
    site.create_topics()
    worker = site.start("worker", **site.as_limited_user(kafka)).ready()
    site.allow("GROUP", "READ", allowed=False)
    assert worker.process.wait(60) == 1
    assert (
        worker.log.splitlines()[-1] == f"error: not authorized for the consumer group {site.name}"
    )


def test_posts_flow_while_redis_is_away_and_feedback_waits(site, redis):
    worker = site.start("worker", redis_url=redis.url).ready()
    site.send("feedback", jargon(80))
    wait_until(lambda: worker.metric("emostream_feedback_total") == 80)
    redis.process.send_signal(signal.SIGSTOP)
    site.send("feedback", jargon(10, prefix="later"))
    wait_until(lambda: worker.metric("emostream_redis_up") == 0)
    site.send("posts", ["The gauge is at level 7 for the river"])
    assert "fear" in site.subscribe("emotions").count(1)[0]["labels"]

    redis.stop()
    worker.stop(signal.SIGKILL)
    redis.start()
    successor = site.start("worker", redis_url=redis.url)
    wait_until(lambda: successor.metric("emostream_table_feedback") == 90)
    with redis_client.from_url(redis.url) as client:
        client.flushall()
        [key] = wait_until(client.keys)
        wait_until(lambda: len({fields[b"id"] for _, fields in client.xrange(key)}) == 90)


def test_faust_leaves_no_trace_and_ignores_its_own_variables(site, monkeypatch, tmp_path):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("BROKER_URL", "kafka://127.0.0.1:1")
    worker = site.start("worker").ready()
    sockets = psutil.Process(worker.process.pid).net_connections()
    assert [s.laddr.ip for s in sockets if s.status == "LISTEN"] == ["127.0.0.1"]
    assert not list(home.iterdir())
    loaded = [area.path for area in psutil.Process(worker.process.pid).memory_maps()]
    assert not any("libtorch" in path for path in loaded)
