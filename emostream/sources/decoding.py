"""A record's bytes to a JSON object or bare text."""

import json
import re
from typing import Any

import orjson

from emostream.errors import UnreadableError

MAX_RECORD_BYTES = 1024 * 1024
MAX_NESTING = 100
_CONFLUENT_HEADER = 5  # A zero byte, then the schema's id.
_OPENS_AS_JSON = re.compile(r"""\{\s*(?:["'}]|$)|\[\s*(?:[\[{]\s*[\[{"]|$)""")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def decode(value: bytes) -> dict[str, Any] | str | None:
    """None for a record that holds nothing: JSON's null, or a keep-alive."""
    if len(value) > MAX_RECORD_BYTES:
        raise UnreadableError(f"the record is larger than the limit of {MAX_RECORD_BYTES} bytes")
    if value[:1] == b"\0":
        value = value[_CONFLUENT_HEADER:]
        if not value.lstrip().startswith((b'{"', b"{ ", b"{\n")):
            raise UnreadableError("a schema registry's binary format (Avro or Protobuf); send JSON")
    try:
        text = value.decode("utf-8-sig").strip()
    except UnicodeDecodeError as error:
        raise UnreadableError(f"not UTF-8 (at byte {error.start})") from None
    if text.startswith(("{", "[", '"')):
        return _from_json(text)
    if _CONTROL.search(text):
        raise UnreadableError("binary data, not UTF-8 text or JSON")
    return text if text not in {"", "null"} else None


def _from_json(text: str) -> dict[str, Any] | str:
    try:
        document = parse_json(text)
    except ValueError as error:
        if _OPENS_AS_JSON.match(text):
            raise UnreadableError(f"invalid JSON: {error}") from None
        return text  # Such as "[update] the bridge is closed".
    if isinstance(document, list):
        raise UnreadableError("a JSON array; send one post per record")
    if isinstance(document, str) and _OPENS_AS_JSON.match(document):
        return _from_json(document)  # Serialized twice, a common slip in producers.
    return document


def parse_json(text: str) -> Any:
    too_deep = UnreadableError(f"JSON nested deeper than the limit of {MAX_NESTING} levels")
    try:
        document = orjson.loads(text)
        if isinstance(document, dict) and isinstance(document.get("id"), float):
            raise ValueError("orjson rounds integers beyond 64 bits")
    except ValueError:
        try:
            # Slower, but it takes what producers do send: half an emoji, NaN, a raw newline.
            document = json.loads(text, strict=False)
        except RecursionError:
            raise too_deep from None
    if text.count("{") + text.count("[") > MAX_NESTING and _is_too_deep(document):
        raise too_deep
    return document


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(MAX_NESTING):
        groups = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for group in groups for child in group if isinstance(child, dict | list)]
    return bool(level)
