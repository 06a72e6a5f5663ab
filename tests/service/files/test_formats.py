import io
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import openpyxl
import polars as pl
import pytest

from softgauge.service.errors import BadInput
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.reader import read_table
from tests.service.files.views import notes, times, values


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def parquet(**columns):
    saved = io.BytesIO()
    pl.DataFrame(columns).write_parquet(saved)
    return saved.getvalue()


def test_workbook_with_a_note_two_header_rows_and_dates_of_two_kinds(read):
    rows = [
        [None, "Feed and product are not inputs"],
        ["时间", "Feed", None, "Product", None, "FI101", "TI102"],
        [None, "S", "RON", "S", "loss", "Feed flow", "Top temperature"],
        [datetime.fromisoformat("2020-05-26 08:00"), 188, 90.6, 3.2, 1.375, 1e-7, "1,5"],
        [" 2020/5/21 8:00:00", 169, 90.5, "<3", 1.125, 1e20, 1.234],
    ]
    table = read(workbook(data=rows))
    assert times(table) == ["2020-05-21T08:00:00Z", "2020-05-26T08:00:00Z"]
    assert values(table) == {
        "Feed S": [169, 188],
        "RON": [90.5, 90.6],
        "Product S": [None, 3.2],
        "loss": [1.125, 1.375],
        "FI101": [1e20, 1e-7],
        "TI102": [1.234, 1.5],
    }


@pytest.mark.parametrize(
    "when", [[date(2025, 3, 13), time(6, 30)], [45729, time(6, 30)], [45729, 6.5 / 24], [45729 + 6.5 / 24, None]]
)
def test_workbook_with_date_and_clock_apart(read, when):
    assert times(read(workbook(data=[["Date", "Time", "x"], [*when, 1]]))) == ["2025-03-13T06:30:00Z"]


def test_sheets(read, refusal):
    tags, labs, about = [["a"], [1]], [["b"], [2]], [["Exported by Al"]]
    assert values(read(workbook(about=about, tags=tags), sheet=["labs"])) == {"a": [1]}
    assert "'tags', 'labs'; choose one with --sheet" in refusal(workbook(tags=tags, labs=labs))
    assert values(read(workbook(tags=tags, labs=labs), sheet=["Labs"])) == {"b": [2]}
    assert "empty" in refusal(workbook())


def test_a_stray_cell_far_from_the_rest_is_refused_before_loading(refusal):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["ZZ1000000"] = 1
    book.save(saved)
    assert "past the limit" in refusal(saved.getvalue())


def test_parquet_keeps_types_and_zones(read):
    when = [datetime(2025, 10, 26, 2, 30, fold=fold, tzinfo=ZoneInfo("Europe/Berlin")) for fold in (0, 1)]
    content = parquet(at=when, a=[1.234, None], b=[1, 2], on=[True, False], who=["Al", "Bo"], spectrum=[[1], [2]])
    table = read(content, timezone="Asia/Tokyo", decimal="comma")
    assert times(table) == ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"]
    assert values(table) == {"a": [1.234, None], "b": [1, 2], "on": [1, 0]}
    assert "'spectrum'" in notes(table)
    assert "'who'" in notes(table)


def test_parquet_with_a_row_per_tag(read):
    table = read(parquet(time=[date(2025, 3, 13)] * 2, tag=["A", "B"], value=[0.1, 0.2]))
    assert values(table) == {"A": [0.1], "B": [0.2]}


def test_paths_that_cannot_be_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2 * 10**9)
    for name, cause in (("huge.csv", "limit"), ("absent.csv", "No such file"), ("", "directory")):
        with pytest.raises(BadInput, match=cause):
            read_table(tmp_path / name, ReadOptions())
