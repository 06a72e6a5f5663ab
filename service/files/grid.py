"""Cells as they were saved, before any meaning is given to them."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from softgauge.core.arrays import Ints, Mask
from softgauge.service.files.vocabulary import key

HEAD_ROWS = 200
"""The header is looked for among this many rows."""


@dataclass(frozen=True)
class Grid:
    """Every row of a text file or of a workbook's sheet."""

    cells: pl.DataFrame
    head: list[list[str]]
    """The first rows, stripped, each with as many fields as it was saved with."""
    separator: str | None = None


@dataclass(frozen=True)
class Column:
    name: str
    cells: pl.Series
    """Text, or floats where the format has types."""
    named: bool = True
    unit: str = ""

    @property
    def text(self) -> pl.Series:
        return self.cells.cast(pl.String).str.strip_chars().replace("", None)

    def some(self, count: int = 60) -> list[str]:
        """Cells from all along the column, to tell what it holds."""
        filled = self.cells.drop_nulls()
        spread = filled.gather_every(len(filled) // count + 1).cast(pl.String).to_list()
        return [text for cell in spread if (text := cell.strip())]


@dataclass(frozen=True)
class Sheet:
    """Named columns: the rows below the header."""

    columns: list[Column]
    rows: Ints
    """Each row's number in the file, from 1."""
    separator: str | None = None

    def only(self, kept: Mask) -> Self:
        if kept.all():
            return self
        mask = pl.Series(kept)
        columns = [replace(column, cells=column.cells.filter(mask)) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[kept])

    def without(self, columns: list[Column]) -> Self:
        names = {column.name for column in columns}
        return replace(self, columns=[column for column in self.columns if column.name not in names])

    def find(self, option: str | None) -> list[Column]:
        """The columns that an option names, with commas between them; none unless the file has them all."""
        known = {key(c.name): c for c in self.columns} | {c.name: c for c in self.columns}
        if not option or option in known:
            return [known[option]] if option else []
        found = [known.get(name.strip(), known.get(key(name))) for name in option.split(",")]
        return [column for column in found if column] if all(found) else []
