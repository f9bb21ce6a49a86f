import base64
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from emostream.errors import UnreadableError
from emostream.records import Deletion, Post, to_json
from emostream.settings import load_settings
from emostream.sources.reader import RecordReader
from emostream.sources.writing import to_record
from tests.support.posts import case_bytes, cases

WHEN, TIME = "2026-03-03T08:15:00Z", datetime(2026, 3, 3, 8, 15, tzinfo=UTC)
STATUS = {"id": "11", "uri": "https://m.example/s/11", "account": {"acct": "a"}, "content": "hi"}


def read(document, **settings):
    return RecordReader(load_settings(**settings)).read(json.dumps(document).encode())


def jetstream(operation, **record):
    commit = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": "k"}
    return {"did": "did:a", "time_us": 1772525700000000, "commit": commit | {"record": record}}


@pytest.mark.parametrize("case", cases("records"), ids=lambda case: case["name"])
def test_case(case):
    reader = RecordReader(load_settings())
    if case["outcome"] == "reject":
        with pytest.raises(UnreadableError, match=case["reason_names"]):
            reader.read(case_bytes(case))
        return
    event = reader.read(case_bytes(case), b"key")
    assert type(event) is {"classify": Post, "delete": Deletion}.get(case["outcome"], type(None))
    written = json.loads(to_json(event))
    assert all(
        written[name] == case[name] for name in case.keys() & {"id", "text", "time", "group"}
    )
    assert all(part in event.text for part in case.get("text_has", []))
    assert not any(part in event.text for part in case.get("text_lacks", []))


@pytest.mark.parametrize(
    ("key", "deleted"),
    [
        (b"p1", Deletion("p1")),
        (b'"p1"', Deletion("p1")),
        (b'{"post_id": 5, "shard": 2}', Deletion("5")),
        (b'{"schema": {"type": "struct"}, "payload": {"pk": 5}}', Deletion("5")),
        (None, None),
    ],
)
def test_a_tombstone_deletes_its_key(key, deleted):
    assert RecordReader(load_settings()).read(None, key) == deleted


def test_a_mastodon_delete_names_the_alias_and_an_edit_keeps_the_id():
    post = read(STATUS | {"url": "https://m.example/@a/11"})
    assert read({"event": "delete", "payload": "11"}).id == post.alias
    assert (post.link, post.edited_at) == ("https://m.example/@a/11", None)
    edit = read({"event": "status.update", "payload": json.dumps(STATUS | {"edited_at": WHEN})})
    assert (edit.id, edit.edited_at) == (post.id, TIME)


def test_edits_on_bluesky_and_reddit():
    post, edit = read(jetstream("create", text="a")), read(jetstream("update", text="b"))
    assert (edit.id, edit.edited_at, post.edited_at) == (post.id, TIME, None)
    assert post.link == "https://bsky.app/profile/did:a/post/k"
    comment = {"subreddit": "a", "body": "b", "permalink": "/r/a/1", "url": "https://b.example"}
    assert read(comment | {"edited": False}).edited_at is None
    edit = read(comment | {"edited": 1772525700.0})
    assert (edit.edited_at, edit.link) == (TIME, "https://www.reddit.com/r/a/1")


@pytest.mark.parametrize(
    "edit",
    [
        {"id": "2", "edit_history_tweet_ids": ["1", "2"]},
        {"id": 2, "id_str": "2", "edit_history": {"initial_tweet_id": "1"}},
    ],
)
def test_an_edit_on_x_takes_the_first_id(edit):
    post = read(edit | {"text": "b", "created_at": WHEN})
    assert (post.id, post.alias, post.edited_at) == ("1", "2", TIME)
    assert post.link == "https://x.com/i/status/2"


def test_only_the_deletion_of_a_post_is_one():
    assert read({"id": "5", "action": "delete", "redacted_at": WHEN}) == Deletion("5", TIME)
    assert read({"delete": {"favorite": {"tweet_id_str": "5"}}}) is None
    like = jetstream("delete")
    like["commit"]["collection"] = "app.bsky.feed.like"
    assert read(like) is None
    assert read({"event": "delete", "payload": "1", "text": "mine"}) == Post("mine")


def test_deletions_are_honoured_when_the_text_field_is_named():
    fields = {"text_field": "commit.record.text", "id_field": "commit.rkey"}
    assert read(jetstream("create", text="a"), **fields).id == "k"
    assert read(jetstream("delete"), **fields) == Deletion("k", TIME)


