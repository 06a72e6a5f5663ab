"""The fast way through a long text file: columns that start with plain numbers are parsed as they are split.

Whatever is not a plain number is kept as text, and is then read like any other cell.
"""

import re

import numpy as np
import polars as pl

from softgauge.core.arrays import Ints
from softgauge.service.files.grid import Column, Unparsed
from softgauge.service.files.numbers import shows_decimal_mark

_BLOCK_BYTES = 2**18  # Stays in the processor's cache.
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_FRACTION = {mark: re.compile(rf"-?(0|[1-9][0-9]*)([{mark}][0-9]+)?([eE][-+]?[0-9]+)?") for mark in ".,"}


def count_of(content: bytes, character: str) -> int:
    """Several times faster than bytes.count."""
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks(content))


def read_in_bulk(content: bytes, head: list[list[str]], separator: str, lines: int) -> list[Column] | None:
    """`head` is the first lines of `content`, which is UTF-8. None if the file is too irregular."""
    width = max(map(len, head))
    heads = [[row[place] if place < len(row) else "" for row in head] for place in range(width)]
    recent = [[cell for cell in cells[len(head) // 2 :] if cell] for cells in heads]
    marks = [
        mark
        for mark in ".,"
        if shows_decimal_mark(pl.Series([c for cells in recent for c in cells[:20]], dtype=pl.String), mark)
    ]
    mark = "." if separator == "," else marks[0] if len(marks) == 1 else None
    kinds = {str(place): _kind(cells, len(head) // 2, mark) for place, cells in enumerate(recent)}
    try:
        body = pl.read_csv(
            content,
            has_header=False,
            skip_lines=len(head),
            separator=separator,
            schema=kinds,
            decimal_comma=mark == ",",
            ignore_errors=True,
        )
        if len(head) + len(body) != lines or (mark == "," and _hides_points(content, head, body)):
            return None
        places, again = _reread(content, body, separator, len(head))
    except (pl.exceptions.PolarsError, UnicodeError):
        return None
    columns = []
    for cells, top in zip(body, heads, strict=True):
        text = pl.Series(cells.name, [cell or None for cell in top], pl.String)
        if cells.dtype == pl.String:
            columns.append(Column("", text.append(cells)))
            continue
        rows = np.arange(len(head))
        if cells.null_count():
            failed = cells.gather(places).is_null() & again[cells.name].is_not_null()
            rows = np.r_[rows, places[failed.to_numpy()] + len(head)]
            text = text.append(again[cells.name].filter(failed))
        unparsed = Unparsed(rows, text, mark if cells.dtype == pl.Float64 else None)
        columns.append(Column("", cells.clear(len(head)).append(cells), unparsed=unparsed))
    return columns


def _kind(cells: list[str], rows: int, mark: str | None) -> type[pl.DataType]:
    """A column with many blanks or states stays text, since each of them has its line read twice."""
    if sum(bool(_WHOLE.fullmatch(cell)) for cell in cells) == rows:
        return pl.Int64
    if mark and any(mark in cell for cell in cells) and not any(re.match("0[0-9]", cell) for cell in cells):
        return pl.Float64 if sum(bool(_FRACTION[mark].fullmatch(cell)) for cell in cells) > 0.9 * rows else pl.String
    return pl.String


def _hides_points(content: bytes, head: list[list[str]], body: pl.DataFrame) -> bool:
    """With decimal commas, the parser also takes the point of 1.234 for a decimal mark."""
    seen = sum(cell.count(".") for row in head for cell in row)
    seen += sum(int(cells.str.count_matches(".", literal=True).sum()) for cells in body if cells.dtype == pl.String)
    return count_of(content, ".") != seen


def _reread(content: bytes, body: pl.DataFrame, separator: str, skipped: int) -> tuple[Ints, pl.DataFrame]:
    """As text, the rows in which a number did not parse."""
    gappy = [cells.name for cells in body if cells.dtype != pl.String and cells.null_count()]
    if not gappy:
        return np.zeros(0, np.int64), body.clear()
    places = body.select(pl.any_horizontal(pl.col(gappy).is_null())).to_series().arg_true().to_numpy().astype(np.int64)
    ends = [np.flatnonzero(block == ord("\n")) + number * _BLOCK_BYTES for number, block in enumerate(_blocks(content))]
    bounds = np.concatenate([*ends, [len(content)]])[skipped - 1 :] + 1
    lines = [content[a:b] for a, b in zip(bounds[places].tolist(), bounds[places + 1].tolist(), strict=True)]
    names = separator.join(body.columns).encode() + b"\n"
    again = pl.read_csv(b"".join([names, *lines]), separator=separator, infer_schema=False)
    if len(again) != len(places):
        raise pl.exceptions.ShapeError
    return places, again


def _blocks(content: bytes) -> list[np.ndarray]:
    return np.split(np.frombuffer(content, np.uint8), range(_BLOCK_BYTES, len(content), _BLOCK_BYTES))
