import asyncio
import json
import math
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx
import jsonschema
import pytest
from aiohttp.test_utils import TestClient, TestServer
from huggingface_hub import InferenceClient

from emostream import EmostreamError
from emostream.http_api import app, routes
from emostream.http_api.limits import LIMITS
from emostream.http_api.metrics import Metrics
from emostream.models.registry import Registry
from emostream.records import to_json
from emostream.runtime.access import Access
from emostream.serving.live_model import open_live_model
from emostream.settings import Settings
from tests.support.models import variant
from tests.support.servers import wait_until
from tests.support.site import COMMAND, Service, clean_environment

TOKEN = "a-token-of-twenty-chars"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
SCARED, HAPPY = "I am so scared", "I am so happy today"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return tmp_path_factory.mktemp("registry")


@pytest.fixture(scope="module")
def server(tmp_path_factory, registry):
    """With no Kafka."""
    settings = clean_environment(http_port=0, threads=1, registry=registry, serve_token=TOKEN)
    service = Service([*COMMAND, "serve"], settings, tmp_path_factory.mktemp("serve") / "log")
    try:
        yield service.ready()
    finally:
        assert service.stop() == 0
    assert "scared" not in service.log and TOKEN not in service.log


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=server.address, headers=BEARER, timeout=60) as made:
        yield made


@asynccontextmanager
async def in_process(**given):
    settings = Settings(threads=1, device="cpu", **given)
    async with open_live_model(settings, follow_feedback=False) as model:
        metrics = Metrics(model)
        made = app.make_app(
            routes.Routes(settings, model, metrics), metrics, Access(settings, "serve_token")
        )
        async with TestClient(TestServer(made)) as client:
            yield client, model


def test_texts_get_the_predictions_that_python_gives(client, classifier):
    texts = [SCARED, "", None, '{"text": "only looks like JSON"}', "Estoy muy feliz hoy"]
    answer = client.post("/classify", json={"texts": texts}).json()
    assert answer == json.loads(to_json({"predictions": classifier.classify(texts)}))
    assert client.post("/classify", json={"texts": []}).json() == {"predictions": []}
    cut = client.post("/classify", content=rb'{"texts": ["so scared \ud83d"]}').json()
    assert cut["predictions"][0]["labels"] == ["fear"]


def test_posts_are_read_as_on_the_topic_and_each_keeps_its_place(client):
    like = {"did": "d", "time_us": 1, "commit": {"collection": "app.bsky.feed.like"}}
    posts = [
        {"delete": {"status": {"id_str": "9"}}},
        like,
        {"id": 2**70, "body": SCARED, "region": "n"},
    ]
    answer = client.post("/classify", json={"posts": posts}).json()["predictions"]
    assert [(p["id"], p["status"], p["labels"], p["group"]) for p in answer] == [
        ("9", "deleted", [], None),
        (None, "empty", [], None),
        (str(2**70), "ok", ["fear"], "n"),
    ]


def test_predict_speaks_text_embeddings_inference(client, classifier):
    def predict(inputs, **options):
        return client.post("/predict", json={"inputs": inputs, **options}).json()

    single = predict(SCARED, truncate=True, truncation_direction="Right")
    assert {i["label"]: i["score"] for i in single} == classifier.classify([SCARED])[0].scores
    assert single == sorted(single, key=lambda item: -item["score"]) == predict([SCARED])
    assert predict([[SCARED], [""], [HAPPY]]) == [single, [], predict(HAPPY)]
    raw = predict(SCARED, raw_scores=True)[0]["score"]
    assert 1 / (1 + math.exp(-raw)) == pytest.approx(single[0]["score"], abs=1e-3)
    assert client.post("/", json={"inputs": [SCARED, SCARED]}).json() == [single, single]


@pytest.mark.parametrize("path", ["", "/predict"])
def test_hugging_faces_own_client_works(server, path):
    hub = InferenceClient(server.address + path, token=TOKEN)
    ranked = hub.text_classification(SCARED)
    assert (ranked[0].label, len(ranked)) == ("fear", 7)
    assert hub.text_classification(SCARED, top_k=2) == ranked[:2]
    shares = hub.text_classification(SCARED, function_to_apply="softmax")
    assert sum(item.score for item in shares) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/classify", b"so scared", 400, "JSON"),
        ("/classify", b"\xff\xfe", 400, "UTF-8"),
        ("/classify", b"[" * 100_000, 400, "nested"),
        ("/classify", b"[]", 422, "object"),
        ("/classify", b"{}", 422, "texts"),
        ("/classify", b'{"text": "a"}', 422, "text"),
        ("/classify", rb'{"\ud83d": "a"}', 422, ""),
        ("/classify", b'{"texts": "a"}', 422, "array"),
        ("/classify", b'{"texts": ["a", 1]}', 422, "texts[1]"),
        ("/classify", b'{"texts": [], "posts": []}', 422, "either"),
        ("/classify", b'{"posts": ["a", {"id": 1}]}', 422, "posts[1]: no text"),
        ("/classify", to_json({"texts": [""] * 10_001}), 413, "10000"),
        ("/classify", b" " * (LIMITS.request_bytes + 1), 413, str(LIMITS.request_bytes)),
        ("/predict", to_json({"inputs": [[""]] * 10_001}), 413, "10000"),
        ("/predict", b'{"inputs": ["a", "b"]}', 422, "pairs"),
        ("/predict", b'{"inputs": [["a", "b"]]}', 422, "pairs"),
        ("/", b'{"inputs": "a", "parameters": {"top_k": 0}}', 422, "top_k"),
        ("/embed", b"{}", 404, "Not Found"),
    ],
    ids=lambda value: str(value[:20]) if isinstance(value, bytes) else None,
)
def test_a_bad_request_is_told_why(client, path, body, status, cause):
    answer = client.post(path, content=body)
    assert answer.status_code == status and cause in answer.json()["error"]


