"""Files with a row per tag and time."""

import re
from dataclasses import dataclass, replace

import polars as pl

from softgauge.core.arrays import Ints
from softgauge.core.times import NEVER
from softgauge.service.errors import BadInput
from softgauge.service.files.arranging import Entries
from softgauge.service.files.grid import Column, Sheet
from softgauge.service.files.header import tidy
from softgauge.service.files.limits import check_shape
from softgauge.service.files.numbers import NoNumbers, Numbers, is_number, read_numbers
from softgauge.service.files.options import ReadOptions
from softgauge.service.files.quality import apply_quality, holds_verdicts
from softgauge.service.files.vocabulary import (
    BLANKS,
    PLACE,
    QUALITY,
    SAMPLE_POINT,
    SWITCHES,
    TAG,
    UNIT,
    VALUE,
    is_a,
    is_state,
    key,
)
from softgauge.service.files.wording import counted, listed, quoted
from softgauge.service.quality import QualityScheme

_SWITCHES = {
    case(word): f"{level:.0f}" for word, level in SWITCHES.items() for case in (str.lower, str.title, str.upper)
}
_NUMBERS_TAGS = re.compile("(sensor|point|item|var|variable|signal|channel|parameter|param)?id")
_WINCC_MARKER = r"^\$RT_\w+\$$"


@dataclass(frozen=True)
class Stacking:
    tags: pl.Series
    """Each row's tag; null for a row that is of none."""
    tag_columns: list[Column]
    value: Column


def find_stacking(sheet: Sheet, times: pl.Series, options: ReadOptions, notes: list[str]) -> Stacking | None:
    """None for a file with a column per tag. `sheet` has no time columns."""
    some = {column.name: column.some() for column in sheet.columns}
    filled = [column for column in sheet.columns if some[column.name]]
    numeric = [c for c in filled if sum(map(is_number, some[c.name])) > len(some[c.name]) / 4]
    text = [
        c
        for c in filled
        if c.name not in {n.name for n in numeric} and not is_a(QUALITY, c.name) and not is_a(UNIT, c.name)
    ]
    values = sheet.find(options.value_column) or [c for c in filled if is_a(VALUE, c.name)]
    values = [c for c in values if c.name in {n.name for n in numeric}] or values
    values = values or [c for c in sheet.columns if is_a(VALUE, c.name) and not numeric]
    tags = declared = sheet.find(options.tag_column)
    if not tags:
        tags = [
            c
            for c in filled
            if is_a(TAG, c.name) and (key(c.name).startswith("tag") or c.name in {t.name for t in text})
        ]
    if not tags and values:  # Tags that go by numbers
        tags = [c for c in numeric if _NUMBERS_TAGS.fullmatch(key(c.name)) and _groups_rows(c)]
    others = [c for c in numeric if c.name not in {t.name for t in tags} and not is_a(QUALITY, c.name)]
    repeats = bool(tags or text) and _repeat(times)
    unproven = not declared and not values and not repeats
    if unproven and not (len(others) == 1 and any(key(c.name) != "name" and _groups_rows(c) for c in tags)):
        return None
    values = values or others
    if not tags and len(values) == 1 and repeats:
        tags = [c for c in text if 1 < c.text.n_unique() <= len(times) / 2 and c.name != values[0].name]
    if (
        not tags
        and len(values) == 1
        and (kinds := [c.name for c in text if _groups_rows(c) and not is_a(PLACE, c.name)])
    ):
        notes.append(f"{quoted(values[0].name)} is read as one tag. If {listed(kinds)} names tags, give --tag-column.")
    if not tags or not values:
        return None
    # Under a sample point, a column's own name says what was measured. A bare "point" is PI's word for a tag.
    named_places = all(is_a(PLACE, c.name) and not key(c.name).startswith(("point", "measurement")) for c in tags)
    if named_places and not declared and not is_a(VALUE, values[0].name) and find_places(sheet, times, options):
        return None
    if len(values) > 1 and not any(is_a(VALUE, c.name) for c in values) and not sheet.find(options.value_column):
        return None
    if len(values) > 1:
        raise BadInput(
            f"it has a row per tag, and {listed([c.name for c in values])} may each be the value; "
            "choose with --value-column"
        )
    if not declared and len(tags) > 1:
        tags = [c for c in tags if _cells(c).n_unique() > 1] or tags[-1:]
        tags = [c for c in tags if key(c.name) in ("tag", "tagname")][:1] or tags
        if len(tags) > 1:
            raise BadInput(
                f"it has a row per tag, and {listed([c.name for c in tags])} may each be the tag; choose with "
                f"--tag-column, or join them, as in --tag-column {quoted(','.join(c.name for c in tags))}"
            )
    if not declared and not key(tags[0].name).startswith("tag"):
        # Sulfur in the feed is not sulfur in the product.
        places = [c for c in find_places(sheet.without(tags + values), times, options) if _splits(tags, c)]
        if places:  # As from a collector, a field called value takes its measurement's name.
            return Stacking(joined_names(places + tags).str.strip_suffix("/value"), places + tags, values[0])
    return Stacking(joined_names(tags), tags, values[0])


