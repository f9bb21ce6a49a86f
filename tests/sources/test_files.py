import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emostream.errors import EmostreamError
from emostream.settings import load_settings
from emostream.sources.batching import MAX_ITEMS, Batches
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader, label_names, to_post

WANTED = [("1", "so scared, help"), ("2", 'she said "run"')]
CLEAN = 'id,text\n1,"so scared, help"\n2,"she said ""run"""\n'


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
        ("a.txt", "Posts\n" + CLEAN.replace("id,text", "id, text")),
        ("a.txt", '{"id":1,"text":"so scared, help"}\n\n{"id":2,"text":"she said \\"run\\""}'),
    ],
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


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "a,b\n1,2\n", "--text-field"),
        ("a.csv", "text,text\n1,2\n", "two columns"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot read"),
    ],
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
