"""The paper's five metrics (equations 5 and 10 to 13), over posts by labels."""

import numpy as np

from emostream.arrays import BoolArray, FloatArray

METRICS = ("accuracy", "micro_f1", "macro_f1", "weighted_f1", "hamming_loss")


def five_metrics(
    truth: BoolArray | FloatArray, predicted: BoolArray, weights: FloatArray | None = None
) -> dict[str, FloatArray]:
    """`weights` counts each post; a row of them per resample gives a value per resample.

    Macro F1 is the mean over the labels that the truth holds. The truth may also be probabilities.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    truth = truth.astype(float)
    hits = truth * predicted
    union = (truth + predicted - hits).sum(1)
    overlap = np.where(union, ratio(hits.sum(1), union), 1.0)
    found, wanted, said = weights @ hits, weights @ truth, weights @ predicted
    f1 = ratio(2 * found, wanted + said)
    posts = weights.sum(-1)
    return {
        "accuracy": weights @ overlap / posts,
        "micro_f1": ratio(2 * found.sum(-1), (wanted + said).sum(-1)),
        "macro_f1": ratio((f1 * (wanted > 0)).sum(-1), (wanted > 0).sum(-1)),
        "weighted_f1": ratio((f1 * wanted).sum(-1), wanted.sum(-1)),
        "hamming_loss": weights @ np.abs(truth - predicted).mean(1) / posts,
    }


def ratio(part: FloatArray, whole: FloatArray) -> FloatArray:
    """0 where there is no whole."""
    return part / np.maximum(whole, 1e-12)
