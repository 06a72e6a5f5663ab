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
    rf"[ \t]*+({_MEASUREMENT})((?:,{_KEY}={_LABEL_TEXT})*+) ++({_KEY}={_VALUE}(?:,{_KEY}={_VALUE})*+)"
    r"(?: ++(-?[0-9]{1,19}+))?[ \t\r]*+(?:\n|\Z)"
)
_NO_ITEM = re.compile(r"[ \t\r]*+(?:#|\n|\Z)")
_LABEL = re.compile(rf",({_KEY})=({_LABEL_TEXT})")
_FIELD = re.compile(rf"({_KEY})=(?:(-?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+)(?:,|\Z)|({_VALUE}),?)")
_INTEGER = re.compile(r"-?[0-9]{1,19}+i|[0-9]{1,20}+u")
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), True) | dict.fromkeys(
    ("f", "F", "false", "False", "FALSE"), False
)
_STRING_ESCAPE = re.compile(r'\\(["\\])')

# A quote that is never closed sends the search past the end of its line. These bound that work.
_LONGEST_STRING = 2**16
_MOST_SEARCHES_IN_VAIN = 100


def read(body: bytes) -> Items:
    check_count(body.count(b"\n", 0, -1) + 1, "lines")
    text, start, broken = body.decode("utf-8-sig", "replace"), 0, 0
    labels_of = cache(_labels)  # A body repeats the same few series.
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if not _NO_ITEM.match(text, start):
            reach = end + _LONGEST_STRING if broken < _MOST_SEARCHES_IN_VAIN else end
            line = _LINE.match(text, start, reach)
            if line and (line.end() == len(text) or text[line.end() - 1] == "\n"):
                measurement, labels, fields, timestamp = line.groups()
                name = measurement.replace("\\,", ",").replace("\\ ", " ")
                yield Item(name, labels_of(labels), _fields(fields), int(timestamp) if timestamp else UNSTATED)
                end = line.end()
            else:
                broken += 1
                yield f"{shown(text[start:end].strip())} is not MEASUREMENT[,LABEL=TEXT] FIELD=VALUE [TIMESTAMP]"
        start = end


def _plain(name: str) -> str:
    return name.replace("\\,", ",").replace("\\ ", " ").replace("\\=", "=")


def _labels(text: str) -> Labels:
    return tuple(sorted((_plain(key), _plain(value)) for key, value in _LABEL.findall(text)))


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
