"""Numbers such as -200 and 9999 that stand for a missing value. They are pointed out, never assumed."""

import re

import numpy as np

from softgauge.service.files.table import Table
from softgauge.service.files.wording import counted, listed

_NINES_OR_FULL_SCALE = re.compile(r"-?(9{3,}(\.9+)?|3276[78]|65535)")
_FEWEST = 3


def note_likely_codes(table: Table) -> list[str]:
    """A code is a tag's lowest or highest value, repeats, and stands apart from the tag's other values."""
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
