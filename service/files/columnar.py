"""Files with a column per tag: with one time column, with one for each tag, or with none."""

from dataclasses import replace

import numpy as np

from softgauge.core.arrays import Ints
from softgauge.core.times import NEVER
from softgauge.service.errors import BadInput
from softgauge.service.files.arranging import Entries, side_by_side
from softgauge.service.files.grid import Column, Sheet
from softgauge.service.files.numbers import Numbers, read_numbers
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.quality import quality_columns, with_quality
from softgauge.service.files.table import Table
from softgauge.service.files.vocabulary import TOTAL, is_a
from softgauge.service.files.wording import counted, quoted


def read_timed(sheet: Sheet, times: Ints, arrivals: Ints | None, options: ReadOptions, notes: list[str]) -> Table:
    timed = times != NEVER
    if not timed.any():
        raise BadInput(f"no row has a time that can be used. {' '.join(notes)}")
    numbers = _tags(sheet.only(timed), options, notes)
    table = side_by_side(numbers, times[timed], _units(sheet, numbers))
    return replace(table, arrivals=None if arrivals is None else arrivals[timed])


def read_paired(blocks: list[Sheet], times: list[Ints], options: ReadOptions, notes: list[str]) -> Entries:
    notes.append(f"It has {len(blocks)} time columns, each for the columns to its right.")
    sheet = replace(blocks[0], columns=[column for block in blocks for column in block.columns])
    when = {column.name: own for block, own in zip(blocks, times, strict=True) for column in block.columns}
    numbers = _tags(sheet, options, notes)
    timed = {tag: when[tag] != NEVER for tag in numbers}
    return Entries(
        list(numbers),
        np.repeat(np.arange(len(numbers)), [int(kept.sum()) for kept in timed.values()]),
        np.concatenate([when[tag][kept] for tag, kept in timed.items()]),
        Numbers(
            np.concatenate([numbers[tag].values[kept] for tag, kept in timed.items()]),
            np.concatenate([numbers[tag].quality[kept] for tag, kept in timed.items()]),
        ),
        _units(sheet, numbers),
    )


def read_timeless(sheet: Sheet, options: ReadOptions, notes: list[str]) -> Table:
    sheet = _only_samples(sheet, notes)
    numbers = _tags(sheet, options, notes)
    return replace(side_by_side(numbers, np.arange(len(sheet.rows)), _units(sheet, numbers)), counts_in_rows=True)


def _tags(sheet: Sheet, options: ReadOptions, notes: list[str]) -> dict[str, Numbers]:
    has_header = any(column.named for column in sheet.columns)
    columns = [c for c in sheet.columns if c.named or (c.text.count() and not (has_header and _numbers_rows(c, notes)))]
    qualities = quality_columns(columns, options.quality_scheme, notes)
    columns = replace(sheet, columns=columns).without(list(qualities.values())).columns
    numbers = read_numbers(columns, sheet.rows, sheet.separator, options, notes)
    if not numbers:
        raise BadInput(f"no column holds numbers. {' '.join(notes)}".strip())
    for tag in numbers.keys() & qualities.keys():
        numbers[tag] = with_quality(numbers[tag], qualities[tag], options.quality_scheme, notes)
    return numbers


def _numbers_rows(column: Column, notes: list[str]) -> bool:
    """pandas and R save their row numbers in a column with no name."""
    numbers = column.text.cast(int, strict=False)
    if numbers.null_count() or not (numbers.diff().drop_nulls() > 0).all() or numbers[0] > 1:
        return False
    notes.append(f"Set aside {quoted(column.name)}, which has no name and numbers the rows.")
    return True


def _units(sheet: Sheet, numbers: dict[str, Numbers]) -> dict[str, str]:
    return {column.name: column.unit for column in sheet.columns if column.unit and column.name in numbers}


def _only_samples(sheet: Sheet, notes: list[str]) -> Sheet:
    """With no times to go by, what a row holds must tell a sample from a total, a footer or a second header."""
    if not sheet.columns:
        return sheet
    first = sheet.columns[0]
    doubtful = first.cells.cast(float, strict=False).is_null().to_numpy()
    if not doubtful.any():
        return sheet
    texts = [column.text for column in sheet.only(doubtful).columns]
    filled = np.sum([text.is_not_null().to_numpy() for text in texts], axis=0)
    numeric = np.any(
        [text.str.contains(r"^\W*[0-9][^a-df-zA-DF-Z]*$").fill_null(False).to_numpy() for text in texts], axis=0
    )
    labels = texts[0].fill_null("")
    label = labels.is_in([x for x in labels.tail(20) if is_a(TOTAL, x)] + [first.name]).to_numpy()
    holds_numbers, empty, foreign = ~doubtful, np.zeros_like(doubtful), np.zeros_like(doubtful)
    holds_numbers[doubtful], empty[doubtful], foreign[doubtful] = numeric & ~label, filled == 0, label
    end = len(doubtful) - int(holds_numbers[::-1].argmax())
    footer = np.zeros_like(doubtful)
    footer[doubtful] = (filled == 1) & (len(texts) > 1)
    foreign[end:] |= footer[end:]
    if foreign.any():
        notes.append(
            f"Set aside {counted(int(foreign.sum()), 'row')} of totals, names or remarks, first row {sheet.rows[foreign.argmax()]}."
        )
    if inside := int(empty[:end].sum()):
        notes.append(f"Not counted as samples: {counted(inside, 'empty row')}, first row {sheet.rows[empty.argmax()]}.")
    return sheet.only(~empty & ~foreign)
