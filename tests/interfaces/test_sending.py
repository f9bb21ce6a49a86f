import json

import pytest

from emostream import EmostreamError
from emostream.labels import EKMAN
from emostream.settings import Settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader
from emostream.tools.sending import read_feedback_file


def feedback_in(path, content):
    path.write_text(content)
    return read_feedback_file(FileReader(RecordReader(Settings()), print), path, EKMAN)


def test_different_texts_with_one_id_are_refused_however_far_apart(tmp_path):
    between = "".join(f"{n},post {n},joy\n" for n in range(5000))
    content = f"id,text,labels\n1.23E+18,one,fear\n{between}1.23E+18,another,fear\n"
    with pytest.raises(EmostreamError, match=r"rows 2 and 5003 .*1\.23E\+18") as raised:
        feedback_in(tmp_path / "a.csv", content)
    assert "another" not in str(raised.value)


def test_a_text_that_is_labelled_again_keeps_its_last_labels(tmp_path):
    rows = "id,text,labels\n1,oh no,fear\n1,oh  no,anger\n,no id,joy\n,none either,joy\n"
    read = feedback_in(tmp_path / "a.csv", rows)
    assert [feedback.labels for feedback in read] == [("anger",), ("joy",), ("joy",)]


def test_feedback_is_sent_whole_or_not_at_all_whatever_describes_the_posts_topic(site, tmp_path):
    site.create_topics(1)
    good, bad = tmp_path / "good.csv", tmp_path / "bad.csv"
    bad.write_text("id,text,labels\n7,fine,joy\n1.23E+18,one,fear\n1.23E+18,two,joy\n")
    good.write_text(
        "id,text,labels,group,sampled,by,tags\n"
        'p1,water at the door,fear,north,yes,ana,"needs help, -rumour"\n'
        "p2,they say the dam broke,,,,,rumour\n"
    )
    refused = site.run("send", bad, "--feedback")
    assert refused.returncode == 1 and len(refused.stderr.splitlines()) == 1
    fields = {"text_field": "payload.body", "id_field": "meta.key", "group_field": "tenant"}
    assert site.run("send", good, "--feedback", **fields).returncode == 0
    assert site.subscribe("feedback").everything() == [
        {
            "id": "p1",
            "text": "water at the door",
            "labels": ["fear"],
            "group": "north",
            "sampled": True,
            "by": "ana",
            "tags": {"needs help": True, "rumour": False},
        },
        {"id": "p2", "text": "they say the dam broke", "tags": {"rumour": True}},
    ]


def test_a_files_deletions_and_erased_ids_become_tombstones(site, tmp_path):
    site.create_topics(1)
    events = [{"id": "1", "text": "hello"}, {"delete": {"status": {"id_str": "1"}}}]
    file = tmp_path / "events.jsonl"
    file.write_text("\n".join(map(json.dumps, events)))
    assert site.run("send", file).returncode == 0
    assert site.run("erase", "never-sent", " ").returncode == 1
    assert "2 deletion" in site.run("erase", "at://a/b/c", "ü", "ü").stderr
    erased = [("at://a/b/c", False), ("ü", False)]
    for topic, expected in (("posts", [("1", True), ("1", False), *erased]), ("feedback", erased)):
        subscriber = site.subscribe(topic)
        subscriber.everything()
        assert [(r.key().decode(), r.value() is not None) for r in subscriber.records] == expected
