"""Whatever Kafka still holds is read, and whatever it does not is reported."""

import signal

from tests.support.posts import posts
from tests.support.schema_registry import SchemaRegistry
from tests.support.servers import wait_until


def ids(prefix, count):
    return {post["id"] for post in posts(count, prefix=prefix)}


def test_latest_skips_only_the_first_backlog_and_later_losses_are_reported(site):
    site.create_topics(2)
    output, wanted = site.subscribe("emotions"), set()

    def send(prefix, count, partition, is_read=True):
        site.send("posts", posts(count, prefix=prefix), partition=partition)
        wanted.update(ids(prefix, count * is_read))

    def catch_up():
        output.until(lambda seen: {prediction["id"] for prediction in seen} >= wanted)
        wait_until(lambda: not site.uncommitted())
        assert {prediction["id"] for prediction in output.everything()} == wanted

    def losses():
        lines = site.run("check").stdout.splitlines()
        return next(line for line in lines if "losses:" in line)

    send("backlog", 10, partition=0, is_read=False)
    site.start("worker", start_from="latest").ready().stop(signal.SIGKILL)
    send("meanwhile", 20, partition=1)
    send("removed", 30, partition=0, is_read=False)
    send("kept", 5, partition=0)
    site.remove_records("posts", 0, before=40)
    assert losses().startswith("FAILED  losses: 30 posts are lost")
    worker = site.start("worker", start_from="latest")
    catch_up()
    assert worker.metric('emostream_lost_records_total{reason="retention"}') == 30
    assert '"lost": 30' in worker.log
    assert losses().startswith("WARNING losses: in the last week, at least 30 posts")

    # The worker wakes to a topic that is longer than the old one, so its offsets look valid.
    worker.process.send_signal(signal.SIGSTOP)
    site.recreate_topic("posts", 2)
    send("anew", 100, partition=0)
    send("anew-too", 100, partition=1)
    worker.process.send_signal(signal.SIGCONT)
    catch_up()
    assert worker.metric("emostream_topic_recreations_total") == 1

    # With no worker running, Kafka drops the offsets along with the topic.
    assert worker.stop() == 0
    site.recreate_topic("posts", 2)
    send("third", 10, partition=1)
    assert losses().startswith(f"FAILED  losses: {site.topics['posts']} was deleted and made again")
    worker = site.start("worker", start_from="latest")
    catch_up()
    wait_until(lambda: worker.metric("emostream_topic_recreations_total") == 1)
    assert worker.metric("emostream_last_loss_timestamp_seconds") > 0


def test_the_posts_that_went_with_a_deleted_topic_are_counted(site):
    site.create_topics(1)
    with SchemaRegistry() as registry:
        stuck = registry.encode("avro", {"id": "stuck", "text": "so scared"})
        registry.stop()
        site.send("posts", [stuck, *posts(2000)])
        worker = site.start("worker", schema_registry_url=registry.url)
        wait_until(lambda: registry.url in worker.get("/readyz")[1])
        wait_until(lambda: worker.metric("emostream_lag_records") > 1000)
        site.recreate_topic("posts", 1)
        lost = wait_until(lambda: worker.metric("emostream_lost_records_total"))
        registry.start()
        assert len(site.subscribe("emotions").count(2001 - lost)) + lost == 2001
        assert not site.subscribe("dead_letters").everything()
