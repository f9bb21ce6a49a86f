"""Secured clusters, and what `check` says when the settings are wrong."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.conftest import required
from tests.support.posts import jargon, posts
from tests.support.servers import PASSWORD, Redis, free_port, wait_until
from tests.support.site import sasl_login


@pytest.fixture
def token_url():
    """Hands out the unsigned tokens that Kafka's built-in OAuth validator accepts."""

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            login = base64.b64encode(f"client:{PASSWORD}".encode()).decode()
            self.rfile.read(int(self.headers["Content-Length"]))
            claims = {"sub": "admin", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
            parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
            token = "".join(base64.urlsafe_b64encode(p).decode().rstrip("=") + "." for p in parts)
            self.send_response(200 if self.headers["Authorization"] == f"Basic {login}" else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token, "expires_in": 600}).encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


@pytest.fixture
def logins(kafka, token_url):
    certificates = kafka.certificates
    oauth = {"oauth_token_url": token_url, "oauth_client_id": "client"}
    return {
        **{name: sasl_login(kafka, name) for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
        "OAUTHBEARER": sasl_login(kafka, "OAUTHBEARER") | oauth | {"oauth_client_secret": PASSWORD},
        "mutual": {
            "broker": kafka.mutual_tls,
            "tls_ca_file": certificates.ca,
            "tls_cert_file": certificates.pem,
        },
    }


@pytest.mark.parametrize("kind", ["SCRAM-SHA-256", "OAUTHBEARER", "mutual"])
def test_a_post_passes(site, logins, kind):
    worker = site.start("worker", **logins[kind]).ready()
    site.send("posts", posts(5))
    assert len(site.subscribe("emotions").count(5)) == 5
    assert PASSWORD not in worker.log


def test_secrets_come_from_files_and_redis_can_be_secured(site, logins, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text(f"{PASSWORD}\n")
    with required(lambda: Redis(tmp_path, secured=True)) as redis:
        settings = logins["SCRAM-SHA-512"] | {
            "sasl_password": "",
            "sasl_password_file": secret,
            "redis_url": redis.url,
            "redis_password_file": secret,
            "redis_ca_file": redis.certificates.ca,
            "log_level": "debug",
        }
        worker = site.start("worker", **settings).ready()
        site.send("feedback", jargon(3))
        wait_until(lambda: worker.metric("emostream_feedback_total") == 3)
        assert worker.metric("emostream_redis_up") == 1
        assert PASSWORD not in worker.log
        refused = site.run("check", **settings | {"redis_password_file": ""})
        assert "FAILED  redis" in refused.stdout


def test_without_the_right_to_create_a_missing_topic_is_named(site, kafka):
    limited = site.as_limited_user(kafka)
    failed = site.run("worker", **limited)
    assert failed.returncode == 1
    assert site.topics["posts"] in failed.stderr.splitlines()[-1]
    site.create_topics()
    site.start("worker", **limited)
    site.send("posts", posts(5))
    assert len(site.subscribe("emotions").count(5)) == 5


def test_check_explains_each_failure_in_a_line(site, kafka, logins):
    mistakes = {
        "nothing answers": {"broker": f"127.0.0.1:{free_port()}"},
        "refused the login": logins["SCRAM-SHA-256"] | {"sasl_password": "wrong"},
        "untrusted certificate": logins["PLAIN"] | {"tls_ca_file": ""},
        "client certificate": logins["mutual"] | {"tls_cert_file": ""},
        "token endpoint": logins["OAUTHBEARER"] | {"oauth_client_secret": "wrong"},
        site.topics["posts"]: {},
    }
    for explanation, settings in mistakes.items():
        result = site.run("check", **settings)
        [failure] = [line for line in result.stdout.splitlines() if line.startswith("FAILED")]
        assert explanation in failure
        assert result.returncode == 1
        assert "Traceback" not in result.stderr
    assert site.topics["posts"] not in site.admin.list_topics(timeout=10).topics
