import hashlib
import random
import shutil
import signal
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from filelock import FileLock
from safetensors.numpy import load_file

from emostream import Classifier, EmostreamError, Post
from emostream.feedback.competence import CompetenceTables
from emostream.feedback.entries import Entry, FeedbackSet
from emostream.feedback.trained_on import load_trained_posts
from emostream.labels import EKMAN
from emostream.models.bundle import SHIPPED, Bundle
from emostream.models.decision import logit
from emostream.models.registry import Registry
from emostream.models.significance import Difference
from emostream.models.weights import WEIGHTS_FILE
from emostream.records import Feedback
from emostream.settings import load_settings
from emostream.trainer.retraining.base_data import BaseData, download
from emostream.trainer.retraining.candidate import retrain
from emostream.trainer.retraining.comparison import meaning, trend
from emostream.trainer.retraining.drift import measure_drift
from emostream.trainer.retraining.forgetting import Forgetting, measure_forgetting
from emostream.trainer.retraining.gate import judge
from emostream.trainer.retraining.gathering import LabelledEntry
from tests.feedback.test_trunks import two_trunks
from tests.support.posts import PLACES, THINGS, jargon, labelled_posts, ordinary, posts, write_jsonl
from tests.support.servers import wait_until
from tests.support.site import emostream
from tests.trainer.test_training import labelled
from tests.upgrade.test_upgrade import BASE, REGISTRY


def entry(text, label="joy"):
    return LabelledEntry(Entry.of(Feedback(text, text, (label,))), 0)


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

    site.run("models", "promote", report["candidate"])
    site.send("feedback", [(post["id"], None) for post in code_words(600)[20:]])
    assert trainer().stdout.startswith(f"Replaced {report['candidate']} with shipped")
    assert registry.serving_folder() == SHIPPED


def test_shuffled_labels_promote_nothing(site, trainer):
    given = labelled_posts(400, seed=5)
    shuffled = random.Random(0).sample([post["labels"] for post in given], len(given))
    site.send("feedback", [a | {"labels": b} for a, b in zip(given, shuffled, strict=True)])
    assert trainer(baselines="none").stdout.startswith("Kept the serving model")
    assert Registry(site.settings["registry"]).history() == []
    assert "not promoted: " in site.run("models", "list").stdout


@pytest.mark.parametrize("retrain_trunk", [True, False])
def test_no_post_is_scored_for_the_table_by_a_network_that_learned_it(
    classifier, tmp_path, monkeypatch, retrain_trunk
):
    """Each label is random and tied to a word of its own, so only memory could get it right."""
    # Fast enough to learn them by heart, so that a leak would show.
    monkeypatch.setattr("emostream.trainer.retraining.candidate.TRUNK_PACE", 1.0)
    rng = random.Random(0)
    words = sorted(
        {w for text in ordinary(300) for w in text.split() if w.isalpha() and len(w) > 5}
    )
    feedback = [
        entry(f"it is the {word} and the {word}", rng.choice(["fear", "joy"]))
        for word in rng.sample(words, 100)
    ]
    settings = load_settings(retrain_trunk=retrain_trunk, threads=1)
    folder = tmp_path / "candidate"
    retrained = Classifier(retrain(classifier, feedback, ordinary(100), settings, folder))
    ensemble = retrained.ensembles[0]
    own = ensemble.poll(ensemble.encode([item.text for item in feedback])).probabilities
    evidence = retrained.learners[0].fit(FeedbackSet(item.entry for item in feedback)).evidence
    served = CompetenceTables.starting(ensemble).selected(0, 0)

    def agreement(opinions):
        fear, joy = (logit(opinions[:, served, EKMAN.index(x)].mean(1)) for x in ("fear", "joy"))
        return np.corrcoef(fear - joy, [item.labels == ("fear",) for item in feedback])[0, 1]

    assert abs(agreement(evidence.probabilities)) < 0.3
    assert agreement(own) > (0.5 if retrain_trunk else agreement(evidence.probabilities))
    trunks = [load_file(f / WEIGHTS_FILE)["trunk.norm.weight"] for f in (folder, SHIPPED)]
    assert np.array_equal(*trunks) != retrain_trunk
    assert [part.manifest for part in retrained.bundle.parts[1:]] == [
        part.manifest for part in classifier.bundle.parts[1:]
    ]


def test_feedback_in_another_language_retrains_the_second_trunk_only(tmp_path):
    base = two_trunks(tmp_path)
    feedback = [entry(f"Вода поднялась уже на {n} сантиметров", "fear") for n in range(30)]
    folder, settings = tmp_path / "candidate", load_settings(threads=1)
    retrained = Bundle.open(retrain(base, feedback, ordinary(50), settings, folder).folder)
    pairs = zip(retrained.parts, base.bundle.parts, strict=True)
    weights = [[part.manifest.checksums[WEIGHTS_FILE] for part in pair] for pair in pairs]
    assert [new == old for new, old in weights] == [True, False]
    assert [len(load_trained_posts(part)) for part in retrained.parts] == [0, 30]


