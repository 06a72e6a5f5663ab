"""Cells as numbers: decimal and thousands marks, states, and results beyond a limit."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from softgauge.core.arrays import Codes, Floats, Ints
from softgauge.core.events import ABSENT, BAD, GOOD
from softgauge.service.errors import BadInput
from softgauge.service.files.grid import Column
from softgauge.service.files.options import Censored, DecimalMark, ReadOptions
from softgauge.service.files.vocabulary import BLANKS, STATE, SWITCHES
from softgauge.service.files.wording import counted, listed, quoted

TYPED = "e0"
"""Ends a number that a workbook held as one: its point is certain, and says nothing about typed-in text."""

_OTHER = {".": ",", ",": "."}
_PLAIN_CHARACTERS = dict(
    zip("０１２３４５６７８９．，－＋＜＞−–\xa0\u202f\u2009’", "0123456789.,-+<>--   '", strict=True)
)
_NUMBER = re.compile(r"[<>≤≥]?=? ?[-+−(]?(\d{1,3}([ '\xa0\u202f.,]\d{3})+|\d*)[.,]?\d*(?<=[\d.])([eE][-+]?\d+)?[-)]?")
_LIMIT = r"^(?:[<>]=?|[≤≥])\s*"
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_GROUPED = {
    ".": r"^[-+]?[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|(?:[ '][0-9]{3})+)(?:\.[0-9]*)?$",
    ",": r"^[-+]?[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+|(?:[ '][0-9]{3})+)(?:,[0-9]*)?$",
}


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMBER.fullmatch(cell)) and cell != "."


@dataclass(frozen=True)
class Numbers:
    values: Floats
    quality: Codes


def _floats(text: pl.Series) -> pl.Series:
    return text.cast(pl.Float64, strict=False)


@dataclass
class _Reading:
    """One column, with each lone point or comma taken as a decimal mark until that is settled."""

    column: Column
    text: pl.Series = field(init=False)
    """Each number with a lone mark at most, and no spaces or limit sign."""
    values: Floats = field(init=False)
    words: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    word_rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    limit_rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    grouped_with: set[str] = field(default_factory=set)
    """The decimal marks that go with the thousands marks seen."""
    has_commas: bool = False

    def __post_init__(self) -> None:
        self.text = self.column.cells
        parsed = _floats(self.text)
        if parsed.null_count() > self.text.null_count():
            self.has_commas = any("," in cell for cell in self.column.some(10))
            if self.has_commas:
                parsed = _floats(self.text.str.replace(",", ".", literal=True))
        self.values = parsed.to_numpy(writable=True)
        if parsed.null_count() > self.text.null_count():
            self._read_odd((parsed.is_null() & self.text.is_not_null()).arg_true())

    def _read_odd(self, places: pl.Series) -> None:
        rows, saved = places.to_numpy().astype(np.int64), self.text.gather(places).str.strip_chars()
        text, parsed = saved, _floats(saved)
        if parsed.null_count():
            text = saved.str.replace_many(_PLAIN_CHARACTERS).str.strip_chars("\"' ")
            limited = text.str.contains(_LIMIT)
            text = text.str.replace(_LIMIT, "").str.replace(r"^\(([0-9][0-9., ]*)\)$|^([0-9][0-9., ]*)-$", "-${1}${2}")
            parsed = _floats(text.str.replace(",", ".", literal=True))
            for mark, pattern in _GROUPED.items():
                if (grouped := parsed.is_null() & text.str.contains(pattern)).any():
                    joined = text.str.replace_all(f"[ '{_OTHER[mark]}]", "").str.replace(",", ".", literal=True)
                    parsed = _floats(joined).zip_with(grouped, parsed)
                    if text.filter(grouped).str.contains("[.,]").any():
                        self.grouped_with.add(mark)
            self.has_commas |= bool(text.filter(parsed.is_not_null()).str.contains(",", literal=True).any())
            self.limit_rows = rows[(limited & parsed.is_not_null()).to_numpy()]
            unread = parsed.is_null() & ~saved.str.to_lowercase().is_in(BLANKS)
            self.words, self.word_rows = saved.filter(unread), rows[unread.to_numpy()]
        self.values[rows] = parsed.to_numpy()
        if not text.equals(self.text.gather(places)):
            self.text = self.text.clone().scatter(places, text)

    @cached_property
    def is_text(self) -> bool:
        """States are a few words that repeat. Remarks and codes are many, or have digits in them."""
        if not len(self.words):
            return False
        count = int(np.isfinite(self.values).sum())
        words = self.words.filter(~self.words.str.contains(STATE))
        return words.n_unique() > count or int(words.str.contains("[0-9]").sum()) > count

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some cell shows to be decimal, such as the comma of 0,125 or 12,5."""
        if self.text.dtype != pl.String:
            return set()
        marks = set(self.grouped_with)
        for mark in ".," if self.has_commas else ".":
            proof = rf"^[-+]?(?:(?:0[0-9]*|[0-9]{{4,}})?[{mark}][0-9]+|[0-9]+[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}}))$"
            proof += rf"|^[-+]?[0-9]*[{mark}][0-9]+(?:E|e[-+1-9])"
            if self.text.head(200).str.contains(proof).any() or self._holding(mark).str.contains(proof).any():
                marks.add(mark)
        return marks

    def _holding(self, mark: str) -> pl.Series:
        return self.text.filter(self.text.str.contains(mark, literal=True))

    def unclear_rows(self, mark: str) -> Ints:
        if self.text.dtype != pl.String or mark in self.decimal_marks or (mark == "," and not self.has_commas):
            return np.zeros(0, np.int64)
        if not len(self._holding(mark)):
            return np.zeros(0, np.int64)
        return self.text.str.contains(_EITHER_WAY.replace(".,", mark)).arg_true().to_numpy().astype(np.int64)


