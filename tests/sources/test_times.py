from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emostream.sources.times import read_time

EVENING = datetime(2026, 3, 13, 20, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        1773432900e9,
        "1773432900",
        "1773432900000",
        20260313201500,
        202603132015.0,
        "20260313201500000",
        "20260313T211500+0100",
        "2026-03-13 20:15",
        "2026-03-13t20:15:00z",
        "2026-03-13T21:15+01",
        "2026-03-13 8:15:00 p.m.",
        "2026/03/13 20:15:00 UTC",
        "2026-03-14 01:45:00 +0530 IST",
        "2026-03-13T21:15:00+01:00[Europe/Paris]",
        "2026-03-13 16:15 America/New_York",
        "2026-03-13 15:15 UTC-5",
        "13 Mar 2026 21:15 +0100",
        "Fri, 13 Mar 2026 14:15:00 CST",
        "Fri Mar 13 20:15:00 +0000 2026",
        "Friday, March 13th, 2026 at 1:15pm PDT",
        "8:15 PM · Mar 13, 2026",
        "13.03.2026 20:15",
        "13/03/2026 20:15",
        "3/13/26 8:15 PM",
        {"$date": "2026-03-13T20:15:00Z"},
    ],
)
def test_forms_of_one_time(value):
    assert read_time(value) == EVENING


def test_midnight_noon_and_dates_alone():
    assert read_time("Mar 13, 2026 12:15 AM") == EVENING.replace(hour=0)
    assert read_time("Mar 13, 2026 12 PM") == EVENING.replace(hour=12, minute=0)
    for value in ("2026-03-13", "20260313", 20260313, "13 March 2026", date(2026, 3, 13)):
        assert read_time(value) == EVENING.replace(hour=0, minute=0)


@pytest.mark.parametrize(
    "value",
    [
        *(2026, 46094.84, True, 1e300, float("nan"), "", "9" * 500, [], {}),
        *("03/04/2026", "3/4/26 8:15 PM", "13/03/26", "2026031320", "20261313201500"),
        *("08:15", "Mar 13", "March 2026", "Mar 13 20:15", "yesterday", "1.77343E+09"),
        "Fri Mar 13 20:15:00 CST 2026",
        "2026-03-13 20:15 IST",
        "2026-03-13 20:15 local",
        "2026-03-13 20:15 AM",
        "2026-03-13 20.15",
        "2026-03-13 20:15 Nowhere/Town",
        "2026-10-25 02:30 Europe/Paris",
        "0001-01-01T00:00:00Z",
        "1970-01-01T00:00:00Z",
    ],
)
def test_a_time_is_never_guessed(value):
    assert read_time(value) is None


@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2060, 1, 1)),
    st.integers(-48, 56),
    st.sampled_from(
        "%Y-%m-%d|%Y%m%d|%d/%m/%Y|%m/%d/%Y|%m-%d-%y|%d.%m.%Y|%d-%b-%y|%A, %B %d, %Y".split("|")
    ),
    st.sampled_from([" %H:%M:%S%z", " %I:%M:%S %p %z", ", %H:%M:%S GMT%z"]),
)
def test_a_time_is_read_right_or_not_at_all(moment, quarters, date_form, clock_form):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=15 * quarters)))
    read = read_time(moment.strftime(date_form + clock_form))
    assert read == moment or (read is None and date_form.startswith(("%d/", "%m")))
