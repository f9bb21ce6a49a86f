import asyncio
import itertools
import signal
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from emostream import EmostreamError, Post
from emostream.records import Deletion
from emostream.settings import Settings
from emostream.tools.bluesky import following, jetstream
from emostream.tools.bluesky.cursor import MICROSECONDS, Cursor, open_cursor, save_cursor
from emostream.tools.bluesky.filters import PostFilter
from tests.interfaces.jetstream import AUTHOR, LocalJetstream, uri
from tests.support.servers import wait_until


@pytest.fixture
def bluesky():
    with LocalJetstream() as server:
        yield server


@pytest.fixture
def pauses(monkeypatch):
    """Records which of its pauses each back-off was at, and does not wait."""
    taken = []
    monkeypatch.setattr(
        jetstream, "backoff", lambda _: (taken.append(n) or 0 for n in itertools.count())
    )
    monkeypatch.setattr(jetstream, "_BATCH_SECONDS", 0.02)
    return taken


def read(bluesky, count, *, keywords=(), cursor=None, url=None, after_batch=lambda: None):
    """The first `count` events. By default it starts before the server's first."""
    stream = jetstream.Jetstream(Settings(jetstream_url=url or bluesky.url), PostFilter(keywords))

    async def take():
        events = []
        async with aclosing(stream.batches(cursor or Cursor(bluesky.events[0][0]))) as batches:
            while len(events) < count:
                events += await anext(batches)
                after_batch()
        return events

    return asyncio.run(asyncio.wait_for(take(), 30))


@pytest.mark.parametrize(
    ("keyword", "text", "is_kept"),
    [
        ("flood", "FLOOD!", True),
        ("flood", "stay safe #flood", True),
        ("flood", "𝐟𝐥𝐨𝐨𝐝 warning", True),
        ("rain", "my train to Ukraine", False),
        ("war", "a warm day", False),
        ("flood*", "we are flooded", True),
        ("#flood", "a flood", False),
        ("flash flood", "Flash\nflood here", True),
        ("fire, flood", "a flood", True),
        ("flood", "see https://example.com/flood/map", False),
        ("c++", "I write C++ daily", True),
        ("a.c", "abc", False),
        ("can't", "I can’t", True),
        ("istanbul", "İstanbul'da deprem", True),
        ("потоп", "ПОТОП в городе", True),
        ("地震", "大きな地震がありました", True),
        ("지진", "방금 지진이 났어요", True),
        ("زلزال", "شعرنا بالزلزال", True),
        ("covid", "covid에 걸렸어요", True),
    ],
)
def test_keywords(keyword, text, is_kept):
    assert PostFilter([keyword]).keeps(Post(text)) is is_kept


@pytest.mark.parametrize(
    ("wanted", "tag", "text", "is_kept"),
    [
        ("en", "de", "I am so worried about the water in our street", True),
        ("de", "de", "I am so worried about the water in our street", False),
        ("en", "en", "Tengo mucho miedo porque el agua ya entra en las casas", False),
        ("es,fr", None, "Tengo mucho miedo porque el agua ya entra en las casas", True),
        ("pt-BR", "pt", "😱😱", True),
        ("en", "pt", "😱😱", False),
        ("nl", "nl", "wat erg", True),
        ("ja", "en", "本当に怖いです", True),
    ],
)
def test_a_language_tag_counts_only_where_the_text_leaves_doubt(wanted, tag, text, is_kept):
    assert PostFilter(languages=[wanted]).keeps(Post(text, lang=tag)) is is_kept


@pytest.mark.parametrize("options", [{"keywords": [" "]}, {"languages": ["English"]}])
def test_a_filter_that_cannot_be_meant_is_refused(options):
    with pytest.raises(EmostreamError):
        PostFilter(**options)


def test_only_wanted_posts_pass_but_every_deletion_does(bluesky, pauses):
    bluesky.post("a", "the flood is here")
    bluesky.post("b", "lunch")
    bluesky.emit({"kind": "identity", "identity": {"did": AUTHOR, "handle": "a.example"}})
    bluesky.commit({"operation": "delete", "rkey": "like"}, "app.bsky.feed.like")
    for damaged in ('{"did": "a flood', "[]", '{"text": "a flood", "time_us": "soon"}'):
        bluesky.emit(damaged)
    bluesky.post("huge", "flood " * 1_000_000)
    bluesky.delete("from-last-year")
    bluesky.post("a", "the flood has gone", operation="update")
    bluesky.post("a", "never mind", operation="update")
    with capture_logs() as logs:
        post, old, edit, emptied = read(bluesky, 4, keywords=["flood"])
    assert (post.id, post.text, post.author) == (uri("a"), "the flood is here", AUTHOR)
    assert round(post.time.timestamp() * MICROSECONDS) == bluesky.events[0][0]
    assert isinstance(old, Deletion) and old.id == uri("from-last-year")
    assert edit.text == "the flood has gone" and edit.edited_at
    assert emptied == Deletion(uri("a"))
    assert sum("left out" in line["event"] for line in logs) == 3 and "flood" not in str(logs)


