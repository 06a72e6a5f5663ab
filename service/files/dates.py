"""Text as dates and clock times, before any zone is applied."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from softgauge.core.arrays import Ints
from softgauge.core.times import DAY, HOUR, MINUTE, NEVER, SECOND
from softgauge.service.errors import BadInput
from softgauge.service.files.options import DateOrder
from softgauge.service.files.wording import quoted

Place = Callable[[int], str]
"""Says where the cell with this index is, for a message."""

# English, French, German, Spanish, Italian, Portuguese and Dutch, without accents. Any clear start will do.
_MONTHS = (
    "january janvier januar janner enero gennaio janeiro januari",
    "february fevrier februar febrero febbraio fevereiro februari",
    "march mars marz mrz marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dicembre dezembro",
)
# These patterns serve both Python's engine and the one in polars.
_WORD = "[A-Za-zÀ-ÿ]{3,10}"
_DATE = (
    "[0-9]{4}[-/.年] ?[0-9]{1,2}[-/.月] ?[0-9]{1,2}日?|[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?(?:[0-9]{4}|[0-9]{2})"
    f"|[0-9]{{1,4}}(?:st|nd|rd|th)?[-/. ]*{_WORD}[-/., ]*[0-9]{{2,4}}|{_WORD}[-/. ]+[0-9]{{1,2}}(?:st|nd|rd|th)?[-/, ]+[0-9]{{2,4}}"
    "|[12][0-9]{3}[01][0-9][0-3][0-9]"
)
_CLOCK = (
    "(?P<hour>[0-9]{1,2})(?:[:.h]?(?P<minute>[0-9]{2})(?:[:.]?(?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]{1,9}))?)?)?"
    " ?(?:(?P<half>[AaPp])[.]? ?[Mm][.]?)?"
    " ?(?P<zone>(?:UTC|GMT)? ?[-+][0-9]{1,2}(?::?[0-9]{2})?|[A-Z]{1,5})?(?: [A-Z]{3,5}|\\[[A-Za-z_/]+\\])?"
)
_MOMENT = f"^(?:{_WORD}[.]?,? )??(?P<date>{_DATE})(?:(?:T|,? +|[_:-]){_CLOCK})?$"
_IS_MOMENT = re.compile(_MOMENT)
_IS_CLOCK = re.compile(
    rf"(?=[0-9]{{1,2}}(?:[:h][0-9]{{2}}|\.[0-9]{{2}}\.[0-9]{{2}}| ?[AaPp][Mm]))(?!.*-\d\d?:\d\d$(?<!:\d\d:\d\d-\d\d:\d\d)){_CLOCK}"
)
_EPOCH = date(1970, 1, 1).toordinal()
_YEARS = range(1900, 2200)


@dataclass(frozen=True)
class WallTimes:
    times: Ints
    """Microseconds since 1970 on the clock's face; NEVER where the text is not a time."""
    zones: pl.Series
    """As written after the time, or null."""


def is_date(cell: str) -> bool:
    """With or without a clock time. Eight bare digits are a number unless their column's name says otherwise."""
    found = len(cell) < 80 and not cell.isdigit() and _IS_MOMENT.match(cell)
    return bool(found and _readings(found["date"]))


def has_clock(cell: str) -> bool:
    """Midnight is how a workbook or a database writes a bare date."""
    found = _IS_MOMENT.match(cell)
    return bool(
        found and found["hour"] and (int(found["hour"]) % (12 if found["half"] else 24) or int(found["minute"] or 0))
    )


def is_clock(cell: str) -> bool:
    return bool(_IS_CLOCK.fullmatch(cell))


def date_part(text: pl.Series) -> pl.Series:
    return text.str.extract(_MOMENT, 1)


