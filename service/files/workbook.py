"""Spreadsheet workbooks: xlsx, and also xls, xlsb and ods."""

import io
import re
import zipfile
from datetime import timedelta

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from softgauge.service.errors import BadInput
from softgauge.service.files.grid import HEAD_ROWS, Column, Grid
from softgauge.service.files.limits import check_bytes, check_shape
from softgauge.service.files.numbers import TYPED
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.wording import listed, quoted

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_workbook(content: bytes, options: ReadOptions, notes: list[str]) -> Grid:
    try:
        if content.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(content)))
        sheet = _sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), options.sheet or [], notes)
        rows = sheet.to_python(skip_empty_area=False)
    except BadInput:
        raise
    except Exception as error:  # Damage surfaces as errors of zip, zlib and XML alike.
        raise BadInput(
            f"it cannot be read as a workbook ({error}); if it is an archive, unpack it, "
            "and if it has a password, save it without one"
        ) from None
    columns = [
        pl.Series(f"c{i}", list(map(_text, cells)), pl.String) for i, cells in enumerate(zip(*rows, strict=True))
    ]
    cells = pl.DataFrame(columns)
    head = [[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    return Grid([Column("", own) for own in cells], head)


def _check_size(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far from the rest can ask for gigabytes."""
    check_bytes(sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as member:
                if last := _LAST_CELL.search(member.read(4096)):
                    width = sum((letter - 64) * 26**place for place, letter in enumerate(last[1][::-1]))
                    check_shape(int(last[2]), width, workbook=True)


def _sheet(workbook: CalamineWorkbook, wanted: list[str], notes: list[str]) -> CalamineSheet:
    tabs = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    named = [tab.name for name in wanted for tab in tabs if tab.name.casefold() == name.casefold()]
    names = named[:1] or [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    sheets = [s for name in names if (s := workbook.get_sheet_by_name(name, load_merged_cells=False)).height]
    tables = [s for s in sheets if any(isinstance(c, float | int) for row in s.to_python(nrows=HEAD_ROWS) for c in row)]
    tables = tables or sheets
    if not tables:
        raise BadInput("it is empty")
    if len(tables) > 1:
        raise BadInput(f"it has the sheets {listed([s.name for s in tables])}; choose one with --sheet")
    if len(tabs) > 1:
        notes.append(f"Of its {len(tabs)} sheets, {quoted(tables[0].name)} is read.")
    check_shape(tables[0].total_height + 1, tables[0].total_width + 1, workbook=True)
    return tables[0]


def _text(cell: object) -> str | None:
    """Columns mix typed cells with text, so all become text that reads back exactly."""
    if isinstance(cell, float):
        text = repr(cell)
        return text[:-2] if text.endswith(".0") else text if "e" in text else text + TYPED
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell) or None
