"""Reading feedback, and replaying its topic."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emostream.errors import UnreadableError
from emostream.feedback.ledger import Ledger
from emostream.kafka.record import Record
from emostream.labels import EKMAN
from emostream.records import Feedback, to_json
from emostream.sources.feedback import MAX_TAGS, read_feedback, to_feedback
from emostream.text.fingerprint import text_core


def record(offset, id, partition=0, timestamp=0, **fields):
    value = json.dumps({"id": id, "text": f"text {id}", **fields}).encode() if fields else None
    return Record("feedback", partition, offset, timestamp, id.encode(), value)


def in_force(*batches, labels=EKMAN):
    ledger = Ledger(labels)
    for batch in batches:
        ledger.read(batch)
    return ledger.in_force()


@pytest.mark.parametrize(
    "tags",
    [
        {"needs help": True, "rumour": False, "unsaid": None},
        '{"needs help": true, "rumour": false}',
        " needs  help, -rumour",
        "['needs help', '-rumour']",
        ["needs help", "-rumour"],
    ],
)
def test_tags_are_read_from_objects_lists_and_cells(tags):
    found = to_feedback({"text": "a", "labels": "", "tags": tags, "sampled": "TRUE"}, "1", EKMAN)
    assert found == Feedback("1", "a", sampled=True, tags={"needs help": True, "rumour": False})
    assert read_feedback(Record("t", 0, 0, 0, None, to_json(found)), EKMAN) == found


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "no labels field, and no tags"),
        ({"labels": [], "tags": {}}, "no labels"),
        ({"labels": ["joy"], "sampled": "sometimes"}, "sampled must be true or false"),
        ({"tags": {"a" * 41: True}}, "1 to 40 printable"),
        ({"tags": {"a\x1b[2J": True}}, "1 to 40 printable"),
        ({"tags": 7}, "must be an object"),
        ({"tags": {str(n): True for n in range(33)}}, "more than 32"),
    ],
)
def test_bad_feedback_is_refused_in_one_line(values, message):
    with pytest.raises(UnreadableError, match=message):
        to_feedback({"text": "a"} | values, None, EKMAN)


STEPS = st.tuples(
    st.sampled_from("abc"), st.integers(0, 2), st.integers(0, 3), st.sampled_from([None, *EKMAN])
)


@given(st.lists(STEPS), st.permutations([0, 1, 2]))
def test_the_order_in_which_partitions_are_read_does_not_matter(steps, order):
    log = [
        record(offset, id, partition, time, **({"labels": [label]} if label else {}))
        for offset, (id, partition, time, label) in enumerate(steps)
    ]
    by_partition = ([r for r in log if r.partition == partition] for partition in order)
    compacted = sorted({(r.key, r.partition): r for r in log}.values())
    assert in_force(*by_partition).revision == in_force(log).revision
    assert in_force(compacted).revision == in_force(log).revision


def test_within_a_partition_the_offset_decides_and_a_bad_record_changes_nothing():
    found = in_force(
        [
            record(0, "a", timestamp=9, labels=["joy"]),
            record(1, "a", timestamp=1, labels=["fear"]),
            record(2, "a", labels=["feer"]),
            record(3, "b", timestamp=9, labels=["joy"]),
            record(4, "b", timestamp=1),
        ]
    )
    assert [(e.feedback.id, e.feedback.labels) for e in found] == [("a", ("fear",))]


def test_tags_outlive_a_model_with_other_labels_and_stop_at_the_limit():
    log = [record(n, str(n), labels=["joy"], tags={f"t{n}": True}) for n in range(MAX_TAGS + 1)]
    found = in_force(log, labels=("good", "bad"))
    assert (len(found.tags), found.ignored_tags, found.labelled) == (MAX_TAGS, ["t32"], [])


PIECES = [*"aÉ.,:;!?'\"“”‘’#…-@_( \t\x1c\xa0\ud83d", "RT", "via", "http://", "<url>", "<user>"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_the_core_of_a_text_is_what_its_definition_says(text):
    """The trainer's holdout is drawn from it, so it must never change."""
    dropped = r"https?://\S+|<url>|<user>|@\w+|^rt\b|\bvia\b|[\s.,:;!?'\"“”‘’#…-]+"
    assert text_core(text) == re.sub(dropped, "", text.lower())


def test_memory_is_bounded_and_the_newest_stay(monkeypatch):
    monkeypatch.setattr("emostream.feedback.ledger.CAPACITY", 10)
    labelled = [[record(n, str(n), timestamp=n, labels=["joy"])] for n in range(100)]
    unknown = [[record(n, str(n), timestamp=n)] for n in range(100, 200)]
    found = in_force(*labelled, *unknown, [record(200, "99", timestamp=200)])
    assert [entry.feedback.id for entry in found] == list(map(str, range(89, 99)))