def read_wall_times(text: pl.Series, order: DateOrder | None, place: Place) -> WallTimes:
    text = text.str.replace_many(["\xa0", "\u202f", '"'], [" ", " ", ""])
    # A file with a row per tag repeats each time, and the pattern is the costly step.
    spellings = text.unique(maintain_order=True).drop_nulls()
    parts = spellings.str.extract_groups(_MOMENT).struct.unnest()

    def place_of(day: str) -> str:
        return place(text.index_of(spellings[parts["date"].index_of(day) or 0]) or 0)

    days = _days(parts["date"].unique(maintain_order=True).drop_nulls().to_list(), order, place_of)
    hour, minute, second = (pl.col(part).cast(pl.Int64).fill_null(0) for part in ("hour", "minute", "second"))
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    half = pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    clock = hours * HOUR + minute * MINUTE + second * SECOND + fraction
    day = (
        pl.col("date").replace_strict(list(days), list(days.values()), default=None, return_dtype=pl.Int64)
        if days
        else pl.lit(None, pl.Int64)
    )
    read = parts.select(
        time=pl.when((minute < 60) & (second <= 60) & (clock <= DAY)).then(day * DAY + clock), zone="zone"
    )
    if len(spellings) < len(text):
        read = text.to_frame("text").join(
            read.with_columns(text=spellings), on="text", how="left", maintain_order="left"
        )
    return WallTimes(read["time"].fill_null(NEVER).to_numpy().astype(np.int64), read["zone"])


def _days(dates: list[str], given: DateOrder | None, place_of: Callable[[str], str]) -> dict[str, int]:
    """One order must serve for all the dates. The option is needed only if several do, with different results."""
    readings = {text: found for text in dates if (found := _readings(text))}
    if not readings:
        return {}
    days = {order: {text: found[order] for text, found in readings.items() if order in found} for order in DateOrder}
    possible = [order for order in DateOrder if len(days[order]) == len(readings)]
    if not possible:
        if given:
            return days[given]
        usual = max(DateOrder, key=lambda order: len(days[order]))
        odd = next(text for text in readings if text not in days[usual])
        other = next(
            text
            for text in days[usual]
            if not readings[text].keys() & readings[odd].keys() or text not in days[next(iter(readings[odd]))]
        )
        raise BadInput(
            f"{place_of(odd)}{quoted(odd)} and {quoted(other)} have day and month in different orders. "
            "Correct them, or give --date-order to set aside the rows that do not fit it"
        )
    if given in possible:
        return days[given]
    # With two-digit years, taking the day for the year scatters the dates over decades.
    spans = {order: max(days[order].values()) - min(days[order].values()) for order in possible}
    if DateOrder.YMD in possible and len(possible) > 1:
        year_last = min(span for order, span in spans.items() if order != DateOrder.YMD)
        if spans[DateOrder.YMD] > 10 * year_last or all(re.search(_WORD, text) for text in readings):
            possible.remove(DateOrder.YMD)
    for text, found in readings.items():
        if len({found[order] for order in possible}) > 1:
            choices = " or ".join(f"{date.fromordinal(found[o] + _EPOCH)} (--date-order {o})" for o in possible)
            raise BadInput(f"{place_of(text)}{quoted(text)} may be {choices}, and no other date settles it")
    return days[possible[0]]


def _readings(text: str) -> dict[DateOrder, int]:
    """The day since 1970 under each order that makes sense of the text."""
    parts = re.findall(f"[0-9]+|{_WORD}", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    first, second, third = parts if len(parts) == 3 else (text[:4], text[4:6], text[6:])
    orders = {
        DateOrder.DMY: (third, second, first),
        DateOrder.MDY: (third, first, second),
        DateOrder.YMD: (first, second, third),
    }
    if len(first) == 4 and first.isdigit():
        orders = dict.fromkeys(DateOrder, orders[DateOrder.YMD])
    elif not first.isdigit():
        orders = dict.fromkeys(DateOrder, orders[DateOrder.MDY])
    elif not second.isdigit():
        orders[DateOrder.MDY] = orders[DateOrder.DMY]
    return {order: day for order, fields in orders.items() if (day := _day(*fields)) is not None}


def _day(year: str, month: str, day: str) -> int | None:
    try:
        whole_year = int(year) + (0 if len(year) != 2 else 2000 if int(year) < 70 else 1900)
        found = date(whole_year, int(month) if month.isdigit() else _month(month), int(day))
    except ValueError:
        return None
    return found.toordinal() - _EPOCH if found.year in _YEARS else None


def _month(word: str) -> int:
    plain = unicodedata.normalize("NFKD", word.lower()).encode("ascii", "ignore").decode()
    found = [number for number, names in enumerate(_MONTHS, 1) if f" {plain}" in f" {names}"]
    return found[0] if len(found) == 1 else 0