def find_places(sheet: Sheet, times: pl.Series, options: ReadOptions) -> list[Column]:
    """The columns that say where each row is from, such as a sample point."""
    return sheet.find(options.tag_column) or [
        c
        for c in sheet.columns
        # A tank may just be the one in use. It is a place if several report at one time.
        if (is_a(SAMPLE_POINT, c.name) or key(c.name) in ("tag", "tagname") or (is_a(PLACE, c.name) and _repeat(times)))
        and (key(c.name).endswith("id") or not any(map(is_number, c.some())))
        and _groups_rows(c)
    ]


def _repeat(times: pl.Series) -> bool:
    return times.drop_nulls().n_unique() <= 0.75 * times.count()


def joined_names(columns: list[Column]) -> pl.Series:
    names = _filled_down(columns[0].text)
    for column in columns[1:]:
        names = names + "/" + _filled_down(column.text)
    return names


def _filled_down(names: pl.Series) -> pl.Series:
    """A report, or a merged cell, gives each name once for the rows below it."""
    once = names.null_count() >= names.count() and names.drop_nulls().is_unique().all()
    return names.forward_fill() if once else names


def _cells(column: Column) -> pl.Series:
    """Without those of a repeated header."""
    text = column.text.drop_nulls()
    return text.filter(text != column.name)


def _groups_rows(column: Column) -> bool:
    cells = _cells(column)
    return 1 < cells.n_unique() <= 0.75 * len(column.cells)


def _splits(tags: list[Column], place: Column) -> bool:
    """Whether some tag is found in more than one place."""
    seen = pl.DataFrame({c.name: c.text for c in (*tags, place)}).drop_nulls().unique()
    return seen.drop(place.name).is_duplicated().any()


