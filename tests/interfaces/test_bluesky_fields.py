import json

from emostream.settings import Settings
from emostream.tools.bluesky.cursor import Cursor
from emostream.tools.bluesky.filters import PostFilter
from emostream.tools.bluesky.jetstream import Jetstream


def test_field_settings_never_part_a_post_from_its_deletion(monkeypatch):
    monkeypatch.setenv("EMOSTREAM_TEXT_FIELD", "commit.record.text")
    monkeypatch.setenv("EMOSTREAM_ID_FIELD", "commit.cid")
    monkeypatch.setenv("EMOSTREAM_GROUP_FIELD", "commit.record.langs[0]")
    stream = Jetstream(Settings(), PostFilter())

    def read(**commit):
        commit |= {"collection": "app.bsky.feed.post", "rkey": "k"}
        event = {"did": "did:plc:a", "time_us": 1_772_525_700_000_000, "commit": commit}
        return stream._read(json.dumps(event), Cursor())

    post = read(operation="create", cid="c", record={"text": "help", "langs": ["en"]})
    assert (post.text, post.group) == ("help", "en")
    assert post.id == read(operation="delete").id == "at://did:plc:a/app.bsky.feed.post/k"
