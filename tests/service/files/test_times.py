from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from softgauge.core.times import format_time, from_datetime
from softgauge.service.errors import BadInput
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.reader import read_moment
from tests.service.files.views import notes, times, values


def timed(*cells, name="time"):
    return f"{name};x\n" + "".join(f"{cell};{number}\n" for number, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cell",
    [
        "2025-08-13T14:30:00Z",
        "2025-08-13 08:30:00-06:00",
        "2025-08-13T20:00:00.000000000+0530",
        "2025-08-13 16:30:00 +0200 CEST",
        "2025/8/13 14:30",
        "13.08.2025 14:30:00,000",
        "8/13/2025 2:30:00 PM",
        "8/13/2025, 2:30\u202fp.m.",
        "13-Aug-25 14:30:00",
        "13-août-25 14:30:00",
        "13AUG2025:14:30:00",
        "Wed, 13 Aug 2025 14:30:00 GMT",
        "August 13th, 2025 2:30 PM",
        "2025年8月13日 14:30",
        "2025/8/13 下午 02:30:00",
        "2025-08-13 오후 2:30:00",
        "8/13/2025  2:30:00  PM",
        "14:30:00 13/08/2025",
        "Wed Aug 13 14:30:00 UTC 2025",
        "20250813T143000Z",
        "20250813143000",
        "1755095400",
        "1755095400000",
        "1755095400000000000",
        "45882.60417",
        "45882,6041666667",
    ],
)
def test_spellings(read, cell):
    assert times(read(timed(cell))) == ["2025-08-13T14:30:00Z"]
    assert format_time(read_moment(cell, ReadOptions())) == "2025-08-13T14:30:00Z"


def test_noon_and_midnight(read):
    table = read(timed("2025-03-13 12:10 AM", "2025-03-13 12:10 PM", "2025-03-13 24:00"))
    assert times(table) == ["2025-03-13T00:10:00Z", "2025-03-13T12:10:00Z", "2025-03-14T00:00:00Z"]


def test_day_and_month_are_never_guessed(read, refusal):
    unclear = timed("01/01/2025", "02/01/2025")
    assert "row 3, column 'time': '02/01/2025' may be" in refusal(unclear)
    assert times(read(unclear, date_order="dmy"))[1] == "2025-01-02T00:00:00Z"
    assert times(read(unclear, date_order="mdy"))[1] == "2025-02-01T00:00:00Z"
    assert times(read(timed("02/01/2025", "13/01/2025")))[0] == "2025-01-02T00:00:00Z"
    assert "different orders" in refusal(timed("13/01/2025", "01/14/2025"))


def test_two_digit_years(read, refusal):
    assert times(read(timed("13.01.25", "14.01.25")))[0] == "2025-01-13T00:00:00Z"
    assert "--date-order ymd" in refusal(timed("25/01/13", "25/01/14"))


def test_dates_that_a_spreadsheet_half_converted_are_refused(refusal):
    cells = [f"2025-{day:02}-03" for day in range(9, 13)] + [f"{day}/03/2025" for day in range(13, 17)]
    assert "swapped" in refusal(timed(*cells))


def test_zones(read, refusal):
    noon = timed("2025-07-01 12:00")
    assert "read as UTC" in notes(read(noon))
    assert (
        times(read(noon, timezone="Europe/Berlin")) == times(read(noon, timezone="+02:00")) == ["2025-07-01T10:00:00Z"]
    )
    for clear in (timed("2025-07-01 12:00Z"), timed("2025-07-01 12:00", name="Time (UTC)"), timed("1751371200")):
        assert times(read(clear, timezone="Europe/Berlin")) == ["2025-07-01T12:00:00Z"]
    assert "--timezone" in refusal(noon, timezone="Berlin")


def test_a_zone_in_letters_needs_the_zone_named(read, refusal):
    content = timed("2025-11-02 01:30 CST", "2025-11-02 01:30 CDT")
    assert "--timezone" in refusal(content)
    assert values(read(content, timezone="America/Chicago")) == {"x": [1, 0]}


@pytest.mark.parametrize("minutes", [1, 20, 60])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("stacked", [False, True])
def test_the_hour_that_came_twice_is_settled_by_row_order(read, minutes, step, stacked):
    start = datetime(2025, 10, 25, 21, tzinfo=UTC)
    moments = [start + timedelta(minutes=n) for n in range(0, 480, minutes)]
    cells = [f"{moment.astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M}" for moment in moments][::step]
    rows = "".join(f"{cell},{tag},{n}\n" for n, cell in enumerate(cells) for tag in "AB")
    table = read(f"time,tag,value\n{rows}" if stacked else timed(*cells), timezone="Europe/Berlin")
    assert table.times.tolist() == [from_datetime(moment) for moment in moments]
    assert table.values[::step, 0].tolist() == list(range(len(cells)))


