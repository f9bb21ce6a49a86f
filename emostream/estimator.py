"""scikit-learn estimators. They can be cloned and pickled, which a `Classifier` cannot."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from emostream.arrays import FloatArray
from emostream.classifier import Classifier
from emostream.errors import EmostreamError, needs_extra
from emostream.labels import Reading
from emostream.models.pool import Device
from emostream.records import Prediction

with needs_extra("sklearn", "emostream.estimator"):
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted

__all__ = ["EmotionClassifier", "EmotionScores"]


class _Estimator(BaseEstimator):
    """A pickle holds the model's version and what `fit` taught, but not the model's weights."""

    _classifier: Classifier | None = None

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        reading: Reading | None = None,
        device: Device | None = None,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.reading = reading
        self.device = device
        self.threads = threads

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_classifier": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        return tags

    def _load(self, reading: Reading | None) -> Classifier:
        return Classifier.load(
            self.model, reading=reading, device=self.device, threads=self.threads
        )

    def _fit(self, classifier: Classifier, feedback: dict[str, Any] | None = None) -> Self:
        if feedback:
            classifier.learn(**feedback)
        self._classifier, self._feedback = classifier, feedback
        self.version_: str = classifier.version
        self.reading_: Reading = classifier.reading
        self.labels_: tuple[str, ...] = tuple(classifier.labels)
        return self

    def _classify(self, X: Any) -> list[Prediction]:
        check_is_fitted(self)
        if (classifier := self._classifier) is None:
            classifier = self._load(self.reading_)
            if classifier.version != self.version_:
                raise EmostreamError(
                    f"this was fitted with the model {self.version_}, not {classifier.version}; "
                    "fit it again, or set `model` to the old model's folder"
                )
            self._fit(classifier, self._feedback)
        return classifier.classify(_column(X))


class EmotionScores(TransformerMixin, _Estimator):
    """Turns texts into features: one score from 0 to 1 for each emotion.

    The parameters are those of `Classifier.load`. `X` is a list or one column of texts. A text that
    is missing, empty or in an unsupported language scores 0 throughout.
    """

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Loads the model. It learns nothing, so `y` may be any target of a later step."""
        return self._fit(self._load(self.reading))

    def transform(self, X: Any) -> FloatArray:
        """The scores, by text and by label of `labels_`."""
        return _scores(self._classify(X), self.labels_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(self.labels_, object)


class EmotionClassifier(ClassifierMixin, _Estimator):
    """Labels texts with emotions.

    `sampled` is as in `Classifier.learn`, and the other parameters are those of `Classifier.load`.
    `X` is a list or one column of texts.

    Attributes:
        classes_: The labels that it predicts, in the order of `predict_proba`'s columns.
        multilabel_: Whether it was fitted on a matrix, and so predicts one.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        reading: Reading | None = None,
        device: Device | None = None,
        threads: int | None = None,
        sampled: bool = False,
    ) -> None:
        super().__init__(model, reading=reading, device=device, threads=threads)
        self.sampled = sampled

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Loads the model, and learns `y` as feedback in place of any earlier fit.

        Args:
            X: The texts.
            y: None to use the model as it is. Or one label's name for each text, and then only
                those labels are predicted. Or a matrix of 0 and 1, whose columns are a DataFrame's
                named ones or else all the model's labels in order. A row of zeros teaches nothing.

        Raises:
            ValueError: `y` has none of these forms, or not one row for each text.
        """
        classifier = self._load(self.reading)
        classes, feedback = list(classifier.labels), None
        if y is not None:
            classes, labels = _read_targets(y, classes)
            taught = [pair for pair in zip(_column(X), labels, strict=True) if pair[1]]
            feedback = {
                "texts": [text for text, _ in taught],
                "labels": [names for _, names in taught],
                "sampled": self.sampled,
            }
        self._fit(classifier, feedback)
        self.classes_ = np.array(classes, object)
        self.multilabel_ = np.ndim(y) == 2
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each text's strongest label, or with `multilabel_` a matrix of 0 and 1.

        A text that is missing, empty or in an unsupported language gets "", or a row of zeros.
        """
        predictions = self._classify(X)
        scores = _scores(predictions, self.classes_)
        given = [[name in p.labels for name in self.classes_] for p in predictions]
        matrix = np.array(given, int).reshape(scores.shape)
        if self.multilabel_:
            return matrix
        # Each label has its own threshold, so one that was given beats any that was not.
        strongest = self.classes_[(matrix + scores).argmax(1)]
        return np.where([bool(p.labels) for p in predictions], strongest, "")

    def predict_proba(self, X: Any) -> FloatArray:
        """The scores by text and class.

        Unless `multilabel_`, each row is scaled to sum to 1, and a text with no scores gets equal
        shares.
        """
        scores = _scores(self._classify(X), self.classes_)
        if self.multilabel_:
            return scores
        scores[~scores.any(1)] = 1
        return scores / scores.sum(1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.required = False
        return tags


def _column(X: Any) -> Any:
    """A `ColumnTransformer` gives a step its one column as a table."""
    return np.asarray(X, object)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X


def _scores(predictions: list[Prediction], labels: Any) -> FloatArray:
    rows = [[prediction.scores.get(name, 0.0) for name in labels] for prediction in predictions]
    return np.array(rows).reshape(len(rows), len(labels))


def _read_targets(y: Any, valid: list[str]) -> tuple[list[str], list[list[str]]]:
    """The classes, and each row's labels."""
    targets = np.asarray(y, object)
    if targets.ndim == 1:
        labels = [[str(name)] for name in targets]
        classes = sorted({name for [name] in labels})
    else:
        classes = list(getattr(y, "columns", valid))
        if targets.shape[1:] != (len(classes),) or not np.isin(targets, (0, 1)).all():
            raise ValueError(f"a matrix y must be of 0 and 1, with the columns {', '.join(valid)}")
        labels = [[classes[at] for at in np.flatnonzero(row)] for row in targets]
    if not classes or not set(classes) <= set(valid):
        raise ValueError(f"y must name one of {', '.join(valid)} for each text, or be a matrix")
    return classes, labels
