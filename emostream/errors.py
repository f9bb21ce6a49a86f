"""Errors that a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager


class EmostreamError(Exception):
    """A mistake in input or set-up. Its message is one line, fit to show without a traceback."""


class UnreadableError(EmostreamError):
    """One record or row is bad, and the rest can go on. The message never quotes a post."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports that the base install lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EmostreamError(
            f"{purpose} needs the [{extra}] extra ({error.name} is missing): "
            f"in the emostream checkout, run pip install '.[{extra}]'"
        ) from error
