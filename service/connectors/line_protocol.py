"""InfluxDB line protocol: `measurement,label=text field=1.5,other=2i 1700000000000000000`.

As in InfluxDB, a backslash in a name escapes a separator and is otherwise itself, and a quoted
string may hold line breaks. Every repeat in the patterns is possessive, so none backtracks.
"""

import re
from functools import cache

from softgauge.service.connectors.items import UNSTATED, Item, Items, Labels, check_count, shown

_MEASUREMENT = r"(?:[^ ,\n\\]++|\\[ ,]?+)++"
_KEY = r"(?:[^ ,=\n\\]++|\\[ ,=]?+)++"
_LABEL_TEXT = r"(?:[^ ,\n\\]++|\\[ ,=]?+)++"
_VALUE = r'(?:"(?:[^"\\]++|\\[\s\S])*+"|[^\s,"]++)'
_LINE = re.compile(
    rf"[ \t]*+(?!#)({_MEASUREMENT}(?:,{_KEY}={_LABEL_TEXT})*+) ++({_KEY}={_VALUE}(?:,{_KEY}={_VALUE})*+)"
    r"(?: ++(-?[0-9]{1,19}+))?[ \t\r]*+(?:\n|\Z)"
)
_NO_ITEM = re.compile(r"[ \t\r]*+(?:#|\n|\Z)")
_UNESCAPED_COMMA, _UNESCAPED_EQUALS = re.compile(r"(?<!\\),"), re.compile(r"(?<!\\)=")
_FLOAT = r"-?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+"
_FIELD = re.compile(rf"({_KEY})=(?:({_FLOAT})(?:,|\Z)|({_VALUE}),?)")
_INTEGER = re.compile(r"-?[0-9]{1,19}+i|[0-9]{1,20}+u")
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("f", "F", "false", "False", "FALSE"), False
)
_STRING_ESCAPE = re.compile(r'\\(["\\])')

_LONGEST_LINE = 4_000_000
# A quote that is never closed sends the search past the end of its line. These bound that work.
_LONGEST_STRING = 2**16
_MOST_SEARCHES_IN_VAIN = 100


def read(body: bytes) -> Items:
    check_count(body.count(b"\n", 0, -1) + 1, "lines")
    text, start, broken = body.decode("utf-8-sig", "replace"), 0, 0
    series_of = cache(_series)  # A body repeats the same few.
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if end - start > _LONGEST_LINE:
            start = end
            yield f"a line can have at most {_LONGEST_LINE} characters"
            continue
        line = _LINE.match(text, start, end + _LONGEST_STRING if broken < _MOST_SEARCHES_IN_VAIN else end)
        if line and ((stop := line.end()) == end or stop == len(text) or text[stop - 1] == "\n"):
            series, fields, timestamp = line.groups()
            yield Item(*series_of(series), _fields(fields), int(timestamp) if timestamp else UNSTATED)
            end = stop
        elif not _NO_ITEM.match(text, start):
            broken += 1
            yield f"{shown(text[start:end].strip())} is not MEASUREMENT[,LABEL=TEXT] FIELD=VALUE [TIMESTAMP]"
        start = end


def _plain(name: str) -> str:
    return name.replace("\\,", ",").replace("\\ ", " ").replace("\\=", "=")


def _series(text: str) -> tuple[str, Labels]:
    measurement, *labels = _UNESCAPED_COMMA.split(text)
    pairs = (_UNESCAPED_EQUALS.split(label, 1) for label in labels)
    name = measurement.replace("\\,", ",").replace("\\ ", " ")
    return name, tuple(sorted((_plain(key), _plain(value)) for key, value in pairs))


def _fields(text: str) -> dict[str, object]:
    return {
        _plain(key) if "\\" in key else key: float(number) if number else _value(other)
        for key, number, other in _FIELD.findall(text)
    }


def _value(text: str) -> object:
    if text[0] == '"':
        return _STRING_ESCAPE.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    if _INTEGER.fullmatch(text):
        return int(text[:-1])
    # What is left, such as NaN, is no value at all. As bytes it cannot be taken for a string.
    return _BOOLEANS[text] if text in _BOOLEANS else text.encode()
