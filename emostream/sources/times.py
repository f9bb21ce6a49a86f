"""Times as platforms and people write them, to UTC.

Lenient parsers guess the order of day and month, and drop a zone that they do not know. Here
every word must be accounted for, and only one reading may be left.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

UNREADABLE_TIME = "a time cannot be read for sure; write times in ISO 8601 or as epochs"

_MAX_LENGTH = 100
_EPOCH_SECONDS = (1e8, 4.1e9)  # 1973 to 2099. Less is a year or a spreadsheet's serial number.
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?").fullmatch
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_RUN_TOGETHER = re.compile(r"(?:19|20)\d{6}(?:\d{4}|T\d{4}|T?\d{6}(?:\.\d+|\d{3})?)?(?![\d.])")
_DATE_AND_HOUR = re.compile(r"20\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])(?:[01]\d|2[0-3])")
_PLACE = re.compile(r"\b[A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+)+")
_CLOCK = re.compile(
    r"(?<![\d+:-])(\d\d?)(?=:\d\d|\s*[AP]\.?M\b)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?"
    r"(?:\s*([AP])\.?M\b)?"
)
_OFFSET = re.compile(r"(?:^|\s|GMT|UTC)([+\-−])(\d\d?)(?::?(\d\d))?(?![\d:])")
_WORDS, _DIGITS = re.compile(r"[^\W\d]+").findall, re.compile(r"\d+").findall
_EMAIL = re.compile(r"(?:[A-Z]{3}, )?\d\d? [A-Z]{3} \d{4} [\d:]+ CST")

_MONTH_NAMES = (
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"
)
_MONTHS = {name[:n]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_DAY_NAMES = "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY"
_FILLERS = {name[:n] for name in _DAY_NAMES.split() for n in (3, 4, 5, 9)}
_FILLERS |= set("T AT OF ST ND RD TH".split())
# CST and IST are left out: each is in wide use for more than one zone.
_ZONE_HOURS = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), 0),
    "BST": 1,
    "WEST": 1,
    "CET": 1,
    "WAT": 1,
    "CEST": 2,
    "EET": 2,
    "SAST": 2,
    "CAT": 2,
    "EEST": 3,
    "MSK": 3,
    "EAT": 3,
    "PKT": 5,
    "WIB": 7,
    "HKT": 8,
    "SGT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "ACST": 9.5,
    "AEST": 10,
    "ACDT": 10.5,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "BRT": -3,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "AKDT": -8,
    "AKST": -9,
    "HST": -10,
}


def read_time(value: Any) -> datetime | None:
    """ISO 8601, an epoch in seconds to nanoseconds, or a date and time written out in English.

    A time with no zone is UTC. None for anything that could be read in two ways, such as
    01/02/2024, and for the zero that programs write in place of no time.
    """
    if value is None:
        return None
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value) if _ISO(value) else _from_text(value.strip())
        elif isinstance(value, int | float):
            moment = _from_number(value)
        elif isinstance(value, datetime):
            moment = value
        else:  # A date, a decimal, or MongoDB's {"$date": ...}.
            moment = _from_text(str(value["$date"] if isinstance(value, dict) else value))
        if moment.tzinfo is not UTC:
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError, KeyError):
        return None
    return moment if moment.year > 1970 else None


def _from_number(number: float) -> datetime:
    # As epochs, the dates of 12, 14 and 17 digits would be before 1977 or after 2500.
    if 1.9e7 < number < 2.1e7 or 1.9e11 < number < 2.1e11 or 1.9e13 < number < 2.1e13:
        return _from_text(str(int(number)))
    if 2e9 < number < 2.1e9 and _DATE_AND_HOUR.fullmatch(str(number)):
        raise ValueError("either a date with its hour, or an epoch")
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= number / per_second < _EPOCH_SECONDS[1]:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError("not a time")


def _from_text(text: str) -> datetime:
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long")
    if run := _RUN_TOGETHER.match(text):
        digits = "".join(_DIGITS(run[0])).ljust(15, "0")
        clock = f"{digits[8:10]}:{digits[10:12]}:{digits[12:14]}.{digits[14:]}"
        rest = text[run.end() :]
        text = f"{digits[:4]}-{digits[4:6]}-{digits[6:8]} {'' if len(run[0]) == 8 else clock}{rest}"
    elif _NUMBER.fullmatch(text):
        return _from_number(float(text) if "." in text else int(text))
    place = _PLACE.search(text)
    text = (text.replace(place[0], " ") if place else text).upper()
    if _EMAIL.fullmatch(text):  # RFC 5322 settles which CST it is.
        text = text.replace("CST", "-0600")
    moment = _from_words(text, ZoneInfo(place[0]) if place else None)
    if place and moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError("the hour in which the clocks change")
    return moment


def _from_words(text: str, zone: tzinfo | None) -> datetime:
    time_of_day, offset = time(), None
    if clock := _CLOCK.search(text):
        time_of_day, after = _time_of_day(*clock.groups()), text[clock.end() :]
        if offset := _OFFSET.search(after):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            zone = timezone(size if offset[1] == "+" else -size)
            # JavaScript names the zone in brackets after its offset.
            after = after[: offset.start()] + after[offset.end() :].partition("(")[0]
        text = f"{text[: clock.start()]} {after}"
    words = [word for word in _WORDS(text) if word not in _FILLERS]
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    names = [word for word in words if word not in _MONTHS]
    if len(names) > 1:
        raise ValueError("unknown words")
    if names and not offset:
        zone = timezone(timedelta(hours=_ZONE_HOURS[names[0]]))
    return datetime.combine(_date(text, months), time_of_day, zone)


def _time_of_day(hour: str, minute: str, second: str, fraction: str, half: str) -> time:
    hours = int(hour)
    if half and hours > 12 and half == "A":
        raise ValueError("not a morning hour")
    if half and hours <= 12:
        hours = hours % 12 + (12 if half == "P" else 0)
    microseconds = int((fraction or "").ljust(6, "0")[:6])
    return time(hours, int(minute or 0), int(second or 0), microseconds)


def _date(text: str, months: list[int]) -> date:
    numbers = _DIGITS(text)
    if months:
        (month,), (first, last) = months, numbers
        orders = [(first, str(month), last) if len(first) == 4 else (last, str(month), first)]
    else:
        first, middle, last = numbers
        orders = [(first, middle, last)]
        if f"{first}.{middle}.{last}" in text and len(first) < 4:
            orders = [(last, middle, first)]  # Those who write dots put the day first.
        elif len(first) < 4:
            orders += [(last, middle, first), (last, first, middle)]
    readings = set()
    for year, month_number, day in orders:
        with suppress(ValueError):
            if len(year) in (2, 4) and len(day) <= 2:
                century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
                readings.add(date(century + int(year), int(month_number), int(day)))
    (only,) = readings
    return only
