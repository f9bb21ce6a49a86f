"""The parameters that choose posts, which the list, the chart, the export and the report share."""

import re
import time
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from emostream.dashboard.api.routes import Input
from emostream.dashboard.parts import Parts
from emostream.dashboard.store import names
from emostream.dashboard.store.selection import NEVER, UNREAD, Filter
from emostream.errors import UnreadableError
from emostream.sources.times import read_time

_YEAR_5000 = 9.5e10


def _epoch_seconds(given: Any) -> float:
    text = str(given).strip()
    if re.fullmatch(r"0|\d{9,11}(\.\d+)?", text):
        return min(float(text), _YEAR_5000)
    # An offset's "+" arrives as a space if it was not escaped.
    moment = read_time(re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", text))
    if moment is None:
        raise ValueError("give ISO 8601, such as 2026-03-03T08:15:00Z, or epoch seconds")
    return min(max(0.0, moment.timestamp()), _YEAR_5000)


Time = Annotated[
    float, BeforeValidator(_epoch_seconds), WithJsonSchema({"type": ["string", "number"]})
]
Name = Annotated[str, Field(max_length=1024)]


class Range(Input):
    start: Time | None = None
    """ISO 8601 or epoch seconds. A time with no zone is UTC. Left out, the range has no start."""
    end: Time | None = None
    """As `start`. A post at exactly this time is outside the range."""
    seconds: float | None = Field(None, gt=0, le=_YEAR_5000)
    """In place of `start`: this many seconds before `end`, or before now."""
    group: Name = ""
    """A group's name. If none is spelled exactly so, case and accents are ignored."""

    @model_validator(mode="after")
    def _settle_start(self) -> Self:
        if self.seconds is not None:
            if self.start is not None:
                raise ValueError("give start or seconds, not both")
            self.start = max(0, (self.end or time.time()) - self.seconds)
        if self.end is not None and (self.start or 0) >= self.end:
            raise ValueError("end must be after start")
        return self

    def as_filter(self, **more: Any) -> Filter:
        end = NEVER if self.end is None else round(self.end * 1000)
        return Filter(round((self.start or 0) * 1000), end, group=self.group.strip(), **more)


class Filters(Range):
    q: Name = ""
    """Words that a post must hold. Also `a OR b`, `"a phrase"`, `-without` and `prefix*`."""
    emotion: Name = ""
    """A label, after any correction. `unread` chooses the posts that have none."""
    fine: Name = ""
    """A fine label, such as `grief`."""
    tag: Name = ""
    """A tag, from the model or from an analyst."""
    lang: Name = ""
    """A language's code, such as `es`."""
    corrected: bool = False
    """Only posts that an analyst has labelled or tagged."""
    copies_of: Annotated[str, Field(pattern=r"^-?\d{1,19}$")] = "0"
    """Only the copies of one text, by a post's `fingerprint`."""

    async def checked(self, parts: Parts) -> Filter:
        """A misspelled emotion is an error, as it would otherwise look like calm."""
        emotion = self.emotion
        if emotion and emotion != UNREAD:
            known = {*await parts.database.read(names.known_names, "labels")}
            known |= {*await parts.model.labels()} if emotion not in known else set()
            emotion = emotion if emotion in known else emotion.lower()
            if emotion not in known:
                raise UnreadableError(
                    f"emotion must be one of {', '.join([*sorted(known), UNREAD])}"
                )
        return self.as_filter(
            q=self.q,
            emotion=emotion,
            fine=self.fine,
            tag=self.tag,
            lang=self.lang,
            corrected=self.corrected,
            fingerprint=int(self.copies_of),
        )
