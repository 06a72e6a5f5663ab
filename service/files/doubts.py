"""What was read as it stands but looks wrong. It is pointed out, never corrected."""

import re

import numpy as np

from softgauge.core.times import DAY, format_time
from softgauge.service.files.table import Table
from softgauge.service.files.wording import counted, listed, quoted

_NINES_OR_FULL_SCALE = re.compile(r"-?(9{3,}(\.9+)?|3276[78]|65535)")
_FEWEST = 3


def doubts(table: Table) -> list[str]:
    return (
        _likely_codes(table)
        + _counters(table)
        + (_likely_times(table) if table.counts_in_rows else _stray_times(table))
    )


def _counters(table: Table) -> list[str]:
    """As an input, a record's number only ever leaves its training range."""
    if len(table.times) < 10:
        return []
    likely = np.flatnonzero((np.abs(np.diff(table.values[:10], axis=0)) == 1).all(axis=0))
    tags = [table.tags[c] for c in likely if abs(np.diff(table.values[:, c]).mean()) == 1]
    return [f"Read as tags, though they only count the rows: {listed(tags)}. See --inputs."] if tags else []


def _likely_times(table: Table) -> list[str]:
    first = table.values[:, 0]
    if any(1e9 * scale < first[0] < 2e9 * scale for scale in (1, 1e3, 1e6, 1e9)) and (np.diff(first) >= 0).all():
        return [f"{quoted(table.tags[0])} is read as a tag. If it holds Unix times, name it with --time-column."]
    return []


def _stray_times(table: Table) -> list[str]:
    """A mistyped year, or the 1970 of a clock that was reset."""
    times = table.times
    if len(times) < 5:
        return []
    longest = max(365 * DAY, int(times[-2] - times[1]))
    strays = [int(times[end]) for end, inner in ((0, 1), (-1, -2)) if abs(times[end] - times[inner]) > longest]
    return [f"{format_time(time)} lies far from all the other times; check its year." for time in strays]


def _likely_codes(table: Table) -> list[str]:
    """A code for no value, such as -200 or 9999, is a tag's lowest or highest value, repeats, and stands apart."""
    found: dict[float, dict[str, int]] = {}
    for extremes in (np.fmin.reduce(table.values), np.fmax.reduce(table.values)):
        for column, code in enumerate(extremes.tolist()):
            if not (_NINES_OR_FULL_SCALE.fullmatch(f"{code:.12g}") or (code <= -99 and code.is_integer())):
                continue
            values = table.values[:, column]
            count, rest = int((values == code).sum()), values[(values != code) & ~np.isnan(values)]
            if count >= _FEWEST and len(rest):
                gap = np.abs(rest - code).min()
                if gap > np.ptp(rest) or code < 0 <= rest.min():
                    found.setdefault(code, {})[table.tags[column]] = count
    return [
        f"{code:.12g} comes {counted(sum(counts.values()), 'time')} in {listed(list(counts))}, far from the other "
        f"values. If it stands for no value, give --missing={code:.12g}."
        for code, counts in list(found.items())[:5]
    ]
