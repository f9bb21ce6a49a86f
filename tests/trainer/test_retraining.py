import hashlib
import random
import signal
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from emostream.models.ledger import Stamp
from filelock import FileLock
from safetensors.numpy import load_file

from emostream import Classifier, EmostreamError, Post
from emostream.models.bundle import SHIPPED
from emostream.models.decision import logit
from emostream.models.registry import Registry
from emostream.models.weights import WEIGHTS_FILE
from emostream.records import Feedback
from emostream.settings import load_settings
from emostream.trainer.retraining.base_data import BaseData, download
from emostream.trainer.retraining.candidate import retrain
from emostream.trainer.retraining.comparison import meaning
from emostream.trainer.retraining.drift import measure_drift
from emostream.trainer.retraining.gate import judge
from emostream.trainer.retraining.gathering import Lesson
from tests.support.posts import PLACES, THINGS, jargon, labelled_posts, posts, write_jsonl
from tests.support.servers import wait_until
from tests.trainer.test_training import labelled


def code_words(count):
    """One word decides the label, and the shipped scores hardly tell those words apart."""
    rng = random.Random(0)
    labels = ["anger", "disgust", "fear", "joy", "sadness", "surprise"]
    words = "copper oak tuesday seven violin march linen cedar sunday nine piano zinc".split()
    return [
        {
            "id": f"c{n}",
            "text": f"Unit {rng.randrange(900)} at the {rng.choice(THINGS)} has code "
            f"{words[n % 12]} {rng.choice(PLACES)}",
            "labels": [labels[n % 6]],
        }
        for n in range(count)
    ]


@pytest.fixture
def trainer(site, tmp_path):
    (base := tmp_path / "base").mkdir()
    write_jsonl(base / "train.jsonl", labelled_posts(700))
    write_jsonl(base / "dev.jsonl", labelled_posts(400, seed=1))
    site.settings |= {"base_data": base, "baselines": "bigru"}
    site.create_topics()
    return partial(site.run, "trainer", "--once")


def test_a_cycle_promotes_a_better_model_and_the_worker_serves_it(site, trainer):
    registry = Registry(site.settings["registry"])
    worker = site.start("worker")
    site.send("feedback", code_words(600))
    site.send("posts", jargon(300))
    killed = site.start("trainer", "--once")
    killed.logged("m0m1m2m3: ", 120)
    killed.stop(signal.SIGKILL)
    assert registry.history() == []

    result = trainer()
    assert result.stdout.startswith("Promoted"), result.stdout + result.stderr[-2000:]
    [report] = site.subscribe("reports").everything()
    assert registry.history() == [report["candidate"]]
    assert report["drift"]["drifted"]
    assert set(report["comparison"]["macro_f1"]) == {"serving", "candidate", "bigru"}
    assert report["html"].count("<svg") == 3 and "<script" not in report["html"]
    wait_until(lambda: report["candidate"] in worker.get("/metrics")[1])

    site.run("models", "rollback")
    assert trainer().stdout.startswith("Nothing to do: no feedback has come")
    assert registry.history() == []


def test_shuffled_labels_promote_nothing(site, trainer):
    lessons = labelled_posts(400, seed=5)
    shuffled = random.Random(0).sample([lesson["labels"] for lesson in lessons], len(lessons))
    site.send("feedback", [a | {"labels": b} for a, b in zip(lessons, shuffled, strict=True)])
    assert trainer(baselines="none").stdout.startswith("Kept the serving model")
    assert Registry(site.settings["registry"]).history() == []
    assert "not promoted: " in site.run("models", "list").stdout


