"""Each failure in docs/guarantees.md, and each change that `faust_fixes.py` makes to Faust."""

import signal
from collections import Counter

import psutil

from tests.support.posts import posts
from tests.support.schema_registry import SchemaRegistry
from tests.support.servers import wait_until
from tests.support.soak import FAULTY_WORKER, Soak


def test_a_short_soak_accounts_for_every_record(site, kafka, redis):
    with SchemaRegistry() as registry:
        soak = Soak(site, kafka, redis, registry, seed=1)
        account = soak.run(records=9000, faults=len(soak.faults))
    account.check()
    assert account.sent.keys() == {"prediction", "deletion", "dead letter", "skip", "lost"}


def test_sigterm_under_load_leaves_no_duplicates(site):
    site.create_topics()
    site.send("posts", posts(15_000))
    output = site.subscribe("emotions")
    worker = site.start("worker", threads=2)  # So that two batches are classified at once.
    output.count(1000)
    assert worker.stop() == 0
    assert len(output.everything()) < 15_000
    site.start("worker")
    output.until(lambda seen: len({prediction["id"] for prediction in seen}) == 15_000)
    assert set(Counter(prediction["id"] for prediction in output.everything()).values()) == {1}
    for partition in range(4):
        numbers = [int(r.key()[1:]) for r in output.records if r.partition() == partition]
        assert numbers == sorted(numbers)


def test_healthz_fails_for_a_post_that_hangs_and_not_for_one_that_raises_or_an_outage(site, kafka):
    site.create_topics(1)
    site.send("posts", [*posts(20), "a private POISON", *posts(20, prefix="q")])
    worker = site.start("worker", command=FAULTY_WORKER, stuck_seconds=4)
    output = site.subscribe("emotions")
    assert len(output.count(40)) == 40
    [letter] = site.subscribe("dead_letters").count(1)
    assert (letter["offset"], letter["reason"]) == (20, "an internal error (ValueError)")
    assert "private" not in worker.log

    def has_noticed():
        assert worker.get("/healthz") == (200, "ok\n")
        return "Kafka does not answer" in worker.get("/readyz")[1]

    site.send("posts", ["SLOW"])
    worker.logged("a slow post has begun")
    kafka.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(has_noticed)
    finally:
        kafka.process.send_signal(signal.SIGCONT)
    wait_until(lambda: not has_noticed())
    assert output.count(41)[40]["text"] == "SLOW"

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
