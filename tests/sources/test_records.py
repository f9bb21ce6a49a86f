import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emostream.errors import EmostreamError, UnreadableError
from emostream.records import Post, to_json
from emostream.settings import load_settings
from emostream.sources.reader import RecordReader
from tests.support.posts import case_bytes, cases

READERS = [
    RecordReader(load_settings()),
    RecordReader(load_settings(text_field="join(' ', data[*].text)", id_field="length(id)")),
]
VALUES = [value for case in cases("records") if (value := case_bytes(case)) and len(value) < 2000]
KEYS = (
    "id text created_at lang author group schema payload did time_us commit record collection "
    "$type event uri account content reblog kind data subreddit body title id_str extended_tweet "
    "matching_rules note_tweet delete edit_history_tweet_ids user langs facets index features "
    "includes tweets referenced_tweets type meta tweet post emostream extra alias date time status"
).split()
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
LEAVES |= st.sampled_from(["update", "t1", "app.bsky.feed.post", "{", "\ud83d", "9" * 30])
DOCUMENTS = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


def read_or_refuse(value):
    for reader in READERS:
        try:
            post = reader.read(value)
        except UnreadableError as error:
            assert str(error).encode()
        else:
            assert not isinstance(post, Post) or json.loads(to_json(post))["text"] == post.text


@given(st.binary() | DOCUMENTS.map(lambda document: json.dumps(document).encode()))
@settings(max_examples=300)
def test_generated_records_are_read_or_refused(value):
    read_or_refuse(value)


@given(st.sampled_from(VALUES), st.data())
@settings(max_examples=500)
def test_a_platform_record_with_any_field_changed_is_read_or_refused(value, data):
    try:
        document = node = json.loads(value)
    except ValueError:
        return read_or_refuse(value[: data.draw(st.integers(0, len(value)))])
    key = data.draw(st.sampled_from(sorted(node)))
    while isinstance(node[key], dict) and node[key] and data.draw(st.booleans()):
        node = node[key]
        key = data.draw(st.sampled_from(sorted(node)))
    node[key] = data.draw(DOCUMENTS)
    return read_or_refuse(json.dumps(document).encode())


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('"just a string"', "just a string"),
        ('"Run!" she said', '"Run!" she said'),
        ("{hugs} to all", "{hugs} to all"),
        ("42", "42"),
        (json.dumps(json.dumps({"text": "twice"})), "twice"),
        ('\ufeff{"Body": "other names", "score": NaN}', "other names"),
        ('{"schema": {"type": "string"}, "payload": "in an envelope"}', "in an envelope"),
    ],
)
def test_other_forms_of_a_post(value, text):
    assert READERS[0].read(value.encode()).text == text


def test_an_id_beyond_64_bits_keeps_every_digit():
    assert READERS[0].read(b'{"id": 123456789012345678901234, "text": "a"}').id == (
        "123456789012345678901234"
    )


def test_nesting_is_limited_but_width_is_not():
    def nested(depth):
        return ('{"text": "a", "x": ' + "[" * depth + "]" * depth + "}").encode()

    assert READERS[0].read(nested(99)).text == "a"
    assert READERS[0].read(json.dumps({"text": "a", "x": [[]] * 5000}).encode()).text == "a"
    with pytest.raises(UnreadableError, match="nested"):
        READERS[0].read(nested(100))


def test_one_chosen_field_leaves_the_rest_of_a_platform_shape_working():
    reader = RecordReader(load_settings(group_field="data.geo.place_id"))
    post = reader.read(b'{"data": {"id": "1", "text": "a &amp; b", "geo": {"place_id": "x"}}}')
    assert (post.id, post.text, post.group) == ("1", "a & b", "x")


def test_a_bad_expression_is_refused_at_the_start():
    with pytest.raises(EmostreamError, match="EMOSTREAM_TEXT_FIELD"):
        RecordReader(load_settings(text_field="data[.text"))
