import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.dashboard.support import Store


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path / "state")
    yield made
    made.database.close()


@pytest.fixture
def hook():
    """A webhook that notes its calls. `answer` gives the status and the headers for a message."""
    hook = SimpleNamespace(calls=[], answer=lambda text: (200, {}))

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers = hook.answer(body["text"])
            call = SimpleNamespace(body=body, status=status, path=self.path, time=time.monotonic())
            hook.calls.append(call)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        hook.origin = f"http://127.0.0.1:{server.server_port}"
        hook.url = f"{hook.origin}/secret-path"
        hook.taken = lambda: [call.body["text"] for call in hook.calls if call.status == 200]
        yield hook
        server.shutdown()