def test_lost_connections_leave_no_gap_and_no_repeat(bluesky, pauses):
    keys = iter(range(100))

    def disturb():
        bluesky.refusals += [503, 429]
        bluesky.hang_up()
        bluesky.post(next(keys), "written in the same microsecond", after_us=0)
        bluesky.post(next(keys), "written meanwhile", after_us=2 * MICROSECONDS)

    bluesky.post(next(keys), "first")
    cursor = Cursor(bluesky.now_us)
    ids = [event.id for event in read(bluesky, 11, cursor=cursor, after_batch=disturb)]
    assert ids == [uri(key) for key in range(len(ids))]
    assert pauses[:6] == [0, 1, 2, 0, 1, 2]
    assert len(cursor.recent) <= 6


def test_a_silent_connection_is_replaced_even_before_the_first_event(bluesky, pauses, monkeypatch):
    monkeypatch.setattr(jetstream, "SILENCE_SECONDS", 0.2)

    def post_while_away(_):
        yield bluesky.post("a", "hello", after_us=30 * MICROSECONDS) or 0
        yield from itertools.repeat(0)

    monkeypatch.setattr(jetstream, "backoff", post_while_away)
    assert read(bluesky, 1, cursor=Cursor())[0].id == uri("a")
    assert ["cursor" in query for query in bluesky.queries[:2]] == [False, True]


def test_a_cursor_older_than_jetstreams_window_is_logged_as_a_loss(bluesky, pauses):
    bluesky.post("a", "the oldest that is kept")
    with capture_logs() as logs:
        read(bluesky, 1, cursor=Cursor(bluesky.now_us - 7200 * MICROSECONDS))
    assert [line["seconds"] for line in logs if line["log_level"] == "error"] == [7200]


def test_a_wrong_address_gets_one_line_without_its_password(bluesky):
    for url in (bluesky.url.replace("//", "//me:hunter2@") + "d", "me:hunter2@127.0.0.1"):
        with pytest.raises(EmostreamError, match="JETSTREAM_URL") as raised:
            read(bluesky, 1, cursor=Cursor(), url=url)
        assert "hunter2" not in str(raised.value)


def test_a_cursor_has_one_user_and_is_never_dropped_in_silence(tmp_path):
    path = tmp_path / "state" / "cursor.json"
    with open_cursor(path), pytest.raises(EmostreamError, match="another"), open_cursor(path):
        pass
    path.write_text("{")
    with pytest.raises(EmostreamError, match="damaged"), open_cursor(path):
        pass


def test_the_cursor_stays_behind_what_kafka_did_not_take(bluesky, tmp_path, monkeypatch):
    async def refuse(_):
        raise EmostreamError("refused")

    publisher = SimpleNamespace(publish=refuse, aclose=lambda: asyncio.sleep(0))
    monkeypatch.setattr(following, "ensure_topics", lambda *_: asyncio.sleep(0))
    monkeypatch.setattr(following, "open_publisher", lambda *_, **__: aclosing(publisher))
    path, before = tmp_path / "bluesky-emostream.posts.json", Cursor(bluesky.now_us)
    save_cursor(before, path)
    bluesky.post("a", "hello")
    settings = Settings(jetstream_url=bluesky.url, state_dir=tmp_path)
    with pytest.raises(EmostreamError, match="refused"):
        asyncio.run(following.follow_bluesky(settings, PostFilter()))
    with open_cursor(path) as after:
        assert after == before


def test_follow_resumes_after_a_kill(site, bluesky):
    command = ("follow", "bluesky", "--keyword", "river", "--lang", "en")
    follower = site.start(*command, jetstream_url=bluesky.url)
    bluesky.await_subscriber()
    bluesky.post("a", "The river is over the wall")
    bluesky.post("b", "Nothing to see here")
    bluesky.post("c", "Hoy no hay partido de River porque llueve mucho en la ciudad", ["es"])
    posts, state = site.subscribe("posts"), site.settings["state_dir"]
    wait_until(lambda: str(bluesky.now_us) in "".join(f.read_text() for f in state.glob("*.json")))
    follower.stop(signal.SIGKILL)
    bluesky.post("d", "The river took the bridge", after_us=20 * MICROSECONDS)
    bluesky.delete("a")
    follower = site.start(*command, jetstream_url=bluesky.url)
    posts.count(3)
    assert follower.stop() == 0
    posts.everything()
    sent = [
        (r.key().decode(), v and v["text"])
        for r, v in zip(posts.records, posts.values, strict=True)
    ]
    assert sorted(sent, key=lambda pair: pair[0]) == [
        (uri("a"), "The river is over the wall"),
        (uri("a"), None),
        (uri("d"), "The river took the bridge"),
    ]
    assert not any(b"river" in file.read_bytes() for file in state.iterdir())
