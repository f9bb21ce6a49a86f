import gc
import weakref
from types import SimpleNamespace

from emostream.settings import load_settings
from emostream.stream.posts import PostHandler


def test_a_batch_is_freed_without_the_collector_which_the_worker_rarely_runs(classifier):
    place = {"topic": "posts", "partition": 0, "offset": 0, "timestamp": 0}
    record = SimpleNamespace(key=None, value=b"so scared", headers=(), **place)
    gc.disable()
    try:
        outcomes = weakref.ref(PostHandler(load_settings()).handle([record], classifier))
        assert outcomes() is None
    finally:
        gc.enable()
