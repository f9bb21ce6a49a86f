"""Times as platforms and people write them, to UTC."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

_EPOCH_SECONDS_LIMIT = 1e11  # The year 5138: anything larger is in a finer unit.
_YEAR_1973 = 1e8  # Smaller numbers are years, dates run together or spreadsheet serials.


def read_time(value: Any) -> datetime | None:
    """ISO 8601, an epoch in seconds to nanoseconds, or the forms of X v1.1 and of e-mail.

    A time with no zone is UTC. None for anything else, such as 01/02/2024, which is ambiguous.
    """
    try:
        if isinstance(value, str):
            moment = _from_text(value.strip())
        elif isinstance(value, int | float):
            moment = _from_epoch(float(value))
        else:
            return None
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None


def _from_text(text: str) -> datetime:
    if len(text) > 8 and text.replace(".", "", 1).isdigit():
        return _from_epoch(float(text))
    try:
        return datetime.fromisoformat(text.upper().removesuffix(" UTC").replace("/", "-"))
    except ValueError:
        return parsedate_to_datetime(text[:64])


def _from_epoch(number: float) -> datetime:
    for per_second in (1, 1e3, 1e6, 1e9):
        if _YEAR_1973 <= number / per_second < _EPOCH_SECONDS_LIMIT:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError("not a time")