def test_the_openapi_document_describes_what_is_sent(client):
    document = client.get("/openapi.json").json()

    def validate(value, part):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": document["components"]})

    for path, body in (
        ("/classify", {"posts": [{"text": SCARED, "time": 1.7e9}, ""]}),
        ("/predict", {"inputs": SCARED}),
        ("/predict", {"inputs": [[SCARED]]}),
        ("/", {"inputs": SCARED, "parameters": {"top_k": 1}}),
    ):
        operation = document["paths"][path]["post"]
        validate(body, operation["requestBody"])
        validate(client.post(path, json=body).json(), operation["responses"]["200"])
        validate(client.post(path, json={}).json(), operation["responses"]["default"])
    validate(client.get("/info").json(), document["paths"]["/info"]["get"]["responses"]["200"])


def test_only_probes_and_the_document_need_no_token(server, client):
    statuses = {
        path: httpx.request(method, server.address + path).status_code
        for path, operations in client.get("/openapi.json").json()["paths"].items()
        for method in operations
    }
    assert {path for path in statuses if statuses[path] != 200} == {
        "/",
        "/classify",
        "/predict",
        "/info",
    }
    assert set(statuses.values()) == {200, 401}
    assert server.metric('emostream_serve_errors_total{status="401"}') == 4


def test_a_promoted_model_takes_over(client, registry, tmp_path):
    def serving():
        return client.post("/classify", json={"texts": [SCARED]}).json()["predictions"][0]["model"]

    versions, before = Registry(registry), serving()
    versions.promote(versions.add(variant(tmp_path / "next"), "a test"))
    wait_until(lambda: serving() != before, what="the new model")
    versions.rollback()
    wait_until(lambda: serving() == before, what="the old model")


def test_with_no_token_it_serves_only_this_machine_and_no_other_site():
    async def scenario():
        async with in_process(include_text=False) as (client, _):
            for headers in ({"Host": "example.com"}, {"Origin": "https://example.com"}):
                assert (await client.post("/classify", headers=headers)).status == 403
            answer = await (await client.post("/classify", json={"texts": [SCARED]})).json()
            assert answer["predictions"][0]["text"] is None

    asyncio.run(scenario())
    with pytest.raises(EmostreamError, match="SERVE_TOKEN"):
        asyncio.run(app.run_server(Settings(http_host="0.0.0.0")))


def test_requests_wait_for_the_feedback_and_too_many_are_turned_away(monkeypatch):
    monkeypatch.setattr(routes, "LIMITS", replace(LIMITS, waiting_posts=3))

    async def scenario():
        async with in_process() as (client, model):
            model.ready.clear()
            assert [(await client.get(path)).status for path in ("/healthz", "/readyz")] == [
                200,
                503,
            ]
            body = {"texts": [SCARED, HAPPY]}
            posts = [asyncio.ensure_future(client.post("/classify", json=body)) for _ in range(2)]
            [refused], [waiting] = await asyncio.wait(posts, return_when=asyncio.FIRST_COMPLETED)
            assert (refused.result().status, refused.result().headers["Retry-After"]) == (429, "1")
            model.ready.set()
            assert (await waiting).status == 200
            assert (await client.post("/classify", json=body)).status == 200

    asyncio.run(scenario())


def test_with_a_broker_it_follows_feedback_and_its_erasure(site):
    site.create_topics(1)
    site.send("feedback", [{"id": "p1", "text": HAPPY, "labels": ["disgust"]}])
    server = site.start("serve")

    def labels():
        answer = httpx.post(f"{server.address}/classify", json={"texts": [HAPPY]}, timeout=60)
        return answer.json()["predictions"][0]["labels"]

    assert labels() == ["disgust"]
    assert site.run("erase", "p1").returncode == 0
    wait_until(lambda: labels() == ["joy"], what="the withdrawal")
