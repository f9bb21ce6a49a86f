import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from emostream import EmostreamError
from emostream.estimator import EmotionClassifier, EmotionScores
from tests.support.models import variant

SCARED = ["I am so scared", "This is terrifying", "I am afraid of the dark", "So frightened now"]
HAPPY = ["I am so happy", "What a wonderful day", "I love this so much", "Best news ever, yay"]
TEXTS, LABELS = SCARED + HAPPY, ["fear"] * 4 + ["joy"] * 4
PLAIN = "The bus leaves at nine"


def test_the_manuals_examples_print_what_they_say(capsys):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)


def test_with_no_labels_it_is_the_model_as_it_is(classifier):
    fitted = EmotionClassifier().fit()
    column = pd.Series([SCARED[0], None, HAPPY[0]], index=[7, 8, 9])
    assert list(fitted.classes_) == list(classifier.labels)
    assert fitted.predict(column).tolist() == ["fear", "", "joy"]
    assert fitted.predict_proba(column).sum(1) == pytest.approx([1, 1, 1])
    assert fitted.predict([]).shape == (0,)
    with pytest.raises(TypeError, match="one column"):
        fitted.predict(pd.DataFrame({"id": [1], "text": ["a"]}))


def test_a_pickle_keeps_what_was_taught_and_a_clone_or_a_new_fit_does_not():
    fitted = EmotionClassifier(threads=1).fit([*TEXTS, PLAIN], [*LABELS, "anger"])
    stored = pickle.dumps(fitted)
    restored, unseen = pickle.loads(stored), [PLAIN, "The bus leaves at ten"]
    assert len(stored) < 10_000 and restored.predict([PLAIN]) == ["anger"]
    assert (restored.predict_proba(unseen) == fitted.predict_proba(unseen)).all()
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict([PLAIN])
    assert fitted.fit().predict([PLAIN]) == ["neutral"]


def test_a_pickle_never_goes_on_with_another_model(tmp_path, monkeypatch):
    stored = pickle.dumps(EmotionScores().fit())
    monkeypatch.setenv("EMOSTREAM_MODEL", str(variant(tmp_path / "next").folder))
    with pytest.raises(EmostreamError, match="fit it again"):
        pickle.loads(stored).transform([PLAIN])


def test_it_is_cross_validated_on_the_classes_that_it_was_given():
    scores = cross_val_score(EmotionClassifier(), TEXTS, LABELS, cv=2, scoring="roc_auc")
    assert scores.tolist() == [1, 1]


def test_fitted_on_a_matrix_it_predicts_one():
    truth = pd.DataFrame({"sadness": [1, 0], "fear": [1, 0]})
    fitted = EmotionClassifier().fit([PLAIN, HAPPY[0]], truth)
    assert fitted.predict([PLAIN, HAPPY[0], SCARED[0], ""]).tolist() == [
        [1, 1],
        [0, 0],
        [0, 1],
        [0, 0],
    ]


@pytest.mark.parametrize("y", [[0, 1], ["fear"], np.ones((2, 3)), [["fear"], ["joy", "fear"]]])
def test_targets_that_would_be_misread_are_refused(y):
    with pytest.raises(ValueError):
        EmotionClassifier().fit(["a", "b"], y)


def test_scores_are_features_for_any_target():
    table, churned = pd.DataFrame({"text": TEXTS, "age": 1}), [1] * 4 + [0] * 4
    columns = make_column_transformer((EmotionScores(), ["text"])).set_output(transform="pandas")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(table, churned)
    assert "emotionscores__fear" in columns.get_feature_names_out()
    assert pickle.loads(pickle.dumps(pipeline)).predict(table).tolist() == churned
