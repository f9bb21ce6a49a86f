"""A record's bytes to a JSON object or bare text."""

import base64
import json
import re
from typing import Any

import orjson

from emostream.errors import UnreadableError

Document = dict[str, Any]

MAX_RECORD_BYTES = 1024 * 1024
MAX_NESTING = 100
TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD_BYTES} bytes"
TOO_DEEP = f"JSON nested deeper than the limit of {MAX_NESTING} levels"
FRAME_BYTES = 5
"""Confluent's framing: a zero byte, then the schema's id."""
_OPENS_AS_JSON = re.compile(r"""\{\s*(?:["'}]|$)|\[\s*(?:[\[{]\s*[\[{"]|$)""")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
# Letters alone may be a scream, and a short run of letters and digits a hashtag's words.
_NOT_WORDS = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?:.{15,}=$|(?=.*\d).{40})")


def decode(value: bytes) -> Document | str | None:
    """A JSON object, bare text, or None for null and a keep-alive. Raises `UnreadableError`."""
    if len(value) > MAX_RECORD_BYTES:
        raise UnreadableError(TOO_LARGE)
    if value.startswith(b'{"'):
        return parse_json(value)
    if needs_schema(value):
        raise UnreadableError(
            "a schema registry's binary format (Avro or Protobuf); "
            "set EMOSTREAM_SCHEMA_REGISTRY_URL, or send JSON"
        )
    return decode_text(_utf8(value[FRAME_BYTES:] if value.startswith(b"\0") else value))


def needs_schema(value: bytes) -> bool:
    """Whether it is in Confluent's framing, around anything but a JSON object."""
    return value.startswith(b"\0") and not value.startswith(
        (b'{"', b"{ ", b"{\n", b"{\r"), FRAME_BYTES
    )


def decode_text(text: str) -> Document | str | None:
    text = text.strip()
    if not text.startswith(("{", "[", '"')):
        return bare_text(text) if text not in {"", "null"} else None
    try:
        document = parse_json(text)
    except UnreadableError:
        if _OPENS_AS_JSON.match(text):
            raise
        return text  # Such as "[update] the bridge is closed".
    if isinstance(document, list):
        raise UnreadableError("a JSON array; send one post per record")
    return unquoted(document) if isinstance(document, str) else document


def unquoted(string: str) -> Document | str | None:
    """A JSON string's text, or the object in it if its producer serialized it twice."""
    return decode_text(string) if _OPENS_AS_JSON.match(string) else bare_text(string)


def bare_text(text: str) -> Document | str:
    """`text` itself, or the JSON object that it holds in base64.

    Raises `UnreadableError` for binary data and for any other base64.
    """
    if _CONTROL.search(text):
        raise UnreadableError("binary data, not UTF-8 text or JSON")
    if _BASE64.fullmatch(text):
        if (data := base64.b64decode(text)).startswith((b'{"', b'{ "', b"{\n")):
            return parse_json(data)
        if _NOT_WORDS.match(text):
            raise UnreadableError("base64, not text or JSON")
    return text


def parse_json(data: bytes | str) -> Any:
    """Raises `UnreadableError` for what is not JSON, or is nested too deep."""
    try:
        document = orjson.loads(data)
        if type(document) is dict and type(document.get("id")) is float:
            raise ValueError("orjson rounds integers beyond 64 bits")
    except ValueError:
        try:
            # Slower, but it takes what producers do send: half an emoji, NaN, a raw newline.
            document = json.loads(data if isinstance(data, str) else _utf8(data), strict=False)
        except ValueError as error:
            raise UnreadableError(f"invalid JSON: {error}") from None
        except RecursionError:
            raise UnreadableError(TOO_DEEP) from None
    if len(data) > 2 * MAX_NESTING and _openings(data) > MAX_NESTING and _is_too_deep(document):
        raise UnreadableError(TOO_DEEP)
    return document


def whole_characters(text: str) -> str:
    """Replaces lone surrogates, such as half of a cut emoji, which UTF-8 cannot encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _utf8(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnreadableError(f"not UTF-8 (at byte {error.start})") from None


def _openings(data: bytes | str) -> int:
    if isinstance(data, str):
        return data.count("{") + data.count("[")
    return data.count(b"{") + data.count(b"[")


def _is_too_deep(document: Any) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(MAX_NESTING):
        groups = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for group in groups for child in group if isinstance(child, dict | list)]
    return bool(level)
