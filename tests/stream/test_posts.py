"""A batch's outcomes and what may be committed of them, with no broker."""

import gc
import json
import weakref

import pytest
from aiokafka import TopicPartition
from hypothesis import given
from hypothesis import strategies as st

from emostream.errors import EmostreamError
from emostream.kafka.record import Record
from emostream.records import Prediction
from emostream.settings import load_settings
from emostream.stream.posts import Outcomes, PostHandler, Rejection
from emostream.stream.unreadable_run import UnreadableRun

RESULTS = {
    "p": Prediction(status="ok", model=""),
    "d": Prediction(status="deleted", model=""),
    "x": Rejection("no text field"),
    "s": None,
}


def test_a_batch_is_freed_without_the_collector_which_the_worker_rarely_runs(classifier):
    record = Record("posts", 0, 0, 0, None, b"so scared")
    gc.disable()
    try:
        outcomes = weakref.ref(PostHandler(load_settings()).handle([record], classifier))
        assert outcomes() is None
    finally:
        gc.enable()


def test_a_deletion_stays_between_the_posts_around_it(classifier):
    values = [b'{"id": "a", "text": "so scared"}', None, b'{"id": "a", "text": "all is well"}']
    records = [Record("posts", 3, n, 1772525700000, b"a", value) for n, value in enumerate(values)]
    outgoing = PostHandler(load_settings()).handle(records, classifier).outgoing
    assert [(record.lane, record.key) for record in outgoing] == [(3, b"a")] * 3
    first, deletion, last = (json.loads(record.value) for record in outgoing)
    assert (first["text"], last["text"]) == ("so scared", "all is well")
    wanted = {"id": "a", "status": "deleted", "time": "2026-03-03T08:15:00Z", "text": None}
    assert deletion.items() >= (wanted | {"labels": [], "scores": {}}).items()


def follow(kinds, limit, batch):
    """Returns the run, and how many records were published. They alternate between partitions."""
    run, published = UnreadableRun(limit), 0
    records = [Record("posts", n % 2, n // 2, 0, None, b"") for n in range(len(kinds))]
    for start in range(0, len(kinds), batch):
        results = [RESULTS[kind] for kind in kinds[start : start + batch]]
        count = run.follow(Outcomes(records[start : start + batch], results))
        published += count
        if count < len(results):
            break
    return run, published


@given(st.lists(st.text("xds", max_size=19), max_size=30), st.integers(1, 50))
def test_scattered_bad_records_never_stop_a_worker(gaps, batch):
    kinds = "".join(f"{gap}p" for gap in gaps)
    run, published = follow(kinds, 20, batch)
    run.raise_if_full()
    assert (published, run.held_offsets()) == (len(kinds), {})


@given(st.integers(1, 80))
def test_a_run_stops_the_worker_with_commits_at_its_start(batch):
    run, published = follow("pppxpp" + "xxs" * 10 + "pppp", 20, batch)
    with pytest.raises(EmostreamError, match=r"20 unreadable.*no text field"):
        run.raise_if_full()
    assert 6 <= published < 35
    assert run.held_offsets() == {TopicPartition("posts", 0): 3, TopicPartition("posts", 1): 3}


@pytest.mark.parametrize(
    ("kinds", "limit", "is_held"),
    [("pxx", 100, False), ("xx", 100, True), ("p" + "x" * 10, 100, True), ("x" * 500, 0, False)],
)
def test_a_short_run_is_held_back_only_if_the_settings_are_in_doubt(kinds, limit, is_held):
    run, published = follow(kinds, limit, 7)
    assert (published, bool(run.held_offsets())) == (len(kinds), is_held)
