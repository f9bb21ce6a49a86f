"""Streaming emotion detection with EmoBERTa-X and dynamic ensemble selection."""

from typing import TYPE_CHECKING, Any

from emostream.errors import EmostreamError
from emostream.records import Post, Prediction

if TYPE_CHECKING:
    from emostream.classifier import Classifier

__all__ = ["Classifier", "EmostreamError", "Post", "Prediction"]


def __getattr__(name: str) -> Any:
    # On demand, so that commands which classify nothing start without NumPy.
    if name == "Classifier":
        from emostream.classifier import Classifier

        return Classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
