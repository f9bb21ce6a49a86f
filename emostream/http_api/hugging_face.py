"""The formats of text-embeddings-inference (TEI) and of the Hugging Face Inference API."""

import numpy as np

from emostream.errors import UnreadableError
from emostream.http_api.bodies import LabelScore, Parameters, PredictRequest
from emostream.models.decision import logit, to_probabilities
from emostream.records import Prediction

_NO_PAIRS = 'this model takes no pairs of texts; a batch is written [["one"], ["two"]]'


def read_inputs(request: PredictRequest, *, as_tei: bool) -> tuple[list[str], bool]:
    """The texts, and whether the answer is a list of lists. Raises `UnreadableError`.

    To TEI, a flat list is one text or a pair. To the Inference API it is a batch, and every answer
    is a list of lists.
    """
    inputs = [request.inputs] if isinstance(request.inputs, str) else request.inputs
    is_single = as_tei and any(isinstance(item, str) for item in inputs)
    sequences = [[item] if isinstance(item, str) else item for item in inputs]
    if (is_single and len(inputs) > 1) or any(len(texts) != 1 for texts in sequences):
        raise UnreadableError(_NO_PAIRS)
    return [text for [text] in sequences], not is_single


def ranked_labels(prediction: Prediction, request: PredictRequest) -> list[LabelScore]:
    """Highest first. Empty for a text that has no scores."""
    parameters = request.parameters or Parameters()
    function = "none" if request.raw_scores else parameters.function_to_apply
    scores = list(prediction.scores.values())
    if scores and function in ("none", "softmax"):
        logits = logit(np.array(scores))
        changed = logits if function == "none" else to_probabilities(logits, exclusive=True)
        scores = changed.round(4).tolist()
    ranked = sorted(map(LabelScore, prediction.scores, scores), key=lambda item: -item.score)
    return ranked[: parameters.top_k]
