"""The JSON that goes in and out. These types check each request, and make the OpenAPI document."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from emostream.http_api.limits import Limits
from emostream.records import Prediction


class ClassifyRequest(Struct, forbid_unknown_fields=True):
    """Either `texts`, or `posts` in any shape that the posts topic takes."""

    texts: list[str | None] | None = None
    posts: list[dict[str, Any] | str] | None = None


class ClassifyResponse(Struct):
    """One prediction for each text or post, in order."""

    predictions: list[Prediction]


class Parameters(Struct):
    """The options of the Hugging Face Inference API."""

    top_k: Annotated[int, Meta(ge=1)] | None = None
    function_to_apply: Literal["sigmoid", "softmax", "none"] | None = None


class PredictRequest(Struct):
    """One text, or a batch such as `[["one"], ["two"]]`. Other fields are ignored."""

    inputs: str | list[str | list[str]]
    raw_scores: bool = False
    parameters: Parameters | None = None


class LabelScore(Struct):
    label: str
    score: float


PredictResponse = list[LabelScore | list[LabelScore]]
"""A text's labels, or for a batch one such list for each text."""


class Info(Struct):
    model: str
    reading: str
    labels: list[str]
    follows_feedback: bool
    limits: Limits


class Problem(Struct):
    """What went wrong, in one line."""

    error: str
    error_type: str
