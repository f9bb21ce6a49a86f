"""Whatever is repeated in an input, the time to read it grows in line with its size."""

import json
import random
import time
from contextlib import suppress

import pytest

from emostream.errors import EmostreamError
from emostream.settings import load_settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader

READER = RecordReader(load_settings())
GROWTH, SLACK, NOISE_SECONDS = 16, 4, 0.02
PIECES = [*'",;\t\n {}[]<>&#:.\\', '""', "a", "1", "é", "\n"]
FILES = {
    "a.csv": ("id,text\n", ['1,a","b\n', '1,"a\n', '"\n', '1,"a\n2,b\n3,c"\n']),
    "a.tsv": ("id\ttext\n", ['1\ta"\t"b\n']),
    "b.csv": ("text", [",a", ',"', "\n"]),
    "a.txt": ("a", [",1", "\t1\t", "; ", " ", "1,", "AAAa"]),
    "b.txt": ("a\t1\tabcdefg\n" * 3, ["\t1", ",1,1", " "]),
    "a.json": ("[", ['{"text":"a"},', '"a', " ", "["]),
    "a.jsonl": ('{"text":"a"}\n', ["{", '{"a":', '{"data":[{"text":"a"}]}\n']),
}
RECORDS = {
    "bare": (lambda text: text, ["AAAa", "AAA1", "{ ", "[ "]),
    "time": (lambda text: {"text": "a", "date": text, "time": text}, ["1", " ", "1:"]),
    "reddit": (lambda text: {"subreddit": "a", "body": text}, ["&#1", ">\n", " \n", "[removed"]),
    "mastodon": (
        lambda text: {"uri": "a", "account": {}, "content": text},
        ["</p ", "<b x", "<div>" + " " * 200, "<blockquote>" + " " * 200],
    ),
}


def units(known, seed):
    rng = random.Random(seed)
    return known + ["".join(rng.choices(PIECES, k=rng.randint(1, 6))) for _ in range(10)]


def assert_linear(read, unit):
    def seconds(size):
        content = unit * (size // len(unit))
        started = time.thread_time()
        with suppress(EmostreamError):
            read(content)
        return time.thread_time() - started

    # A second try keeps a pause of the garbage collector from counting.
    assert any(
        seconds(GROWTH * 4000) < SLACK * GROWTH * seconds(4000) + NOISE_SECONDS for _ in range(2)
    ), repr(unit)


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    start, known = FILES[name]

    def read(content):
        (tmp_path / name).write_text(start + content)
        list(FileReader(READER, lambda _: None).read_events(tmp_path / name))

    for unit in units(known, name):
        assert_linear(read, unit)


@pytest.mark.parametrize("name", RECORDS)
def test_records(name):
    shape, known = RECORDS[name]
    for unit in units(known, name):
        assert_linear(lambda text: READER.read(json.dumps(shape(text)).encode()), unit)
