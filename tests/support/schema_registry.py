"""A Schema Registry's read API, as Confluent documents it, and records framed for it."""

import base64
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import fastavro
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

FIELDS = ("id", "text", "group")


class SchemaRegistry:
    """A context manager. `stop` and `start` make an outage, and so does setting `status`."""

    def __init__(self, login=None, tls=None):
        self.status = None
        self.requests = []
        self._login = login and "Basic " + base64.b64encode(login.encode()).decode()
        self._tls = tls
        self._schemas = []
        self._encoders = {}
        self._server, self._port = None, 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.registry, self._port = self, self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def register(self, kind, schema, subject="posts-value", references=()):
        """Returns the framing for its records. `references` are (name, subject) pairs.

        A Protobuf schema is a FileDescriptorProto, and the others are JSON.
        """
        entry = {
            "id": len(self._schemas) + 1,
            "subject": subject,
            "version": 1 + sum(other["subject"] == subject for other in self._schemas),
            "schema": schema if kind == "protobuf" else json.dumps(schema),
        }
        if kind != "avro":  # The default type is left out.
            entry["schemaType"] = kind.upper()
        if references:
            entry["references"] = [{"name": n, "subject": s, "version": 1} for n, s in references]
        self._schemas.append(entry)
        return b"\0" + entry["id"].to_bytes(4)

    def encode(self, kind, post, version=1):
        """`kind` is avro, protobuf or json. Each version has its own schema id."""
        if (kind, version) not in self._encoders:
            schema, encode = {"avro": _avro, "protobuf": _protobuf, "json": _json}[kind]()
            self._encoders[kind, version] = self.register(kind, schema), encode
        frame, encode = self._encoders[kind, version]
        return frame + encode({field: post.get(field) for field in FIELDS})

    def answer(self, target, authorization):
        self.requests.append(target)
        if self.status:
            return self.status, {"error_code": self.status, "message": "Not now"}
        if self._login and authorization != self._login:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        url = urlsplit(target)
        match [unquote(part) for part in url.path.strip("/").split("/")]:
            case ["schemas", "ids", id]:
                found = [entry for entry in self._schemas if str(entry["id"]) == id]
                hidden, missing = ("id", "subject", "version"), 40403
            case ["subjects", subject, "versions", version]:
                wanted = (subject, version)
                found = [e for e in self._schemas if (e["subject"], str(e["version"])) == wanted]
                hidden, missing = (), 40401
            case _:
                found, missing = [], 404
        if not found:
            return 404, {"error_code": missing, "message": "Not found"}
        body = {name: value for name, value in found[0].items() if name not in hidden}
        if body.get("schemaType") == "PROTOBUF":
            descriptor = base64.b64encode(body["schema"].SerializeToString()).decode()
            is_serialized = parse_qs(url.query).get("format") == ["serialized"]
            body["schema"] = descriptor if is_serialized else 'syntax = "proto3";'
        return 200, body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.registry.answer(self.path, self.headers["Authorization"])
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def avro_bytes(schema, record):
    fastavro.schemaless_writer(data := io.BytesIO(), schema, record)
    return data.getvalue()


def proto_file(source):
    return text_format.Parse(source, FileDescriptorProto(syntax="proto3"))


def proto_class(name, *files):
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(name))


def _avro():
    fields = [{"name": field, "type": ["null", "string"]} for field in FIELDS]
    schema = {"type": "record", "name": "Post", "fields": fields}
    parsed = fastavro.parse_schema(schema)
    return schema, lambda post: avro_bytes(parsed, post)


def _protobuf():
    fields = (
        f'field {{name: "{f}" number: {n} type: TYPE_STRING}}' for n, f in enumerate(FIELDS, 1)
    )
    file = proto_file(f'name: "post.proto" message_type {{name: "Post" {" ".join(fields)}}}')
    message = proto_class("Post", file)
    return file, lambda post: b"\0" + message(**post).SerializeToString()  # 0: the first message.


def _json():
    properties = {field: {"type": ["string", "null"]} for field in FIELDS}
    return {"type": "object", "properties": properties}, lambda post: json.dumps(post).encode()