def test_too_little_feedback_or_another_trainer_leaves_nothing_to_do(site, trainer):
    given = jargon(250)
    site.send("feedback", [*given, *((post["id"], None) for post in given[30:])])
    result = trainer()
    assert (result.returncode, result.stdout[:26]) == (0, "Nothing to do: 30 distinct")
    with FileLock(site.settings["registry"] / "trainer.lock"):
        scheduled = site.start("trainer", schedule="* * * * * */2")
        scheduled.logged("another trainer is running")
    assert scheduled.stop() == 0


def test_copies_of_a_text_fall_on_one_side_of_the_split():
    texts = [post["text"] for post in posts(400)]
    sides = [entry(text).is_held_out for text in texts]
    assert sides == [entry(f"RT @a: {text.upper()} http://a.example").is_held_out for text in texts]
    assert 0.2 < np.mean(sides) < 0.3


def test_the_gate_objects_to_luck_to_lost_recall_and_to_forgetting():
    labels = ["fear", "joy", "anger"]
    truth = np.eye(3, dtype=bool)[np.arange(300) % 3]
    serving = np.where(np.arange(300)[:, None] < 150, truth, [True, False, False])
    by_luck, surely = Difference(0.04, -0.01, 0.09, 0.1), Difference(0.04, 0.01, 0.07, 0.001)
    kept = Forgetting(0.015, {"ru": by_luck})
    assert judge(truth, truth, serving, labels, kept).objections == []
    [objection] = judge(truth, truth, serving, labels, Forgetting(0.02, {})).objections
    assert "base data" in objection
    [objection] = judge(truth, truth, serving, labels, Forgetting(0, {"ko": surely})).objections
    assert "4.0 points of macro F1 in ko" in objection
    lucky = np.concatenate([serving[:-1], truth[-1:]])
    [objection] = judge(truth, lucky, serving, labels, kept).objections
    assert "confidence" in objection
    careless = truth & (np.arange(300) > 30)[:, None]
    [objection] = judge(truth, careless, serving, labels, kept).objections
    assert "fear recall" in objection
    guesses = np.random.default_rng(1).random(truth.shape) < 0.5
    [objection] = judge(truth, guesses, np.zeros_like(truth), labels, kept).objections
    assert "no better than chance" in objection


def test_drift_is_reported_for_other_text_only(classifier):
    base = BaseData(labelled(2000, 0), labelled(300, 1), labelled(300, 2))
    same, other = ([Post(p["text"]) for p in sent] for sent in (posts(300, 3), jargon(300)))
    assert not measure_drift(classifier, base, same).drifted
    assert measure_drift(classifier, base, other).drifted
    assert measure_drift(classifier, base, other[:50]) is None


def test_forgetting_in_one_language_is_found(classifier):
    class Forgetful:
        labels, label_matrix = classifier.labels, staticmethod(classifier.label_matrix)

        def classify(self, given):
            found = classifier.classify(given)
            return [replace(p, labels=["neutral"]) if p.lang == "es" else p for p in found]

    base = BaseData([], labelled(100, 1), labelled(100, 2))
    found = measure_forgetting(classifier, Forgetful(), base)
    assert found.base_data == found.by_language["en"].value == found.by_language["ko"].value == 0
    assert found.by_language["es"].low > 0
    assert len(found.by_language) == 17


def test_the_comparison_claims_only_what_is_significant():
    def scored(count, wrong):
        truth = np.eye(3, dtype=bool)[np.arange(count) % 3]
        is_wrong = np.random.default_rng(0).random((count, 1)) < wrong
        return truth, np.where(is_wrong, np.roll(truth, 1, 1), truth)

    base = scored(2000, 0.3)
    assert trend(base, scored(70, 0.4)) == trend(base, scored(70, 0.3)) == "unclear"
    assert (trend(base, scored(2000, 0.4)), trend(base, scored(2000, 0.3))) == ("fell", "held")
    assert "too few" in meaning({"serving": "unclear", "elm": "held"})
    assert "the data moved" in meaning({"serving": "fell", "candidate": "held", "elm": "fell"})
    assert "out of date" in meaning({"serving": "fell", "candidate": "fell", "elm": "held"})
    assert "out of date" not in meaning({"serving": "fell", "elm": "unclear"})


def test_promoting_a_model_with_other_labels_names_them(tmp_path):
    tiny = Bundle.open(REGISTRY.folder(BASE))
    blueprint = replace(tiny.manifest.blueprint, labels=(*EKMAN[:-1], "rumour"))
    folder = shutil.copytree(tiny.folder, tmp_path / "model")
    Bundle.seal(folder, replace(tiny.manifest, blueprint=blueprint))
    said = emostream("models", "promote", folder, registry=tmp_path / "registry").stderr
    assert "warning" in said and "rumour" in said and "surprise" in said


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
