"""Avro and Protobuf records, by the schemas that a Schema Registry holds.

JSON in Confluent's framing names its own fields, so it is read without the registry.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from emostream.errors import EmostreamError, UnreadableError
from emostream.settings import Settings
from emostream.sources.decoding import (
    FRAME_BYTES,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    decode,
    decode_text,
)

if TYPE_CHECKING:
    from confluent_kafka.schema_registry import SchemaRegistryClient

Deserializer = Callable[[bytes], Any]

_TIMEOUT_SECONDS = 5
_SCHEMA_NOT_FOUND = 40403


class RegistryUnavailableError(EmostreamError):
    """The registry is away, or refuses the request. The record may be good: try it again later."""


class SchemaDecoder:
    """Asks the registry once for each schema. It neither retries nor sleeps."""

    def __init__(self, settings: Settings) -> None:
        urls = [url.strip() for url in (settings.schema_registry_url or "").split(",")]
        if not all(url.startswith(("http://", "https://")) for url in urls):
            raise EmostreamError(
                "EMOSTREAM_SCHEMA_REGISTRY_URL must start with https:// or http://"
            )
        if any("@" in url for url in urls):
            raise EmostreamError(
                "EMOSTREAM_SCHEMA_REGISTRY_URL must hold no login; "
                "set EMOSTREAM_SCHEMA_REGISTRY_USERNAME and EMOSTREAM_SCHEMA_REGISTRY_PASSWORD"
            )
        self._settings = settings
        self._client: SchemaRegistryClient | None = None
        self._deserializers: dict[bytes, tuple[str, Deserializer]] = {}

    def decode(self, value: bytes) -> Any:
        """Raises `UnreadableError` for a bad record, or `RegistryUnavailableError`."""
        if len(value) > MAX_RECORD_BYTES:
            raise UnreadableError(TOO_LARGE)
        if len(value) <= FRAME_BYTES:
            raise UnreadableError("too short for a schema registry's framing")
        frame = value[:FRAME_BYTES]
        if frame not in self._deserializers:
            self._deserializers[frame] = self._fetch(value)
        name, deserialize = self._deserializers[frame]
        try:
            document = deserialize(value)
        except EmostreamError:
            raise
        except Exception as error:  # Decoders raise many kinds, whose messages may quote the post.
            raise UnreadableError(f"does not match {name} ({type(error).__name__})") from None
        if isinstance(document, bytes):
            return decode(document)
        return decode_text(document) if isinstance(document, str) else document

    def _fetch(self, value: bytes) -> tuple[str, Deserializer]:
        """The name and deserializer of the record's schema.

        Every request to the registry is made here, so a later error is always the record's fault.
        """
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        id = int.from_bytes(value[1:FRAME_BYTES])
        try:
            self._client = self._client or self._connect()
            schema = self._client.get_schema(id)
            kind = schema.schema_type or "AVRO"
            return f"the {kind.title()} schema {id}", self._deserializer(kind, id)
        except SchemaRegistryError as error:
            # Any other 404 is a wrong address, or a proxy with nothing behind it.
            if error.error_code == _SCHEMA_NOT_FOUND:
                raise UnreadableError(f"the schema registry has no schema {id}") from None
            cause = f"it answered with HTTP status {error.http_status_code}"
            if error.http_status_code in (401, 403):
                cause += "; check EMOSTREAM_SCHEMA_REGISTRY_USERNAME and its password"
        except Exception as error:  # Whatever it is, it is not the record's fault.
            cause = f"{type(error).__name__}: {str(error)[:200]!r}"
        self._client = None  # The next one reads the password anew.
        url = self._settings.schema_registry_url
        raise RegistryUnavailableError(f"cannot get schema {id} from the registry {url}: {cause}")

    def _deserializer(self, kind: str, id: int) -> Deserializer:
        if kind == "AVRO":
            from confluent_kafka.schema_registry.avro import AvroDeserializer

            assert self._client
            # Given the schema, it fetches the ones referred to now, and not at the first record.
            return AvroDeserializer(self._client, self._client.get_schema(id))
        if kind == "PROTOBUF":
            from emostream.sources.protobuf import DynamicDeserializer

            # A client remembers a schema in the first form that it asked for, so it takes another.
            with self._connect() as client:
                return DynamicDeserializer(client, id)
        return lambda value: value[FRAME_BYTES:]

    def _connect(self) -> "SchemaRegistryClient":
        from confluent_kafka.schema_registry import SchemaRegistryClient

        settings = self._settings
        options = {
            "url": settings.schema_registry_url,
            "timeout": _TIMEOUT_SECONDS,
            "max.retries": 0,
        }
        if settings.schema_registry_username:
            password = settings.secret("schema_registry_password") or ""
            options["basic.auth.user.info"] = f"{settings.schema_registry_username}:{password}"
        if settings.schema_registry_ca_file:
            options["ssl.ca.location"] = str(settings.schema_registry_ca_file)
        return SchemaRegistryClient(options)
