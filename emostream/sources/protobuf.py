"""Protobuf records, with message classes built from the registry's schema."""

import base64
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from emostream.sources.decoding import Document

_AS_DESCRIPTOR = "serialized"  # The registry's default is .proto text, which needs a compiler.


class DynamicDeserializer:
    """For any message of one schema. Only the constructor asks the registry."""

    def __init__(self, client: SchemaRegistryClient, id: int) -> None:
        self._client = client
        self._pool = descriptor_pool.DescriptorPool()
        self._added: set[str] = set()
        file = self._add(f"schema-{id}.proto", client.get_schema(id, fmt=_AS_DESCRIPTOR))
        self._messages = {
            indexes: self._message(name.lstrip("."))
            for indexes, name in _message_names(file.message_type, (), file.package)
        }

    def __call__(self, value: bytes) -> Document:
        frame = SchemaId("PROTOBUF")
        frame.from_bytes(BytesIO(value))
        deserialize, empty_strings = self._messages[tuple(frame.message_indexes or ())]
        return empty_strings | MessageToDict(
            deserialize(value), preserving_proto_field_name=True, descriptor_pool=self._pool
        )

    def _message(self, name: str) -> tuple[Any, Document]:
        """A message's deserializer, and "" for each string field, as the wire omits empty ones."""
        descriptor = self._pool.FindMessageTypeByName(name)
        strings = {field.name: "" for field in descriptor.fields if field.type == field.TYPE_STRING}
        return ProtobufDeserializer(GetMessageClass(descriptor)), strings

    def _add(self, name: str, schema: Schema | None) -> FileDescriptorProto:
        """Adds a file and its imports to the pool. One with no schema is a well-known type's."""
        if schema is None:
            data = descriptor_pool.Default().FindFileByName(name).serialized_pb
        else:
            data = base64.b64decode(schema.schema_str or "")
        file = FileDescriptorProto.FromString(data)
        file.name = name
        self._added.add(name)
        references = {ref.name: ref for ref in (schema and schema.references) or ()}
        for imported in file.dependency:
            if imported not in self._added:
                self._add(imported, self._referred(references.get(imported)))
        self._pool.Add(file)
        return file

    def _referred(self, reference: Any) -> Schema | None:
        if reference is None:
            return None
        subject, version = reference.subject, reference.version
        return self._client.get_version(subject, version, deleted=True, fmt=_AS_DESCRIPTOR).schema


def _message_names(
    messages: Any, indexes: tuple[int, ...], scope: str
) -> Iterator[tuple[tuple[int, ...], str]]:
    """Each message's index path, by which a record refers to it, and its full name."""
    message: DescriptorProto
    for index, message in enumerate(messages):
        place, name = (*indexes, index), f"{scope}.{message.name}"
        yield place, name
        yield from _message_names(message.nested_type, place, name)
