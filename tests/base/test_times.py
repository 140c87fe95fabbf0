from datetime import UTC, datetime

import pytest
from damage import damaged

from edgebf.base.times import iso_time, parse_time

MOMENT = datetime(2020, 12, 15, 19, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "2020-12-15T19:08:00Z",
        "2020-12-15t19:08:00.000z",
        " 2020-12-15 19:08 ",
        "2020-12-15 19:08:00 UTC",
        "20201215T190800Z",
        "2020-12-15T14:08:00-05:00",
        "2020-12-15 14:08 UTC-5",
        "2020-350T19:08:00",
        "2020/12/15 19:08",
        "15.12.2020 19:08",
        "15/12/2020 19:08",
        "12/15/2020 7:08 PM",
        "15 Dec 2020 19:08:00.000 UTCG",
        "15-Dec-20 19:08",
        "15-Dec-2020 19:08:00",
        "Tue, 15 Dec 2020 19:08:00 GMT",
        "December 15, 2020 7:08 pm",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text) == MOMENT


def test_dotted_dates_put_the_day_first_and_years_first_put_the_month_next():
    assert parse_time("01.02.2024") == parse_time("2024/02/01") == datetime(2024, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024", "ambiguous"),
        ("19:08 01/02/2024", "ambiguous"),
        ("1 2 2024", "ambiguous"),
        ("15/12/20", "ambiguous"),
        ("2020-13-01", "not a date"),
        ("2021-366T00:00:00", "not a date"),
        ("2020-12-15 19:08 CST", "not a date and time in UTC"),
        ("19:08", "lacks"),
        ("December 2020", "lacks"),
        ("now", "not a date"),
        ("1900-01-01", "outside the years"),
    ],
)
def test_doubtful_dates_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text)


def test_printing_rounds_to_the_millisecond():
    assert iso_time(MOMENT.replace(second=59, microsecond=999_600)) == "2020-12-15T19:09:00.000Z"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["2020-12-15T19:08:00+01:00", "15 Dec 2020 7:08 PM", "2020-350T19:08:00"])
def test_damaged_dates_give_a_moment_or_a_refusal(text):
    for broken in damaged(text, 300):
        try:
            assert parse_time(broken).tzinfo is UTC
        except ValueError as error:
            assert "date" in str(error) or "'" in str(error)


@pytest.mark.parametrize("text", ["2020-12-15 10:00.0", "15 Dec 2020 59:30,5", "2020-12-15T08:00.0Z"])
def test_minutes_and_seconds_are_not_taken_for_hours_and_minutes(text):
    with pytest.raises(ValueError, match=r"ambiguous: it may be a spreadsheet's mm:ss\.0"):
        parse_time(text)
