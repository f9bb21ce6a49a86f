import bz2
import csv
import gzip
import io
import json
import lzma
import random
from datetime import UTC, date, datetime, time
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emostream.errors import EmostreamError
from emostream.records import Deletion, Post
from emostream.settings import load_settings
from emostream.sources.batching import MAX_ITEMS, Batches
from emostream.sources.files import FileReader
from emostream.sources.opening import zstd
from emostream.sources.reader import RecordReader, label_names, to_post
from tests.support.posts import cases

WANTED = [("1", "so scared, help"), ("2", 'she said "run"')]
CLEAN = 'id,text\n1,"so scared, help"\n2,"she said ""run"""\n'
OBJECTS = [{"id": id, "text": text} for id, text in WANTED]
TIME = datetime(2026, 3, 3, 8, 15, tzinfo=UTC)


def with_long_window(data):
    frame = zstd.compress(b"")[:4] + b"\0\xa8"  # No size, and a window of 2 GiB.
    return frame + (1 | len(data) << 3).to_bytes(3, "little") + data  # One raw block.


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), data := io.BytesIO())
    return data.getvalue()


def whole(values, number):
    return number, to_post(values)


def read(path, content, convert=None, **fields):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    reports = []
    files = FileReader(RecordReader(load_settings(**fields)), reports.append)
    convert = convert or (lambda values, _: (to_post(values).id, to_post(values).text))
    return list(files.read(path, convert)), reports


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.csv", "Posts, March\n\n" + CLEAN.replace("\n2", "\n,\n\n2")),
        ("a.csv", "Comment\n" + CLEAN),
        ("a.csv", 'sep=;\nID; Tweet Text ;\n1;so scared, help;\n2;"she said ""run""";'),
        ("a.tsv", 'Body\tId\nso scared, help\t1\nshe said "run"\t2\n'),
        ("export", CLEAN),
        ("a.csv", CLEAN.replace("\n2", "\nid,text\n2")),
        *(("a.csv", CLEAN.encode(name)) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("a.csv.bz2", bz2.compress(CLEAN.encode())),
        ("a.xz", lzma.compress(CLEAN.encode())),
        ("a.zst", zstd.compress(CLEAN[:12].encode()) + zstd.compress(CLEAN[12:].encode())),
        ("a.zst", with_long_window(CLEAN.encode())),
        ("a.json", json.dumps(OBJECTS)),
        ("export", json.dumps(OBJECTS, indent=2)),
        ("a.json", json.dumps({"count": 2, "posts": OBJECTS}, indent=2)),
        ("a.json", "".join(json.dumps(post, indent=2) for post in OBJECTS)),
        ("a.jsonl", "".join(json.dumps([post]) + "\n" for post in OBJECTS)),
        (
            "a.jsonl",
            json.dumps({"data": OBJECTS, "x": "x" * 2**21}) + '\n{"meta":{"result_count":0}}',
        ),
        (
            "a.xlsx",
            workbook(posts=[["Comment"], [], ["ID", "Text"], *((int(i), t) for i, t in WANTED)]),
        ),
        ("a.parquet", parquet(id=[1.0, 2.0], text=[text.encode() for _, text in WANTED])),
        ("a.txt", "Posts\n" + CLEAN.replace("id,text", "id, text")),
        ("a.txt", '{"id":1,"text":"so scared, help"}\n\n{"id":2,"text":"she said \\"run\\""}'),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_a_file_as_people_save_it(tmp_path, name, content):
    assert read(tmp_path / name, content) == (WANTED, [])


CELLS = st.text(st.sampled_from('ab ,;"\n|é😱'), min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(CELLS, min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_is_read_back(tmp_path, texts, delimiter):
    rows = [(str(number), text) for number, text in enumerate(texts)]
    csv.writer(written := io.StringIO(), delimiter=delimiter).writerows([("id", "text"), *rows])
    assert read(tmp_path / "a.csv", written.getvalue()) == (rows, [])


def test_plain_text_is_one_post_a_line_whatever_it_holds(tmp_path):
    lines = ["Call me, text, anything!", "text", '"open quote', "a;b"]
    assert read(tmp_path / "a.txt", "\n\n".join(lines)) == ([(None, line) for line in lines], [])


def test_a_single_column_needs_no_quotes(tmp_path):
    assert read(tmp_path / "a.csv", "text\nhelp, please\n") == ([(None, "help, please")], [])


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.tsv", '"Oh no\t14,25\tabcdefg\n', ["fear", "sadness"]),
        ("a.csv", '"Oh, no","14,25",abcdefg\n', ["fear", "sadness"]),
        ("a.txt", "i feel low;sadness\n", ["sadness"]),
        ("a.txt", '"i feel, low",sadness\n', ["sadness"]),
        ("a.txt", '"i feel low"; Sadness;\n;;\n', ["sadness"]),
        ("a.csv", "text,Emotion\nhi,\"['Fear', 'joy']\"\n", ["fear", "joy"]),
    ],
)
def test_labelled_layouts(tmp_path, name, content, labels):
    assert read(tmp_path / name, content, lambda values, _: label_names(values)) == ([labels], [])


def test_bad_rows_are_reported_by_line_and_the_rest_goes_on(tmp_path):
    content = (
        b'id,text\n1,"never closed\n2,ok\n3,caf\xe9\n4,too,many\n5\n6,' + b"x" * 2**20 + b"\n7,ok"
    )
    posts, reports = read(tmp_path / "a.csv", content)
    assert posts == [("2", "ok"), ("7", "ok")]
    assert sorted(int(report.split("line ")[1].split(":")[0]) for report in reports) == [
        2,
        4,
        5,
        6,
        7,
    ]


def test_columns_can_be_named(tmp_path):
    content = "No.,What was said,text\n1,hello,ignored\n"
    posts, _ = read(tmp_path / "a.csv", content, text_field="what was said", id_field="No")
    assert posts == [("1", "hello")]
    with pytest.raises(EmostreamError, match="no column named 'said'"):
        read(tmp_path / "a.csv", content, text_field="said")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "a,b\n1,2\n", "--text-field"),
        ("a.csv", "id,type,said\n1,comment,hi\n2,post,ho\n", "--text-field"),
        ("a.csv", "text,text\n1,2\n", "two columns"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot read"),
        ("a.zst", zstd.compress(CLEAN.encode())[:-9], "cannot read"),
        ("a.json", '[{"text": "a"},', "cut short"),
        ("a.json", '[{"text": "a"}, {"text" "b"}]', "item 2"),
        ("a.txt", 'const posts = [{"text": "a"}]', "JavaScript"),
        ("a.csv", "<!DOCTYPE html>\n<p>text</p>", "HTML"),
        ("a.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        ("a.zip", b"PK\x03\x04 and so on", "unpack"),
        ("a.xlsx", workbook(notes=[["a", "b"]]), "--text-field"),
        ("a.parquet", parquet(text=["a"])[:-9], "Parquet"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(EmostreamError, match=cause):
        read(tmp_path / name, content)


def test_batches_keep_order_and_give_what_came_before_an_error():
    def items():
        yield from range(3 * MAX_ITEMS + 5)
        raise EmostreamError("cut short")

    seen = []
    with pytest.raises(EmostreamError):
        for batch in Batches(items(), lambda _: 1):
            assert len(batch) <= MAX_ITEMS
            seen += batch
    assert seen == list(range(3 * MAX_ITEMS + 5))


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        ('id,text\n1,"cut, off\n2,six foot 2"\n3,ok\n', ['six foot 2"', "ok"]),
        ('text,label\n"cut,fear\nok,joy\n\nsix foot 2",joy\n', ["ok", 'six foot 2"']),
        ('id,text\n1,"cut\n2,ok\n3,"two\nlines"\n', ["ok", "two\nlines"]),
    ],
)
def test_a_stray_quote_spoils_only_its_row(tmp_path, content, kept):
    posts, [report] = read(tmp_path / "a.csv", content)
    assert [text for _, text in posts] == kept
    assert "line 2: a quote" in report


def test_a_post_of_several_lines_with_commas_stays_one(tmp_path):
    text = "Dear all\nwater, everywhere\nfood, nowhere\nyes, really\nlove, Mum"
    assert read(tmp_path / "a.csv", f'id,text\n1,"{text}"\n') == ([("1", text)], [])


def test_a_wide_table(tmp_path):
    names = ",".join(f"column \x1b[2J {number}" for number in range(5000))
    content = f"{names},text\n{',' * 5000}hello\n"
    assert read(tmp_path / "a.csv", content) == ([(None, "hello")], [])
    with pytest.raises(EmostreamError, match="no column named 'zone'") as refusal:
        read(tmp_path / "a\x1b\n.csv", content, group_field="zone")
    assert str(refusal.value).isprintable() and len(str(refusal.value)) < 1000


def test_an_array_is_read_across_chunks_with_an_id_for_each_item(tmp_path):
    texts = [f"post {number} " + "é" * (number % 7 * 20_000) for number in range(30)]
    posts, _ = read(tmp_path / "a.json", json.dumps([{"text": text} for text in texts]), whole)
    assert posts == [(number, Post(text)) for number, text in enumerate(texts, 1)]


def test_a_page_of_x_results_has_whole_retweets(tmp_path):
    retweet = {
        "id": "2",
        "text": "RT @a: cut…",
        "referenced_tweets": [{"type": "retweeted", "id": "1"}],
    }
    page = {"data": [retweet], "includes": {"tweets": [{"id": "1", "text": "all &amp; more"}]}}
    assert read(tmp_path / "a.jsonl", json.dumps(page)) == ([("2", "all & more")], [])


def test_reddit_as_a_table_and_as_a_thread(tmp_path):
    table = "ID,Subreddit,Title,Selftext\n1,a,one,two\n2,a,[deleted by user],[removed]\n"
    assert read(tmp_path / "a.csv", table) == ([("1", "one\ntwo")], [])

    def listing(id, replies=""):
        comment = {"kind": "t1", "data": {"id": id, "body": "hi", "replies": replies}}
        return {"kind": "Listing", "data": {"children": [comment, {"kind": "more", "data": {}}]}}

    thread = json.dumps([listing("1", listing("2"))])
    assert read(tmp_path / "a.json", thread) == ([("1", "hi"), ("2", "hi")], [])


def test_every_sheet_with_posts_is_read(tmp_path):
    march = [["date", "time", "text"], [date(2026, 3, 3), time(8, 15), "a"]]
    book = workbook(notes=[["none here"]], march=march, april=[[], [None, "text"], [None, 42]])
    posts, _ = read(tmp_path / "a.xlsx", book, whole)
    assert posts == [(2, Post("a", time=TIME)), (3, Post("42"))]


def test_parquet_with_nanoseconds_and_nested_columns(tmp_path):
    times = pa.array([int(TIME.timestamp()) * 10**9 + 1], pa.timestamp("ns", "Europe/Paris"))
    content = parquet(message=[{"body": "a"}], created_at=times, geo=[[1.5, 2.5]])
    posts, _ = read(tmp_path / "a", content, whole, text_field="message.body", pass_fields="geo")
    assert posts == [(1, Post("a", time=TIME, extra={"geo": [1.5, 2.5]}))]


def test_times_that_cannot_be_read_get_one_warning(tmp_path):
    content = "time,text\n,a\n01/02/2026,b\nsoon,c\n"
    posts, [warning] = read(tmp_path / "a.csv", content, lambda values, _: to_post(values).time)
    assert posts == [None] * 3
    assert warning.startswith("warning: ") and "line 3" in warning


@pytest.mark.parametrize("content", [CLEAN, "\n".join(map(json.dumps, OBJECTS))])
def test_settings_for_the_posts_topic_leave_usual_files_working(tmp_path, monkeypatch, content):
    monkeypatch.setenv("EMOSTREAM_TEXT_FIELD", "message.body")
    monkeypatch.setenv("EMOSTREAM_ID_FIELD", "key")
    assert read(tmp_path / "export", content) == (WANTED, [])
    assert read(tmp_path / "a.csv", "id,key,text\n1,k,a\n") == ([("k", "a")], [])


def test_the_columns_of_labelled_files_are_kept(tmp_path):
    names = "text clear possible english group sampled by tags".split()
    content = f"{','.join(names)}\n{','.join(name.upper() + '!' for name in names)}"
    rows, _ = read(tmp_path / "a.csv", content, lambda values, _: values)
    assert rows == [{name: name.upper() + "!" for name in names}]


def test_deletions_are_events_but_no_posts(tmp_path):
    content = '{"id": 5, "text": "a"}\n{"delete": {"status": {"id_str": "5"}}}'
    assert read(tmp_path / "a.jsonl", content) == ([("5", "a")], [])
    events = FileReader(RecordReader(load_settings()), print).read_events(tmp_path / "a.jsonl")
    assert list(events) == [Post("a", "5"), Deletion("5")]


def test_the_posts_of_a_page_have_their_own_numbers(tmp_path):
    posts, _ = read(tmp_path / "a.json", '{"posts": [{"text": "a"}, {"text": "b"}]}', whole)
    assert posts == [(1, Post("a")), (2, Post("b"))]


def test_a_post_with_no_text_field_is_no_empty_page(tmp_path):
    lines = ['{"id": 1,', '{"msg": "a", "comments": []}', '{"msg": "a", "includes": {}}']
    lines.append('{"id": 1, "msg": "a", "comments": [{"text": "b"}]}')
    posts, reports = read(tmp_path / "a.jsonl", "\n".join(lines))
    assert (posts, len(reports)) == ([], 4)


@pytest.mark.parametrize("case", cases("files/expected"), ids=lambda case: case["file"])
def test_a_damaged_file_is_read_or_refused(tmp_path, case):
    rng, path = random.Random(0), Path(__file__).parents[1] / "cases" / "files" / case["file"]
    for _ in range(25):
        content = bytearray(path.read_bytes())
        at = rng.randrange(len(content))
        content[at : at + rng.choice([0, 1, 9999])] = rng.choice(
            [b'"', b"\n", b"\0", b"\xff", b"["]
        )
        try:
            _, messages = read(tmp_path / path.name, bytes(content))
        except EmostreamError as error:
            messages = [str(error)]
        assert all(map(str.isprintable, messages))


@pytest.mark.parametrize(
    "content",
    [
        "fear;i feel scared\njoy;i feel fine\n",
        "i feel scared;fear;train\ni feel fine;joy;train\n",
        "1;i feel scared;fear\n2;i feel fine;joy\n",
        "0,i feel scared,fear\n1,i feel fine,joy\n",
    ],
)
def test_labels_in_unknown_columns_are_never_read_as_text(tmp_path, content):
    with pytest.raises(EmostreamError, match="labels but no header"):
        read(tmp_path / "a.txt", content)


def test_lines_that_begin_with_an_emotions_name_are_posts(tmp_path):
    lines = ["Love, always", "Surprise, surprise!"]
    assert read(tmp_path / "a.txt", "\n".join(lines)) == ([(None, line) for line in lines], [])


def test_a_replys_status_message_does_not_hide_its_posts(tmp_path):
    assert read(tmp_path / "a.json", json.dumps({"message": "OK", "data": OBJECTS})) == (WANTED, [])
    post = {"message": "so scared", "data": [{"width": 640}]}
    assert read(tmp_path / "a.json", json.dumps(post)) == ([(None, "so scared")], [])


def test_a_post_wrapped_in_data_keeps_its_usual_fields(tmp_path):
    fields = {"author": "ana", "group": "north", "link": "https://example.org/7"}
    record = {"data": {"id": "7", "text": "help", "timestamp": TIME.isoformat(), **fields}}
    posts, _ = read(tmp_path / "a.jsonl", json.dumps(record), lambda values, _: to_post(values))
    assert posts == [Post("help", "7", TIME, **fields)]