@pytest.mark.parametrize("retrain_trunk", [True, False])
def test_no_lesson_is_scored_for_the_table_by_a_network_that_learned_it(
    classifier, tmp_path, monkeypatch, retrain_trunk
):
    """Each label is random and tied to a word of its own, so only memory could get it right."""
    # Fast enough to learn them by heart, so that a leak would show.
    monkeypatch.setattr("emostream.trainer.retraining.candidate.TRUNK_PACE", 1.0)
    rng, tokenizer = random.Random(0), classifier.pool.vocabulary.tokenizer
    words = filter(str.isalpha, map(tokenizer.id_to_token, range(4000, 4100)))
    feedback = [Feedback(w, f"the {w} {w}", (rng.choice(["fear", "joy"]),)) for w in words]
    lessons = [Lesson(item, Stamp(0, 0, at)) for at, item in enumerate(feedback)]
    settings = load_settings(retrain_trunk=retrain_trunk, threads=1)
    folder = tmp_path / "candidate"
    retrained = Classifier(
        retrain(classifier, lessons, labelled(100, 0), labelled(100, 1), settings, folder)
    )
    evidence = retrained.ledger.evidence()
    _, own = retrained.poll_members(retrained.pool.encode([item.text for item in feedback]))

    def agreement(opinions):
        fear, joy = map(classifier.labels.index, ("fear", "joy"))
        lead = logit(opinions.mean(1)[:, fear]) - logit(opinions.mean(1)[:, joy])
        return np.corrcoef(lead, evidence.truth[:, fear])[0, 1]

    assert abs(agreement(evidence.probabilities)) < 0.3
    assert agreement(own) > (0.5 if retrain_trunk else agreement(evidence.probabilities))
    trunks = [load_file(f / WEIGHTS_FILE)["trunk.norm.bias"] for f in (folder, SHIPPED)]
    assert np.array_equal(*trunks) != retrain_trunk


def test_too_little_feedback_or_another_trainer_leaves_nothing_to_do(site, trainer):
    lessons = jargon(250)
    site.send("feedback", [*lessons, *((lesson["id"], None) for lesson in lessons[30:])])
    result = trainer()
    assert (result.returncode, result.stdout[:26]) == (0, "Nothing to do: 30 distinct")
    with FileLock(site.settings["registry"] / "trainer.lock"):
        scheduled = site.start("trainer", schedule="* * * * * */2")
        scheduled.logged("another trainer is running")
    assert scheduled.stop() == 0


def test_copies_of_a_text_fall_on_one_side_of_the_split():
    def lesson(text):
        return Lesson(Feedback(text, text, ("joy",)), Stamp(0, 0, 0))

    texts = [post["text"] for post in posts(400)]
    sides = [lesson(text).is_held_out for text in texts]
    assert sides == [
        lesson(f"RT @a: {text.upper()} http://a.example").is_held_out for text in texts
    ]
    assert 0.2 < np.mean(sides) < 0.3


def test_the_gate_objects_to_luck_to_lost_recall_and_to_forgetting():
    labels = ["fear", "joy", "anger"]
    truth = np.eye(3, dtype=bool)[np.arange(300) % 3]
    serving = np.where(np.arange(300)[:, None] < 150, truth, [True, False, False])
    assert judge(truth, truth, serving, labels, 0.015).objections == []
    [objection] = judge(truth, truth, serving, labels, 0.02).objections
    assert "base data" in objection
    lucky = np.concatenate([serving[:-1], truth[-1:]])
    [objection] = judge(truth, lucky, serving, labels, 0).objections
    assert "confidence" in objection
    careless = truth & (np.arange(300) > 30)[:, None]
    [objection] = judge(truth, careless, serving, labels, 0).objections
    assert "fear recall" in objection
    guesses = np.random.default_rng(1).random(truth.shape) < 0.5
    [objection] = judge(truth, guesses, np.zeros_like(truth), labels, 0).objections
    assert "no better than chance" in objection


def test_drift_is_reported_for_other_text_only(classifier):
    base = BaseData(labelled(2000, 0), labelled(300, 1), labelled(300, 2))
    same, other = ([Post(p["text"]) for p in sent] for sent in (posts(300, 3), jargon(300)))
    assert not measure_drift(classifier, base, same).drifted
    assert measure_drift(classifier, base, other).drifted
    assert measure_drift(classifier, base, other[:50]) is None


def test_the_comparison_says_what_it_means():
    assert "the data moved" in meaning({"serving": True, "candidate": False, "elm": True})
    assert "Only the serving" in meaning({"serving": True, "candidate": True, "elm": False})


def test_base_data_is_downloaded_once_and_checked(tmp_path):
    (tmp_path / "train.tsv").write_bytes(b"data")
    right, cache = {"train.tsv": hashlib.sha256(b"data").hexdigest()}, tmp_path / "cache"
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(EmostreamError, match="checksum"):
            download(url, {"train.tsv": "0"}, cache)
        assert not cache.exists()
        download(url, right, cache)
        server.shutdown()
    assert (download(url, right, cache) / "train.tsv").read_bytes() == b"data"
