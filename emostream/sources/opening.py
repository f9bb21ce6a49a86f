"""A file's bytes, whatever their compression, and its text, whatever its Unicode encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from emostream.errors import EmostreamError, UnreadableError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Line = tuple[int, str]

MAX_LINE = 64 * 1024 * 1024
"""In characters. One line of JSON may be a whole page of results."""
COMPRESSED_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz")
_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # As Pushshift's dumps have.
_DECOMPRESSORS: tuple[tuple[bytes, Any], ...] = (
    (rb"\x1f\x8b", gzip.open),
    (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", partial(zstd.open, options=_LONG_WINDOW)),
    (rb"BZh[1-9]1AY", bz2.open),
    (rb"\xfd7zXZ", lzma.open),
)
_ENCODINGS = (
    (codecs.BOM_UTF32_LE + b"|" + codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE + b"|" + codecs.BOM_UTF16_BE, "utf-16"),
    (rb"(?:[^\0]\0){2}", "utf-16-le"),
    (rb"(?:\0[^\0]){2}", "utf-16-be"),
)
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """The file, decompressed. The path `-` is standard input.

    Raises `EmostreamError` if it cannot be opened, or is found to be damaged while it is read.
    """
    is_stdin = str(path) == "-"
    try:
        with ExitStack() as stack:
            source = sys.stdin.fileno() if is_stdin else path
            file = stack.enter_context(open(source, "rb", closefd=not is_stdin))
            for magic, decompressor in _DECOMPRESSORS:
                if re.match(magic, file.peek(8)):
                    file = stack.enter_context(decompressor(file))
            yield file
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise EmostreamError(
            f"cannot read it: {getattr(error, 'strerror', None) or error}"
        ) from None


def as_text(file: io.BufferedReader) -> TextIO:
    """Decodes UTF-8, -16 or -32. Invalid UTF-8 is escaped, for `check_decoded` to refuse by row."""
    start = file.peek(4)
    for mark, encoding in _ENCODINGS:
        if re.match(mark, start):
            return io.TextIOWrapper(file, encoding, errors="surrogatepass")
    return io.TextIOWrapper(file, "utf-8-sig", errors="surrogateescape")


def check_decoded(text: str) -> None:
    if not text.isascii() and _UNDECODED.search(text):
        raise UnreadableError("not UTF-8; save the file as UTF-8")


def numbered_lines(file: TextIO, start: str, first_number: int) -> Iterator[Line]:
    """`start` is what has been read of the first line."""
    line = start if start.endswith("\n") else start + file.readline(MAX_LINE)
    number = first_number
    while line:
        if len(line) > MAX_LINE:
            raise EmostreamError(f"line {number} is longer than the limit of {MAX_LINE} characters")
        yield number, line
        line, number = file.readline(MAX_LINE + 1), number + 1
