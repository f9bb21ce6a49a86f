"""Which of a model's ensembles reads each post."""

from collections.abc import Sequence
from dataclasses import dataclass

from emostream.models.ensemble import Ensemble
from emostream.models.pool import Encoded
from emostream.records import Status
from emostream.text.language import identify


@dataclass(frozen=True)
class Route:
    ensemble: int
    """An index into the ensembles that `route` was given."""
    rows: list[int]
    """The positions of its posts in the batch, in order."""
    encoded: Encoded


@dataclass(frozen=True)
class Routing:
    statuses: list[Status]
    languages: list[str | None]
    routes: list[Route]
    """Each post whose status is `ok` is in exactly one. None is empty."""


def route(
    ensembles: Sequence[Ensemble], texts: Sequence[str], declared: Sequence[str | None]
) -> Routing:
    """Sends each text to the ensemble for its language, and tokenizes it there.

    `declared` has each platform's language tag, or None. The last ensemble takes every doubt, and
    only an ensemble that gets a post is loaded.
    """
    found = list(map(identify, texts, declared))
    chosen = {
        language: next(
            (at for at, e in enumerate(ensembles[:-1]) if language.is_among(e.blueprint.languages)),
            len(ensembles) - 1 if language.may_be_among(ensembles[-1].blueprint.languages) else -1,
        )
        for language in set(found)
    }
    targets = list(map(chosen.__getitem__, found))
    statuses: list[Status] = ["unsupported_language" if at < 0 else "empty" for at in targets]
    routes = []
    for at in sorted(set(targets) - {-1}):
        pool = ensembles[at].pool
        rows, normalized = [], []
        for row, target in enumerate(targets):
            if target == at and (text := pool.normalize(texts[row])).strip("@ "):
                statuses[row] = "ok"
                rows.append(row)
                normalized.append(text)
        if rows:
            routes.append(Route(at, rows, pool.encode(normalized)))
    return Routing(statuses, [language.code for language in found], routes)
