from redis import Redis

from emostream import Classifier
from emostream.models.bundle import Bundle
from emostream.serving.redis_cache import RedisCache
from tests.support.posts import jargon
from tests.upgrade.test_upgrade import BASE, REGISTRY


def test_a_new_worker_starts_warm_and_ignores_damaged_keys(redis, monkeypatch):
    client, bundle = Redis.from_url(redis.url), Bundle.open(REGISTRY.folder(BASE))
    first, second = (Classifier(bundle, cache=RedisCache(client, "topic")) for _ in range(2))
    texts, labels = ([post[name] for post in jargon(30)] for name in ("text", "labels"))
    first.learn(texts, labels)
    client.set(client.keys()[0], "damaged")

    observer, scored = second.learners[0].observer, []
    infer = observer._infer
    monkeypatch.setattr(observer, "_infer", lambda given: scored.extend(given) or infer(given))
    second.learn(texts, labels)
    assert len(scored) == 1
    unseen = [post["text"] for post in jargon(30, seed=1)]
    assert second.classify(unseen) == first.classify(unseen)
    assert not any(b"gauge" in key + client.get(key) for key in client.scan_iter())