@pytest.mark.parametrize(
    ("document", "text"),
    [
        ({"subreddit": "a", "body": "one\n&gt; quote\n&gt;&gt; older\n\ntwo"}, "one\n\ntwo"),
        ({"subreddit": "a", "body": "&gt;:( &gt;!spoiler!&lt;"}, ">:( >!spoiler!<"),
        ({"subreddit": "a", "body": r"> quote\nmine"}, "mine"),
        ({"title": "one", "selftext": "two"}, "one\ntwo"),
        ({"subreddit": "a", "title": "one", "content": "two"}, "one\ntwo"),
        ({"text": "cut…", "full_text": "whole"}, "whole"),
        ({"text": "short", "full_text": None}, "short"),
        ({"id_str": "1", "text": "x.example/?a&copy=1 &amp;"}, "x.example/?a&copy=1 &"),
        (STATUS | {"content": "a<blockquote>b<blockquote>c</blockquote></blockquote>d"}, "a\nd"),
        (STATUS | {"content": "a<ul><li>b</li><li>c<BR>d</li></ul>"}, "a\nb\nc\nd"),
        ({"schema": None, "payload": base64.b64encode(b'{"text": "hi"}').decode()}, "hi"),
        ({"schema": {"type": "bytes"}, "payload": base64.b64encode(b"hi").decode()}, "hi"),
        ("AAAAAAAAAAAAaaaaaaaaaaaaaaaaaaaaaaaaaahhhhhh", "A" * 12 + "a" * 26 + "h" * 6),
    ],
)
def test_the_authors_own_whole_text(document, text):
    assert read(document).text == text


def test_bluesky_links_are_restored_but_linked_words_are_kept():
    text, uri = "é so happy a.example/so-ha...", "https://a.example/so-happy"
    facets = [
        {"index": {"byteStart": start, "byteEnd": end}, "features": [{"uri": uri}]}
        for start, end in ((12, 30), (6, 11))
    ]
    assert read(jetstream("create", text=text, facets=facets)).text == f"é so happy {uri}"


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        (base64.b64encode(bytes(range(90))).decode(), "base64"),
        ({"data": [{"id": "1", "text": "a"}], "meta": {"result_count": 1}}, "one post per record"),
        (STATUS | {"content": "<div>" * 20_000}, "limit"),
    ],
)
def test_what_is_no_post_is_refused(document, reason):
    with pytest.raises(UnreadableError, match=reason):
        read(document)


def test_a_link_is_a_web_address():
    assert read({"text": "a", "url": "https://a.example/1"}).link == "https://a.example/1"
    assert read({"text": "a", "link": "javascript:alert(1)"}).link is None


def test_pass_fields():
    document = {"text": "a", "Tenant": 2**70, "geo": {"at": [1.5, "\ud83d"]}, "no": 1, "id": 1e1}
    post = read(document, pass_fields="tenant, geo.at,absent")
    assert json.loads(to_json(post))["extra"] == {"tenant": str(2**70), "geo.at": [1.5, "\ufffd"]}
    assert read({"text": "a", "extra": {"b": 1}, "alias": "c"}, pass_fields="d") == Post("a")
    assert read(jetstream("create", text="a"), pass_fields="did").extra == {"did": "did:a"}


def test_a_standing_setting_binds_the_topic_but_not_a_request(monkeypatch):
    monkeypatch.setenv("EMOSTREAM_TEXT_FIELD", "message.body")
    reader = RecordReader(load_settings())
    assert reader.read_document({"text": "a"}) == Post("a")
    assert reader.read_document({"text": "a", "message": {"body": "b"}}) == Post("b")
    with pytest.raises(UnreadableError, match="no text field"):
        reader.read(b'{"text": "a"}')


def test_unreadable_times_are_logged_once():
    reader = RecordReader(load_settings())
    with capture_logs() as logs:
        for time in (WHEN, None, "soon", "later"):
            reader.read_document({"text": "a", "created_at": time})
    assert [entry["log_level"] for entry in logs] == ["warning"]


NAMES = st.none() | st.text("ab1:/é", min_size=1)
TIMES = st.none() | st.datetimes(datetime(1980, 1, 1), timezones=st.just(UTC))
ELSEWISE = RecordReader(load_settings(text_field="id", id_field="lang", time_field="at"))


@given(
    st.builds(
        Post,
        **dict.fromkeys(("id", "lang", "author", "group", "alias"), NAMES),
        **dict.fromkeys(("time", "edited_at"), TIMES),
        text=st.text(),
        link=st.none() | st.just("https://a.example/1"),
        extra=st.none() | st.just({"geo": [1.5, 2], "subreddit": "a"}),
    )
    | st.builds(Deletion, NAMES.filter(bool))
)
def test_what_is_sent_is_read_back_whatever_the_field_settings(event):
    key, value = to_record(event)
    assert ELSEWISE.read(value, key) == event
