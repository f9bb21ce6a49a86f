"""Secured clusters, and what `check` says when the settings are wrong."""

import asyncio
import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import unquote_plus

import pytest
from aiokafka.conn import OAuthAuthenticator
from aiokafka.errors import NodeNotReadyError

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, explain
from emostream.settings import load_settings
from tests.conftest import required
from tests.support.posts import jargon, posts
from tests.support.servers import PASSWORD, Redis, free_port, wait_until
from tests.support.site import sasl_login

SECRET = "a+b/c%41 d:e"


@pytest.fixture
def endpoint():
    """Hands out the unsigned tokens that Kafka's built-in OAuth validator accepts."""
    state = SimpleNamespace(requests=0, is_down=False)

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            state.requests += 1
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
            is_known = list(map(unquote_plus, login.split(":"))) == ["client", SECRET]
            self.rfile.read(int(self.headers["Content-Length"]))
            claims = {"sub": "admin", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
            parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
            token = "".join(base64.urlsafe_b64encode(p).decode().rstrip("=") + "." for p in parts)
            self.send_response(503 if state.is_down else 200 if is_known else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            grant = {"access_token": token, "expires_in": 600}
            self.wfile.write(json.dumps(grant).encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        state.url = f"http://127.0.0.1:{server.server_port}/token"
        yield state
        server.shutdown()


@pytest.fixture
def logins(kafka, endpoint):
    certificates = kafka.certificates
    oauth = {
        "oauth_token_url": f"{endpoint.url}?key={PASSWORD}",
        "oauth_client_id": "client",
        "oauth_client_secret": SECRET,
        "oauth_extensions": "logicalCluster=lkc-1, identityPoolId=pool-1",
    }
    return {
        **{name: sasl_login(kafka, name) for name in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")},
        "OAUTHBEARER": sasl_login(kafka, "OAUTHBEARER") | oauth,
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


def test_the_login_carries_the_sasl_extensions(logins):
    options = client_options(load_settings(**logins["OAUTHBEARER"]))
    login = OAuthAuthenticator(sasl_oauth_token_provider=options["sasl_oauth_token_provider"])
    message, _ = asyncio.run(login.step(None))
    assert message.endswith(b".\x01logicalCluster=lkc-1\x01identityPoolId=pool-1\x01\x01")
    for wrong in ("lkc-1", "auth=x", "a=b\x01auth=c"):
        with pytest.raises(EmostreamError, match="EMOSTREAM_OAUTH_EXTENSIONS"):
            client_options(load_settings(**logins["OAUTHBEARER"] | {"oauth_extensions": wrong}))


def test_a_token_outage_is_asked_rarely_and_named(logins, endpoint):
    settings = load_settings(**logins["OAUTHBEARER"])

    async def connect():
        return await client_options(settings)["sasl_oauth_token_provider"].token()

    async def scenario():
        endpoint.is_down = True
        attempts = await asyncio.gather(*(connect() for _ in range(50)), return_exceptions=True)
        assert all(isinstance(attempt, ConnectionError) for attempt in attempts)
        assert endpoint.requests <= 2
        blamed = str(explain(NodeNotReadyError(), settings))
        assert blamed == f"the OAuth token endpoint {endpoint.url} gave no token (503)"
        endpoint.is_down, before = False, endpoint.requests
        await asyncio.sleep(0.6)
        assert len(set(await asyncio.gather(*(connect() for _ in range(50))))) == 1
        assert endpoint.requests == before + 1
        assert "Kafka" in str(explain(NodeNotReadyError(), settings))

    asyncio.run(scenario())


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
        wait_until(lambda: worker.metric("emostream_table_feedback") == 3)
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
