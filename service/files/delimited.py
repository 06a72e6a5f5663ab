"""Text files: CSV, TSV and their relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl

from softgauge.service.errors import BadInput
from softgauge.service.files.grid import HEAD_ROWS, Grid
from softgauge.service.files.header import is_value, too_many_fields
from softgauge.service.files.limits import check_shape
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.wording import counted, quoted

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 1_000_000
_BLOCK_ROWS = 10_000


def read_delimited(content: bytes, path: Path, options: ReadOptions, notes: list[str]) -> Grid:
    text = _decoded(content, path, options)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    start = text[: text.find("\n", _HEAD_CHARACTERS) + 1 or None].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    separator = _separator(start, options.separator)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    head = [[cell.strip() for cell in row] for row in islice(_records(text, separator), HEAD_ROWS)]
    width, lines = max(map(len, head), default=0), text.count("\n") + (not text.endswith("\n"))
    if not any(map(any, head)):
        raise BadInput("it is empty")
    check_shape(lines, width)
    cells = None if separator == " " else _regular_cells(text, separator, width, lines)
    if cells is None:
        cells = _irregular_cells(text, separator, width)
    elif text.count(separator) != lines * (width - 1):
        _note_short_rows(text, separator, notes)
    return Grid(cells, head, separator)


def _decoded(content: bytes, path: Path, options: ReadOptions) -> str:
    by_file = {Path(file).name: name for file, _, name in (e.rpartition("=") for e in options.encoding or ())}
    encoding = by_file.get(path.name, by_file.get("", "utf-8"))
    advice = (
        f"name its encoding, as in --encoding {path.name}=cp1252 (gbk for Chinese, "
        "utf-16 for Excel's Unicode text), or save it as UTF-8"
    )
    try:
        text = content.decode(encoding)
    except LookupError:
        raise BadInput(f"--encoding: {quoted(encoding)} is not a known encoding") from None
    except UnicodeError as error:
        row = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BadInput(f"row {row} is not {encoding} text; {advice}") from None
    if "\0" in text:
        raise BadInput(f"it is not CSV in {encoding}, a workbook or Parquet. If it is text, {advice}")
    return text.lstrip("\ufeff").removesuffix("\x1a")


def _separator(lines: list[str], given: str | None) -> str:
    """The one that leaves the largest share of cells as whole numbers and times."""
    given = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if given and (len(given) != 1 or not given.isascii() or given in '"\r\n'):
        raise BadInput(f"--separator must be one character, or tab, or space, not {quoted(given)}")
    filled = [line[:2000] for line in lines if line.strip()]
    shares = {mark: _share_of_values(filled[-30:], mark) for mark in _SEPARATORS + " " + (given or "")}
    if shares[" "] < 0.9:
        shares[" "] = -1
    best = max(_SEPARATORS + " ", key=shares.__getitem__)
    # A separator that the file does not hold was meant for the other file, or says that there is one column.
    if given and (shares[given] >= 0 or not filled or best not in filled[0]):
        return given
    return best


def _share_of_values(lines: list[str], separator: str) -> float:
    """-1 if most lines are not split at all."""
    rows = [next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)) for line in lines]
    split = [row for row in rows if len(row) > 1]
    if not split or (len(split) < len(rows) / 3 and len(rows[-1]) == 1):
        return -1
    cells = [text for row in rows[-len(split) :][1:] or rows for cell in row if (text := cell.strip())]
    return sum(map(is_value, cells)) / max(len(cells), 1)


def _lines(text: str) -> Iterator[str]:
    return (line.group() for line in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _records(text: str, separator: str) -> Iterator[list[str]]:
    reader, done = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            # A stray quote takes the rows below it into one cell.
            if reader.line_num > done + 1 and any(
                (cell.count("\n") > 1 and cell.count(separator) >= 2 * len(row))
                or (cell.endswith("\n") and separator in cell)
                for cell in row
            ):
                raise csv.Error
            done = reader.line_num
            yield row
    except csv.Error:
        raise BadInput(f"row {done + 1} has a quote that is not closed, or a cell that is far too long") from None


def _regular_cells(text: str, separator: str, width: int, lines: int) -> pl.DataFrame | None:
    """Fast, for a file in which each line is a row and none is wider than the first ones."""
    names = separator.join(f"c{index}" for index in range(width))
    try:
        cells = pl.read_csv(io.BytesIO(f"{names}\n{text}".encode()), separator=separator, infer_schema=False)
    except (pl.exceptions.PolarsError, UnicodeError):
        return None
    return cells if len(cells) == lines else None


def _irregular_cells(text: str, separator: str, width: int) -> pl.DataFrame:
    blocks, records, done = [], _records(text, separator), 0
    while rows := list(islice(records, _BLOCK_ROWS)):
        for number, row in enumerate(rows, done + 1):
            if any(cell.strip() for cell in row[width:]):
                raise too_many_fields(number, len(row), width, separator)
        columns = islice(zip_longest([""] * width, *rows), width)
        blocks.append(pl.DataFrame([pl.Series(f"c{i}", cells[1:], pl.String) for i, cells in enumerate(columns)]))
        done += len(rows)
    return pl.concat(blocks).select(pl.all().replace("", None))


def _note_short_rows(text: str, separator: str, notes: list[str]) -> None:
    counts = [line.count(separator) for line in _lines(text)]
    usual = Counter(filter(None, counts)).most_common(1)
    if usual:
        first = counts.index(usual[0][0])
        if short := [row for row, count in enumerate(counts, 1) if row > first and 0 < count < usual[0][0]]:
            notes.append(
                f"Fewer fields than usual in {counted(len(short), 'row')}, first in row {short[0]}: "
                "the last columns are taken to be blank there."
            )
