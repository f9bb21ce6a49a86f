"""How far recent traffic is from the base data. It needs no labels.

With thousands of posts any difference is significant, so each is given as an effect size on the
scale of Cohen's d, where 0.2 is small, 0.5 medium and 0.8 large.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from emostream.arrays import FloatArray
from emostream.classifier import Classifier
from emostream.records import Post, Prediction
from emostream.trainer.evaluation.scoring import marks
from emostream.trainer.retraining.base_data import BaseData

DRIFT_FROM = 0.5
FEWEST_POSTS = 200


@dataclass(frozen=True)
class Drift:
    posts: int
    drifted: bool
    effect_sizes: dict[str, float]
    label_shares: dict[str, dict[str, float]]


def measure_drift(model: Classifier, base: BaseData, traffic: Sequence[Post]) -> Drift | None:
    """None if there is too little traffic to tell."""
    before, now = (
        [prediction for prediction in model.classify(posts) if prediction.status == "ok"]
        for posts in ([Post(post.text) for post in base.tuning + base.frozen], traffic)
    )
    if len(now) < FEWEST_POSTS:
        return None
    words_of = TfidfVectorizer().build_analyzer()
    known = {word for post in base.train for word in words_of(model.pool.normalize(post.text))}

    def text(prediction: Prediction) -> str:
        return model.pool.normalize(prediction.text or "")

    def unknown_share(prediction: Prediction) -> float:
        words = words_of(text(prediction))
        return sum(word not in known for word in words) / max(1, len(words))

    shares = [marks(predictions, model.labels).mean(0) for predictions in (before, now)]
    effects = {"text": _separation([text(p) for p in before], [text(p) for p in now])}
    for name, measure in (
        ("ambiguity", lambda prediction: prediction.ambiguity),
        ("unknown_words", unknown_share),
        ("confidence", lambda prediction: max(prediction.scores.values())),
    ):
        effects[name] = _cohens_d(*(np.array([measure(p) for p in side]) for side in (before, now)))
    # Cohen's h, of the label whose share moved most.
    effects["label_shares"] = float(np.abs(np.diff(2 * np.arcsin(np.sqrt(shares)), axis=0)).max())
    by_label = [dict(zip(model.labels, side.round(4).tolist(), strict=True)) for side in shares]
    return Drift(
        posts=len(now),
        drifted=max(effects.values()) >= DRIFT_FROM,
        effect_sizes={name: round(effect, 3) for name, effect in effects.items()},
        label_shares={"base data": by_label[0], "recent traffic": by_label[1]},
    )


def _cohens_d(before: FloatArray, now: FloatArray) -> float:
    return float(abs(now.mean() - before.mean()) / (np.sqrt((before.var() + now.var()) / 2) + 1e-9))


def _separation(before: list[str], now: list[str]) -> float:
    """How well a linear model tells the two apart, as the d that would give the same AUC."""
    # A text on both sides of a fold would be recognized, not told apart.
    before, now = list(dict.fromkeys(before)), list(dict.fromkeys(now))
    auc = 1.0
    if min(len(before), len(now)) >= 3:
        features = TfidfVectorizer(sublinear_tf=True).fit_transform(before + now)
        sides = [0] * len(before) + [1] * len(now)
        auc = cross_val_score(LogisticRegression(), features, sides, cv=3, scoring="roc_auc").mean()
    return float(np.sqrt(2) * norm.ppf(np.clip(auc, 0.5, 0.999)))
