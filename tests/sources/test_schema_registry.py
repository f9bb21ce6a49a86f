import json
import random
import ssl
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import trustme
from google.protobuf import timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from emostream.errors import EmostreamError, UnreadableError
from emostream.records import Deletion, Post, to_json
from emostream.settings import load_settings
from emostream.sources.reader import RecordReader
from emostream.sources.schema_registry import RegistryUnavailableError
from tests.support.schema_registry import SchemaRegistry, avro_bytes, proto_class, proto_file

POST = {"id": "p1", "text": "so scared 😱", "group": "north"}
WANTED = Post("so scared 😱", "p1", group="north")
TIME = datetime(2026, 3, 3, 8, 15, tzinfo=UTC)
BINARY = pytest.mark.parametrize("kind", ["avro", "protobuf"])


@pytest.fixture
def registry():
    with SchemaRegistry() as registry:
        yield registry


def reader_of(registry, **settings):
    return RecordReader(load_settings(schema_registry_url=registry.url, **settings))


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
def test_a_schema_that_was_seen_needs_the_registry_no_more(registry, kind):
    reader = reader_of(registry)
    assert reader.read(registry.encode(kind, POST)) == WANTED
    registry.stop()
    assert reader.read(registry.encode(kind, {"id": "p2", "text": ""})) == Post("", "p2")
    assert reader.read(b"plain text beside them") == Post("plain text beside them")


@BINARY
def test_an_outage_is_no_fault_of_the_record(registry, kind):
    reader, value = reader_of(registry), registry.encode(kind, POST)
    registry.stop()
    with pytest.raises(RegistryUnavailableError, match=registry.url):
        reader.read(value)
    registry.start()
    for registry.status in (500, 503, 429, 404, 403):
        registry.requests.clear()
        with pytest.raises(RegistryUnavailableError, match=str(registry.status)):
            reader.read(value)
        assert len(registry.requests) == 1
    registry.status = None
    assert reader.read(value) == WANTED


@BINARY
def test_damaged_records_are_bad_and_never_quoted(registry, kind):
    reader, value, rng = reader_of(registry), registry.encode(kind, POST), random.Random(0)
    with pytest.raises(UnreadableError, match=f"{kind.title()} schema 1"):
        reader.read(value[:-3])
    with pytest.raises(UnreadableError, match="no schema 77"):
        reader.read(b"\0\0\0\0\x4d" + value[5:])
    for _ in range(500):
        damaged = bytearray(value[: rng.randint(6, len(value))])
        damaged[rng.randrange(5, len(damaged))] = rng.randrange(256)
        try:
            assert to_json(reader.read(bytes(damaged)))
        except UnreadableError as error:
            assert "scared" not in str(error)


def test_avro_with_references_and_logical_types(registry):
    user = {"type": "record", "name": "User", "fields": [{"name": "id", "type": "long"}]}
    types = {
        "body": "string",
        "createdAt": {"type": "long", "logicalType": "timestamp-millis"},
        "lat": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        "hash": "bytes",
    }

    def schema(user_type):
        fields = [{"name": n, "type": t} for n, t in (types | {"user": user_type}).items()]
        return {"type": "record", "name": "Post", "fields": fields}

    registry.register("avro", user, "user")
    frame = registry.register("avro", schema("User"), references=[("User", "user")])
    post = {"body": "hi", "createdAt": TIME, "lat": Decimal("1.50"), "hash": b"\xff"}
    value = frame + avro_bytes(schema(user), post | {"user": {"id": 7}})
    read = reader_of(registry, pass_fields="lat,hash").read(value)
    assert read == Post("hi", time=TIME, author="7", extra={"lat": "1.50", "hash": "/w=="})


def test_protobuf_with_imports_and_a_nested_message(registry):
    user = proto_file(
        'name: "user.proto" package: "a" '
        'message_type {name: "User" field {name: "id" number: 1 type: TYPE_INT64}}'
    )
    posts = proto_file("""
        name: "posts.proto" package: "b"
        dependency: ["user.proto", "google/protobuf/timestamp.proto"]
        message_type {name: "Other"}
        message_type {name: "Outer" nested_type {
            name: "Post"
            field {name: "text" number: 1 type: TYPE_STRING}
            field {name: "id" number: 2 type: TYPE_INT64}
            field {name: "user" number: 3 type: TYPE_MESSAGE type_name: ".a.User"}
            field {
                name: "created_at" number: 4 type: TYPE_MESSAGE
                type_name: ".google.protobuf.Timestamp"
            }
        }}""")
    timestamp = FileDescriptorProto.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb)
    message = proto_class("b.Outer.Post", timestamp, user, posts)
    registry.register("protobuf", user, "user")
    frame = registry.register("protobuf", posts, references=[("user.proto", "user")])
    post = message(text="hi", user={"id": 7}, created_at={"seconds": int(TIME.timestamp())})
    place = bytes([4, 2, 0])  # Two indexes, 1 and 0, as zigzag numbers.
    read = reader_of(registry).read(frame + place + post.SerializeToString())
    assert read == Post("hi", time=TIME, author="7")


def test_a_tombstone_whose_key_has_a_schema(registry):
    record = {"type": "record", "name": "Key", "fields": [{"name": "pk", "type": "long"}]}
    keys = [("string", "p1", "p1"), (record, {"pk": 5}, "5")]
    for schema, key, id in keys:
        framed = registry.register("avro", schema, "posts-key") + avro_bytes(schema, key)
        assert reader_of(registry).read(None, framed) == Deletion(id)


def test_json_that_is_a_string(registry):
    value = registry.register("json", {"type": "string"}) + json.dumps("so scared").encode()
    assert reader_of(registry).read(value) == Post("so scared")


def test_tls_and_a_password_that_is_rotated(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (password := tmp_path / "password").write_text("stale-secret")
    login = {"schema_registry_username": "key", "schema_registry_password_file": password}
    with SchemaRegistry("key:new", context) as registry:
        value = registry.encode("avro", POST)
        with pytest.raises(RegistryUnavailableError, match="CERTIFICATE"):
            reader_of(registry, **login).read(value)
        reader = reader_of(registry, schema_registry_ca_file=tmp_path / "ca.pem", **login)
        with pytest.raises(RegistryUnavailableError, match="USERNAME") as refusal:
            reader.read(value)
        assert "stale-secret" not in str(refusal.value)
        password.write_text("new")
        assert reader.read(value) == WANTED


@pytest.mark.parametrize("url", ["127.0.0.1:8081", "https://key:secret@127.0.0.1"])
def test_a_bad_address_is_refused_at_the_start(url):
    with pytest.raises(EmostreamError, match="EMOSTREAM_SCHEMA_REGISTRY_URL") as refusal:
        RecordReader(load_settings(schema_registry_url=url))
    assert "secret" not in str(refusal.value)
