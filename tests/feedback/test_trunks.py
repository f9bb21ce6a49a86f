"""Feedback in a model with two trunks, and in one with none."""

from dataclasses import replace
from shutil import copytree

from emostream import Classifier
from emostream.models.bundle import MULTILINGUAL, Bundle
from emostream.trainer.presets import preset_named, train_model
from tests.support.posts import jargon
from tests.trainer.test_training import job_for
from tests.upgrade.test_upgrade import BASE, REGISTRY

GAUGES = [post["text"] for post in jargon(80) if post["labels"] == ["fear"]]


def two_trunks(tmp_path):
    """One tiny network twice: for English, and for any language."""
    tiny = Bundle.open(REGISTRY.folder(BASE))
    blueprint = replace(tiny.manifest.blueprint, languages=None)
    outer = copytree(tiny.folder, tmp_path / "model")
    inner = copytree(tiny.folder, outer / MULTILINGUAL)
    Bundle.seal(inner, replace(tiny.manifest, blueprint=blueprint))
    return Classifier(Bundle.seal(outer, tiny.manifest))


def test_english_feedback_reaches_the_second_trunk_without_loading_it(tmp_path):
    model = two_trunks(tmp_path)
    model.learn(GAUGES[:20], [["disgust"]] * 20, tags=[{"gauge": True}] * 20)
    model.classify(GAUGES)
    assert [table.trunk for table in model.feedback_report().tables] == ["english"]
    assert not model.ensembles[1].is_loaded
    [foreign] = model.classify(["Уровень воды сегодня очень высокий"])
    assert model.ensembles[1].is_loaded and foreign.status == "ok"
    assert len(model._reporter.state.fit(1).records) == 20


def test_feedback_in_another_language_is_learned_and_scored(tmp_path):
    model = two_trunks(tmp_path)
    text = "Вода уже в подвале, и света нет"
    model.learn([text, GAUGES[0]], [["disgust"], ["fear"]])
    assert model.feedback_report().scores["picked"].posts == 2
    assert model.classify([text])[0].labels == ["disgust"]


def test_a_model_with_no_trunk_learns_the_same_text_and_tags(tmp_path):
    recipe = preset_named("bigru", ["schedule.epochs=0.1"])
    classifier = Classifier(train_model(recipe, job_for(tmp_path)))
    classifier.learn(GAUGES[:20], [["disgust"]] * 20, tags=[{"gauge": True}] * 20)
    taught, unseen, other = classifier.classify([GAUGES[0], GAUGES[25], "I love my cat"])
    assert taught.labels == ["disgust"]
    assert "gauge" in unseen.tags and not other.tags
    assert classifier.feedback_report().feedback == 20
    assert len(classifier.most_informative(GAUGES, 3)) == 3
