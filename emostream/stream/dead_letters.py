"""What is written about a record that cannot be handled."""

from base64 import b64encode

from emostream.kafka.publisher import Outgoing
from emostream.kafka.record import Record
from emostream.records import DeadLetter, to_json

_MAX_KEY_BYTES = 256


def dead_letter(record: Record, reason: str, topic: str) -> Outgoing:
    """If the broker has no room for the whole of it, a pointer to the original goes instead."""

    def letter(why: str, value: str | None) -> bytes:
        return to_json(DeadLetter(why, record.topic, record.partition, record.offset, value))

    def pointer() -> Outgoing:
        key = record.key and record.key[:_MAX_KEY_BYTES]
        value = letter(f"{reason} (too large to copy here)", None)
        return Outgoing(topic, value, key, lane=record.partition)

    whole = letter(reason, b64encode(record.value or b"").decode())
    return Outgoing(topic, whole, record.key, record.headers, record.partition, pointer)
