"""Every preset's path, on tiny generated encoders and data."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from emostream import Classifier, EmostreamError
from emostream.labels import EKMAN, GOEMOTIONS
from emostream.settings import Settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader
from emostream.trainer import fitting
from emostream.trainer.data.augmentation import augment
from emostream.trainer.data.labelled import Labelled, LabelSet, label_set, read_labelled, targets
from emostream.trainer.data.remixing import remixes
from emostream.trainer.data.sampling import balanced_weights, draw, member_parts
from emostream.trainer.encoders.pretrained import Cut, load_encoder, network_from
from emostream.trainer.evaluation.ablation import STEPS, step_recipes
from emostream.trainer.evaluation.scoring import evaluate_model
from emostream.trainer.job import Job
from emostream.trainer.presets import preset_named, train_model
from emostream.trainer.tuning import fit_meta_weights, fit_thresholds
from tests.support.models import tiny_encoder
from tests.support.posts import labelled_posts, write_jsonl
from tests.support.site import emostream

QUICK = [
    "schedule.epochs=6",
    "schedule.batch_size=16",
    "schedule.learning_rate=5e-3",
    "schedule.head_learning_rate=5e-3",
]


def labelled(count, seed):
    return [Labelled(post["text"], tuple(post["labels"])) for post in labelled_posts(count, seed)]


def job_for(folder, train=None, **extra):
    train = train or labelled(350, 0)
    return Job(train, labelled(100, 1), label_set(train), folder / "model", "cpu", **extra)


def accuracy(bundle):
    return evaluate_model(Classifier(bundle), labelled(100, 2))["accuracy"]


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    families = ("bert", "roberta", "xlm-roberta", "distilbert")
    return {family: tiny_encoder(tmp_path_factory.mktemp(family), family) for family in families}


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "distilbert"])
def test_the_network_computes_what_the_pretrained_encoder_does(encoders, family):
    encoder = load_encoder(str(encoders[family]))
    network, _ = network_from(encoder, Cut(), 2)
    ids = torch.tensor([encoder.tokenizer.encode("I love the river").ids])
    wanted = transformers.AutoModel.from_pretrained(encoders[family])(ids).last_hidden_state
    torch.testing.assert_close(network.trunk(network.words(ids)), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("preset", "family", "changes"),
    [
        ("paper", "roberta", ["cut.cser_width=16", "cut.members=2", "selection.combination=vote"]),
        ("bert", "bert", []),
    ],
)
def test_a_preset_learns(encoders, tmp_path, preset, family, changes):
    recipe = preset_named(preset, [f"encoder={encoders[family]}", *QUICK, *changes])
    assert accuracy(train_model(recipe, job_for(tmp_path))) > 0.8


def test_a_student_learns_from_its_teacher_what_no_label_says(encoders, tmp_path, classifier):
    texts = [Labelled(post.text, ()) for post in labelled(500, 3)]
    job = job_for(tmp_path, labelled(20, 0), teachers=[classifier.bundle] * 2, unlabelled=texts)
    changes = [
        f"encoder={encoders['bert']}",
        "cut.members=1",
        "unlabelled_weight=1",
        "vector_weight=1",
        *QUICK,
    ]
    job = replace(job, labels=LabelSet(EKMAN, GOEMOTIONS, False))
    assert accuracy(train_model(preset_named("fast", changes), job)) > 0.7


def test_remixes_are_new_repeatable_and_never_empty():
    texts = [post.text for post in labelled(100, 0)] + ["one", " "]
    made = remixes(texts, np.ones(len(texts)), 500)
    assert made == remixes(texts, np.ones(len(texts)), 500) and all(made)
    assert len(set(made) - set(texts)) > 350
    assert any("am not" in text for text in made)
    assert set(" ".join(made).split()) <= {"not", *" ".join(texts).split()}


def test_a_rare_labels_threshold_does_not_follow_the_luck_of_the_dev_set():
    def thresholds(seed):
        rng = np.random.default_rng(seed)
        scores = rng.dirichlet([0.5, 0.5, 0.03], 2000)
        truth = np.array([rng.multinomial(1, row) for row in scores], bool)
        return fit_thresholds(scores, truth)

    rare = [thresholds(seed)[2] for seed in range(10)]
    assert min(rare) > 0.25 and max(rare) < 0.5


def test_the_commands_train_and_score_the_users_own_labels(encoders, tmp_path):
    names = {"fear": "Urgent", "sadness": "Urgent"}
    posts = [p | {"labels": names.get(p["labels"][0], "routine")} for p in labelled_posts(300)]
    file, out = write_jsonl(tmp_path / "a.jsonl", posts), tmp_path / "model"
    changes = [part for change in [*QUICK, "cut.members=2"] for part in ("--set", change)]
    arguments = ["--train", file, "--dev", file, "--out", out, "--encoder", encoders["bert"]]
    trained = emostream("train", *arguments, *changes, threads=1)
    assert trained.returncode == 0, trained.stderr
    assert "dev_loss=" in trained.stderr  # Progress, which early stopping may end short of 100%.
    assert not list(tmp_path.glob("*.checkpoints"))
    assert Classifier.load(out).classify(["So scared of the storm"])[0].labels == ["urgent"]
    plot = tmp_path / "confusion.png"
    scored = emostream("evaluate", file, "--model", out, "--against", out, "--plot", plot, "--json")
    assert json.loads(scored.stdout)["against"]["macro_f1"]["p_value"] == 1
    assert plot.read_bytes().startswith(b"\x89PNG")


def fit(encoders, checkpoints, *, dev_flipped=False, stop_after=None):
    torch.manual_seed(0)
    network, _ = network_from(load_encoder(str(encoders["bert"])), Cut(members=1), 2)
    network.members[0].dropout.p = 0
    words = [[str(n % 2)] for n in range(32)]
    truth = np.eye(2)[np.arange(32) % 2]
    steps = []

    def count(module, _):
        steps.extend([1] * module.training)
        if len(steps) == stop_after:
            raise KeyboardInterrupt

    network.register_forward_pre_hook(count)
    fitting.Fitter(
        network,
        lambda words: [[10 + int(words[0])]],
        fitting.Objective.of(["a", "b"], [], exclusive=False),
        fitting.Schedule(10, 1e-2, 1e-2, batch_size=8),
        torch.device("cpu"),
        checkpoints,
    ).fit(
        fitting.Examples.plain(words, truth),
        fitting.Examples.plain(words, abs(dev_flipped - truth)),
    )
    return network.state_dict(), len(steps)


def test_an_interrupted_run_resumes_to_the_same_weights(encoders, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    wanted, steps = fit(encoders, None)
    with pytest.raises(KeyboardInterrupt):
        fit(encoders, tmp_path, stop_after=15)
    resumed, remaining = fit(encoders, tmp_path)
    assert (steps, remaining) == (40, 26)
    torch.testing.assert_close(resumed, wanted)


def test_training_stops_early_when_the_dev_loss_rises(encoders):
    assert fit(encoders, None, dev_flipped=True)[1] == 12


def test_balanced_sampling_evens_out_labels_and_members_get_different_parts():
    rng = np.random.default_rng(0)
    truth = np.eye(2, dtype=bool)[[0] * 900 + [1] * 100]
    assert truth[draw(balanced_weights(truth, 1), rng)].mean(0) == pytest.approx(0.5, abs=0.03)
    assert sorted(draw(balanced_weights(truth, 0), rng)) == list(range(1000))
    parts = member_parts(1000, 4, 3, rng)
    assert parts.sum(0).tolist() == [750] * 4 and len({tuple(part) for part in parts.T}) == 4


def test_augmentation_replaces_or_inserts_a_synonym():
    rng, words = np.random.default_rng(0), ["I", "hate", "it"]
    changed = [augment(words, 1, rng) for _ in range(50)]
    assert {len(variant) for variant in changed} == {3, 4}
    assert {word for variant in changed for word in variant} == {
        *words,
        "despise",
        "loathe",
        "detest",
    }
    assert augment(words, 0, rng) == words


def test_meta_weights_turn_from_a_member_that_guesses():
    rng = np.random.default_rng(0)
    truth = np.eye(3, dtype=bool)[rng.integers(3, size=2000)]
    skilled = np.clip(0.3 + 0.3 * truth + rng.normal(0, 0.15, truth.shape), 0.01, 0.99)
    weights = fit_meta_weights(np.stack([skilled, rng.random(truth.shape)], 1), truth)
    assert weights[0] > 3 * weights[1]


def test_the_ablation_adds_one_part_a_step_and_ends_at_the_whole_model():
    recipes = step_recipes([])
    assert len(set(recipes)) == len(STEPS) == 7
    whole = preset_named("fast")
    assert replace(recipes[-1], schedule=whole.schedule) == whole


def test_mistakes_are_named(tmp_path):
    with pytest.raises(EmostreamError, match=r"no schedule\.epoch; it has"):
        preset_named("fast", ["schedule.epoch=1"])
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "notes.txt").touch()
    with pytest.raises(EmostreamError, match="not empty"):
        train_model(preset_named("fast"), job_for(tmp_path))


def test_members_learn_their_own_reading_and_absent_labels_are_masked(encoders, tmp_path):
    def file(name, seed, relabel):
        posts = [p | {"labels": relabel(p["labels"][0])} for p in labelled_posts(250, seed)]
        return write_jsonl(tmp_path / f"{name}.jsonl", [post for post in posts if post["labels"]])

    plain = file("plain", 0, lambda label: label)
    swapped = file("swapped", 1, lambda label: {"fear": "joy", "joy": "fear"}.get(label, label))
    # Its raters had no label for anger. Unmasked, it would outvote the first file three to one.
    no_anger = file("no-anger", 2, lambda label: "neutral,sadness" if label == "anger" else label)
    files = [f"everyday={plain}", f"goemotions={swapped}"]
    arguments = [part for name in files for part in ("--train", name, "--dev", name)]
    changes = [*QUICK, "schedule.epochs=4", "cut.members=2", "folds_each=2", "selection.keep=1"]
    changes += ["vocabulary=150", "word_bits=4", "weight_bits=8"]
    arguments += ["--train", no_anger] * 3 + [part for c in changes for part in ("--set", c)]
    out = tmp_path / "model"
    trained = emostream(
        "train", *arguments, "--encoder", encoders["xlm-roberta"], "--out", out, threads=1
    )
    assert trained.returncode == 0, trained.stderr

    def mean_score(reading, truth, label):
        texts = [post.text for post in labelled(200, 5) if post.labels == (truth,)]
        predictions = Classifier.load(out, reading=reading).classify(texts)
        return np.mean([prediction.scores[label] for prediction in predictions])

    assert mean_score("everyday", "fear", "fear") > 0.6 > mean_score("goemotions", "fear", "fear")
    assert mean_score("goemotions", "fear", "joy") > 0.6
    assert mean_score("everyday", "anger", "anger") > 0.5


def test_the_end_of_a_long_post_is_learned_from(encoders, tmp_path):
    filler = "the river is at the bridge. " * 4

    def long_posts(count, seed):
        return [replace(post, text=filler + post.text) for post in labelled(count, seed)]

    changes = [f"encoder={encoders['bert']}", "cut.members=1", "reach.window=20", *QUICK]
    job = replace(job_for(tmp_path, long_posts(350, 0)), dev=long_posts(100, 1))
    bundle = train_model(preset_named("fast", changes), job)
    assert evaluate_model(Classifier(bundle), long_posts(100, 2))["accuracy"] > 0.7


def test_possible_labels_count_half_and_no_emotion_is_neutral(tmp_path):
    (tmp_path / "a.csv").write_text("text,clear,possible\nhelp,fear,sadness|anger\nbus at 5,,\n")
    posts = read_labelled(FileReader(RecordReader(Settings()), print), tmp_path / "a.csv")
    assert targets(posts, EKMAN, ()).tolist() == [[0.5, 0, 1, 0, 0, 0.5, 0], [0, 0, 0, 0, 1, 0, 0]]