def read_stacked(
    sheet: Sheet, stacking: Stacking, times: Ints, arrivals: Ints | None, options: ReadOptions, notes: list[str]
) -> Entries:
    timed = times != NEVER
    if any(
        column.cells.dtype == pl.String and column.cells.null_count() > stacking.tags.null_count()
        for column in stacking.tag_columns
    ):
        notes.append("Each tag is named once, so a row with no tag has the one above it.")
    marker = stacking.tags.str.contains(_WINCC_MARKER).fill_null(False).to_numpy()
    nameless = stacking.tags.is_null().to_numpy()
    for lost, reason in ((marker, "that WinCC writes about itself, such as $RT_OFF$"), (nameless, "with no tag")):
        if (lost := lost & timed).any():
            notes.append(
                f"Set aside {counted(int(lost.sum()), 'row')} {reason}, first row {sheet.rows[lost.argmax()]}."
            )
    kept = timed & ~marker & ~nameless
    if text_tags := _text_tags(stacking):
        notes.append(f"Set aside, as they hold text and not numbers: {listed(text_tags)}.")
        kept &= ~stacking.tags.is_in(text_tags).fill_null(False).to_numpy()
    if not kept.any():
        raise BadInput(f"no row has a time, a tag and a number. {' '.join(notes)}")
    sheet, names = sheet.only(kept), stacking.tags.filter(pl.Series(kept))
    spellings = names.unique(maintain_order=True)
    check_shape(1, len(spellings))
    tags = list(dict.fromkeys(map(tidy, spellings)))
    places = {tag: place for place, tag in enumerate(tags)}
    codes = names.replace_strict({name: places[tidy(name)] for name in spellings}, return_dtype=pl.Int32)
    (value,) = sheet.find(stacking.value.name)
    notes.append(
        f"It has a row per tag and time: tags from {listed([c.name for c in stacking.tag_columns])}, "
        f"values from {quoted(value.name)}."
    )
    if value.cells.dtype == pl.String:  # Switches share the column with numbers.
        value = replace(value, cells=value.cells.replace(_SWITCHES))
    try:
        _, matrix = read_numbers(replace(sheet, columns=[value]), options, notes)
    except NoNumbers:
        raise BadInput(
            f"column {quoted(value.name)} holds text, such as {listed(value.some()[:3])}; "
            "choose another with --value-column"
        ) from None
    numbers = Numbers(matrix.values[:, 0], matrix.quality[:, 0])
    rest, units = sheet.without([value, *stacking.tag_columns]), {}
    is_wincc = [key(column.name) for column in (*stacking.tag_columns, value)] == ["varname", "varvalue"]
    qualities = [column for column in rest.columns if is_a(QUALITY, column.name) or _flags_values(column)]
    # A historian may write its own codes beside those of OPC, and one scheme cannot fit both.
    scheme = options.quality_scheme
    if any("opc" in key(column.name) for column in qualities):
        qualities = [c for c in qualities if ("opc" in key(c.name)) == ("opc" in (scheme or ""))] or qualities
    if is_wincc and scheme != QualityScheme.IGNORE:
        scheme = QualityScheme.ONE_IS_GOOD
    for column in qualities:
        apply_quality(numbers.values, numbers.quality, column, scheme, notes)
    unused = []
    for column in rest.without(qualities).columns:
        if is_a(UNIT, column.name):
            units = _units(codes, column, tags)
        elif column.some():
            unused.append(column.name)
    if unused:
        notes.append(f"Set aside, as neither tag, time nor value: {listed(unused)}.")
    return Entries(tags, codes.to_numpy(), times[kept], numbers, units, None if arrivals is None else arrivals[kept])


def _flags_values(column: Column) -> bool:
    return key(column.name).endswith(("quality", "status", "flag")) and holds_verdicts(column)


def _text_tags(stacking: Stacking) -> list[str]:
    """Such as a controller's mode or a batch's name."""
    cells = stacking.value.cells
    if (parsed := cells.cast(pl.Float64, strict=False).is_not_null()).all():
        return []
    unproven = ~stacking.tags.is_in(stacking.tags.filter(parsed).unique().drop_nulls().to_list()).fill_null(True)
    text = stacking.value.only(unproven.to_numpy()).text
    rest = pl.DataFrame({"tag": stacking.tags.filter(unproven), "cell": text}).drop_nulls()
    some = rest.group_by("tag", maintain_order=True).agg(pl.col("cell").unique(maintain_order=True).head(20))
    return [
        tag
        for tag, words in some.rows()
        if not any(is_number(word) or word in _SWITCHES for word in words)
        and not all(is_state(word) or word in BLANKS for word in words)
    ]


def _units(codes: pl.Series, column: Column, tags: list[str]) -> dict[str, str]:
    units: dict[str, str] = {}
    for code, unit in pl.DataFrame({"tag": codes, "unit": column.text}).drop_nulls().unique(maintain_order=True).rows():
        if units.setdefault(tags[code], unit).casefold() != unit.casefold():
            raise BadInput(
                f"{quoted(tags[code])} is given in both {quoted(units[tags[code]])} and {quoted(unit)}. Convert it to "
                f"one unit, or keep the two apart by adding {quoted(column.name)} to --tag-column"
            )
    return units