def test_times_that_clock_changes_leave_unclear_are_named_and_the_rest_loads(read):
    cells = "2025-03-30 02:30", "2025-10-25 18:00", "2025-10-26 02:30", "2025-10-26 10:00"
    table = read(timed(*cells), timezone="Europe/Berlin")
    assert values(table) == {"x": [1, 3]}
    assert "skipped (is --timezone right?): row 2" in notes(table)
    assert "row 4 ('2025-10-26 02:30')" in notes(table)


def test_a_column_that_counts(read):
    assert times(read(timed("0", "1,5"), time_unit="min")) == ["1970-01-01T00:00:00Z", "1970-01-01T00:01:30Z"]


def test_the_time_column_can_be_named(read, refusal):
    content = "start,end,x\n2025-03-13,2025-03-14,1\n"
    assert times(read(content, time_column="end")) == ["2025-03-14T00:00:00Z"]
    assert "holds no dates" in refusal(content, time_column="x")


def test_moments_follow_the_options():
    options = ReadOptions(timezone="Europe/Berlin", date_order="dmy")
    assert format_time(read_moment(" 02/01/2025 12:00 ", options)) == "2025-01-02T11:00:00Z"
    for text, cause in (("2025-10-26 02:30", "came twice"), ("2025-03-30 02:30", "skipped"), ("", "not a time")):
        with pytest.raises(BadInput, match=cause):
            read_moment(text, options)
    with pytest.raises(BadInput, match="--date-order"):
        read_moment("02/01/2025", ReadOptions())


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Sample Date;Sample Time", "13/08/2025;1430"),
        ("Sample Date;Sample Time", "13/08/2025;14.30"),
        ("SAMPDATE;lab;SAMPTIME", "13/08/2025;North;14:30"),
        ("Date;Hour;Minute", "2025-08-13;14;30"),
        ("Date;Time;AM/PM", "2025-08-13;2:30;PM"),
        ("Time;AM/PM", "2025-08-13 2:30;PM"),
        ("Year;Month;Day;Time", "2025;8;13;14:30"),
        ("日期;时间", "2025/8/13;下午 2:30:00"),
    ],
)
def test_a_time_in_several_columns(read, header, cells):
    table = read(f"{header};x\n{cells};1\n")
    assert (times(table), table.tags) == (["2025-08-13T14:30:00Z"], ["x"])


def test_utc_in_the_name_of_the_clock_column(read):
    table = read(timed("2025-08-13;14:30", name="Date;Time (UTC)"), timezone="Europe/Berlin")
    assert times(table) == ["2025-08-13T14:30:00Z"]


@pytest.mark.parametrize(
    "clocks",
    [
        ["10:00-11:00"],
        ["10:00 -11:00", "11:00 -12:00"],
        ["06:00-14:00", "14:00-22:00", "22:00-06:00"] * 3,
        ["06:00-06:00"] * 5,
        ["08:00", "09:00", "10-11"],
        ["0800-0900"],
    ],
)
def test_a_span_is_not_taken_for_an_offset(refusal, clocks):
    cells = [f"2025-03-{day} {clock}" for day, clock in enumerate(clocks, 13)]
    assert "may be a span of time" in refusal(timed(*cells))
    assert "may be a span of time" in refusal(timed(*cells), timezone="Europe/Berlin")


def test_an_offset_is_not_taken_for_a_span(read):
    for table in (
        read(timed("2025-01-13T06:00-06:00")),
        read(timed("2025-01-13 06:00:00-06:00")),
        read(timed("2025-01-13 06:00-06:00"), timezone="America/Chicago"),
        read(timed(*(f"2025-01-13 0{hour}:00-06:00" for hour in (6, 7, 8)))),
    ):
        assert times(table)[0] == "2025-01-13T12:00:00Z"


@pytest.mark.parametrize(("name", "span"), [("Time", "10:00 - 11:00"), ("Hour", "10-11"), ("Shift", "06:00-14:00")])
def test_spans_beside_a_date(read, refusal, name, span):
    content = timed(f"2025-03-13;{span}", name=f"Date;{name}")
    assert f"{name!r} holds spans of time" in refusal(content)
    assert times(read(content, time_column="Date")) == ["2025-03-13T00:00:00Z"]


def test_times_that_cannot_be_read_are_pointed_out_under_any_name(read):
    assert "If 'MTU' says when" in notes(read(timed("13.03.2025 10:00 - 13.03.2025 11:00", name="MTU")))


def test_a_date_that_is_given_once_moves_on_at_midnight(read):
    log = timed("2025-03-13;06:00", ";18:00", ";02:00", "2025-03-14;06:00", ";18:00", ";02:00", name="Date;Time")
    assert [time[8:13] for time in times(read(log))] == ["13T06", "13T18", "14T02", "14T06", "14T18", "15T02"]
    newest_first = timed("2025-03-14;20:00", ";06:00", "2025-03-13;20:00", ";06:00", name="Date;Time")
    assert [time[8:13] for time in times(read(newest_first))] == ["13T06", "13T20", "14T06", "14T20"]
