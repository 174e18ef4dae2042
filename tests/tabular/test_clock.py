"""Single times, and the words and zones in columns of times."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from babel.dates import format_date, format_time

from apphabit import ApphabitError, read
from apphabit.clock import parse_span, parse_time
from apphabit.tabular.time_zones import parse_offsets, parse_times


def hours(rows, **options):
    launches = read(pl.DataFrame(rows), **options).launches
    return launches.select(pl.col("time").dt.strftime("%H:%M"), pl.col("utc_offset") / 3600).rows()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2025-03-14T08:30:00+01:00[Europe/Berlin]", "2025-03-14T08:30+01:00"),
        ("2025-03-14T07:30Z[Europe/Berlin]", "2025-03-14T08:30+01:00"),
        ("2025-07-14T08:30[Europe/Berlin]", "2025-07-14T08:30+02:00"),
        ("2025-03-14 08:30:00 -0500", "2025-03-14T08:30-05:00"),
        ("2025-03-14t08:30:00,25+05:30", "2025-03-14T08:30:00.25+05:30"),
        ("20250314T0830+01", "2025-03-14T08:30+01:00"),
        ("2025-03-14T08", "2025-03-14T08:00"),
        ("2025-03-14 0830", "2025-03-14T08:30"),
    ],
)
def test_a_query_and_a_file_read_a_time_alike(text, meant):
    meant = datetime.fromisoformat(meant)
    assert parse_time(text).isoformat() == meant.isoformat()
    offset = meant.tzinfo and meant.utcoffset().total_seconds()
    assert parse_times(pl.Series([text])).row(0) == (meant.replace(tzinfo=None), offset)


@pytest.mark.parametrize("text", ["1741979700", "soon", "2025-02-30T08:00", "2025-03-14T08:30[No/Where]", 5, None])
def test_what_is_no_time(text):
    with pytest.raises(ApphabitError, match="is not a time"):
        parse_time(text)


def test_lengths_of_time():
    assert [parse_span(span) for span in ("90s", "1.5 min", "1M 30S", 90)] == [timedelta(seconds=90)] * 4
    for span in ("10", "", "10 ms", "3 months", True, float("nan")):
        with pytest.raises(ApphabitError, match="not a length of time"):
            parse_span(span)


@pytest.mark.parametrize(
    "language", ["de", "fr", "es", "pt", "fi", "pl", "ru", "el", "tr", "ar", "hi", "vi", "zh_Hant"]
)
def test_months_weekdays_and_halves_of_the_day_in_any_language(language):
    times = [datetime(2025, month, 13 + month, 2 * month - 1, 15, 7) for month in range(1, 13)]
    for width in ("medium", "full"):
        cells = [f"{format_date(time, width, language)} {format_time(time, locale=language)}" for time in times]
        assert parse_times(pl.Series(cells))["time"].to_list() == times


def test_a_month_is_never_guessed():
    assert parse_times(pl.Series(["20. marraskuuta 2024 07.05"]))["time"][0].month == 11
    assert parse_times(pl.Series(["20 Marchish 2024 07:05"]))["time"][0] is None
    # November in Polish, and October in Croatian.
    with pytest.raises(ApphabitError, match="listopada"):
        parse_times(pl.Series(["20 listopada 2024 07:05"]))


def test_abbreviations_order_the_repeated_hour():
    times = ["2024-11-03 01:10 PST", "2024-11-03 01:45 PDT"]
    assert hours({"time": times, "app": ["b", "a"]}) == [("01:45", -7), ("01:10", -8)]
    assert hours({"time": ["Fri Mar 14 20:15:00 CET 2025"], "app": ["a"]}) == [("20:15", 1)]
    assert hours({"time": ["2025-03-14 20:15 CST"], "app": ["a"]}, timezone="Asia/Shanghai") == [("20:15", 8)]


def test_the_order_of_a_file_tells_the_two_runs_of_an_hour_apart():
    times = [f"2024-10-27 {clock}" for clock in ("01:30", "02:20", "02:50", "02:05", "02:30", "03:10")]
    found = hours({"time": times, "app": list("abcdef")}, timezone="Europe/Paris")
    assert found == [(time[-5:], offset) for time, offset in zip(times, [2, 2, 2, 1, 1, 1], strict=True)]


def test_a_rows_zone_is_used_or_named():
    rows = {"time": ["2025-07-01T12:00Z"], "app": ["a"]}
    assert hours(rows | {"tz": ["Tokyo Standard Time"]}, timezone="Europe/Rome") == [("21:00", 9)]
    assert hours(rows | {"tz": ["PST"]}, timezone="America/Vancouver") == [("05:00", -7)]
    for zone in ("CST", "Atlantis"):
        with pytest.raises(ApphabitError, match=zone):
            hours(rows | {"tz": [zone]}, timezone="Europe/Rome")


def test_am_and_pm_in_a_column_of_their_own():
    rows = {"date": ["2025-05-20"] * 2, "time": ["12:05", "7:40"], "AM/PM": ["AM", "PM"], "app": ["a", "b"]}
    assert hours(rows) == [("00:05", None), ("19:40", None)]


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    with pytest.raises(ApphabitError, match="swapped day and month"):
        parse_times(pl.Series(["2024-12-05 09:00:00", "05/13/2024 09:00"]))
    assert parse_times(pl.Series(["2024-05-12 09:00:00", "05/13/2024 09:00"]))["time"].dt.day().to_list() == [12, 13]


def test_offsets_with_grouped_digits():
    assert parse_offsets(pl.Series(["19,800", "-3.600", "5.500"])).to_list() == [19800, -3600, 19800]


@pytest.mark.parametrize(
    ("cells", "hours"),
    [([200, 300, 0], [2, 3, 0]), ([-500, 530], [-5, 5.5]), ([900.0], [9]), (["1000"], [10]), ([300, 330], [5, 5.5])],
)
def test_offsets_that_lost_their_sign_and_zero_as_numbers(cells, hours):
    assert (parse_offsets(pl.Series(cells)) / 3600).to_list() == hours