def read_numbers(
    columns: list[Column], rows: Ints, separator: str | None, options: ReadOptions, notes: list[str]
) -> dict[str, Numbers]:
    """By name. Columns of text are left out, with a note."""
    readings = [_Reading(column) for column in columns]
    for reading in readings:
        _read_switches(reading, notes)
    if text := [reading.column.name for reading in readings if reading.is_text]:
        notes.append(f"Set aside, as they hold text and not numbers: {listed(text)}.")
    readings = [reading for reading in readings if not reading.is_text]
    # Where commas separate fields and no number has one, every point is decimal.
    if separator != "," or any(reading.has_commas for reading in readings):
        _settle_marks(readings, rows, separator, options, notes)
    numbers = {reading.column.name: _finished(reading, options) for reading in readings}
    _note_states(readings, numbers, rows, notes)
    _note_limits(readings, rows, options.censored, notes)
    return numbers


def _read_switches(reading: _Reading, notes: list[str]) -> None:
    if len(reading.words) and not np.isfinite(reading.values).any():
        levels = reading.words.str.to_lowercase().replace_strict(SWITCHES, default=None)
        if (known := levels.is_not_null()).sum() > len(levels) / 2:
            reading.values[reading.word_rows] = levels.to_numpy()
            reading.words, reading.word_rows = reading.words.filter(~known), reading.word_rows[~known.to_numpy()]
            notes.append(f"In {quoted(reading.column.name)}, true and on are read as 1, false and off as 0.")


def _settle_marks(
    readings: list[_Reading], rows: Ints, separator: str | None, options: ReadOptions, notes: list[str]
) -> None:
    """Is 1,234 near one or above a thousand? Its column decides, then its file, then the option."""
    in_file = {mark for reading in readings for mark in reading.decimal_marks}
    given = {None: None, DecimalMark.POINT: ".", DecimalMark.COMMA: ","}[options.decimal]
    grouped = []
    for reading in readings:
        for mark in ".,":
            if not len(unclear := reading.unclear_rows(mark)):
                continue
            shown = reading.decimal_marks or in_file or ({"."} if separator == "," and mark == "." else set())
            decimal = next(iter(shown)) if len(shown) == 1 else given
            # Among 1.25 and 1.31, "1,234" is more likely a slip of the hand than a thousand times as much.
            if reading.decimal_marks and not reading.grouped_with:
                decimal = given
            if decimal is None:
                cell = reading.text[int(unclear[0])]
                raise BadInput(
                    f"row {rows[unclear[0]]}, column {quoted(reading.column.name)}: {quoted(cell)} may be "
                    f"{cell.replace(',', '.')} or {cell.replace(mark, '')}, and the other numbers do not settle it. "
                    "Name the decimal mark with --decimal point or --decimal comma"
                )
            if decimal != mark:
                reading.values[unclear] = np.rint(reading.values[unclear] * 1000)
                grouped += [] if reading.grouped_with else [reading.column.name]
    if grouped:
        notes.append(f"A mark before three digits is read as a thousands mark in {listed(grouped)}.")


def _finished(reading: _Reading, options: ReadOptions) -> Numbers:
    values, limited = reading.values, reading.limit_rows
    quality = np.where(np.isnan(values), np.uint8(ABSENT), np.uint8(GOOD))
    quality[np.isinf(values)] = quality[reading.word_rows] = BAD
    if options.censored == Censored.BAD:
        quality[limited] = BAD
    elif options.censored == Censored.HALF and len(limited):
        values[limited[reading.column.cells.gather(limited).str.contains("[<≤＜]").to_numpy()]] /= 2
    if options.missing:
        codes = pl.Series([code.strip() for code in options.missing])
        declared = np.isin(values, _floats(codes.str.replace(",", ".").str.replace("−", "-")).to_numpy())
        declared[reading.word_rows] = reading.words.is_in(codes.to_list()).to_numpy()
        quality[declared] = ABSENT
    values[quality != GOOD] = np.nan
    return Numbers(values, quality)


def _note_states(readings: list[_Reading], numbers: dict[str, Numbers], rows: Ints, notes: list[str]) -> None:
    found = []
    for reading in readings:
        bad = numbers[reading.column.name].quality == BAD
        bad[reading.limit_rows] = False
        if bad.any():
            found.append((reading.column, np.flatnonzero(bad)))
    if found:
        words = pl.concat([column.cells.gather(places).cast(pl.String) for column, places in found])
        notes.append(
            f"Marked bad, as not numbers: {counted(len(words), 'cell')} in {listed([c.name for c, _ in found])}, "
            f"first in row {min(rows[places[0]] for _, places in found)}: "
            f"{listed(words.unique(maintain_order=True).to_list())}."
        )


def _note_limits(readings: list[_Reading], rows: Ints, censored: Censored, notes: list[str]) -> None:
    if found := [reading for reading in readings if len(reading.limit_rows)]:
        first = int(found[0].limit_rows[0])
        outcome = {
            Censored.BAD: "They are marked bad; --censored limit or --censored half gives them a value",
            Censored.LIMIT: "Each is read as its limit",
            Censored.HALF: "Those below a limit are read as half of it, and those above as the limit",
        }[censored]
        notes.append(
            f"{counted(sum(len(reading.limit_rows) for reading in found), 'result')} beyond a limit in "
            f"{listed([reading.column.name for reading in found])}, such as "
            f"{quoted(found[0].column.cells[first])} in row {rows[first]}. {outcome}."
        )
