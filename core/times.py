"""Times and durations, which the core holds as whole microseconds (since 1970 in UTC)."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
NEVER = -(2**62)  # Earlier than any time, and safe to add to or subtract from one.
LONGEST = 36500 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
_SPELLINGS = {"m": "min", "minute": "min", "sec": "s", "second": "s", "hr": "h", "hour": "h", "day": "d"}
_PART = re.compile(r"\s*(\d{1,20}(?:\.\d{1,20})?)\s*([a-z]+)\s*", re.ASCII)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def format_time(time: int) -> str:
    """RFC 3339, in UTC."""
    return (_EPOCH + timedelta(microseconds=time)).isoformat().removesuffix("+00:00") + "Z"


def parse_duration(text: object) -> int:
    """Read "90s", "1.5h" or "1h30min"."""
    problem = f'{text!r:.50} is not a duration: write a number and a unit (ms, s, min, h, d), as in "10min"'
    if not isinstance(text, str) or not text or len(text) > 100 or _PART.sub("", text):
        raise ValueError(problem)
    total = 0
    for number, unit in _PART.findall(text):
        unit = unit if unit in _UNITS else unit.removesuffix("s")
        size = _UNITS.get(_SPELLINGS.get(unit, unit))
        if size is None:
            raise ValueError(problem)
        total += round(float(number) * size)
    if total > LONGEST:
        raise ValueError(f"{text!r} is longer than 100 years")
    return total


def format_duration(duration: int) -> str:
    return next(f"{duration // size}{unit}" for unit, size in _UNITS.items() if duration % size == 0)


def _positive_duration(text: object) -> int:
    if not (duration := parse_duration(text)):
        raise ValueError("must be longer than zero")
    return duration


Duration = Annotated[
    int,
    PlainValidator(_positive_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "examples": ["1min"]}),
]
"""Text such as "10min" outside, microseconds inside."""
