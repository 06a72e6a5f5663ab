"""The items that every wire format is read into, and what the formats' readers share."""

import json
import re
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from softgauge.service.errors import BadInput
from softgauge.service.hub.routing import TooLarge
from softgauge.service.settings import MOST_BATCH

UNSTATED = object()
Labels = tuple[tuple[str, str], ...]

_SPACE = re.compile(r"\s*+")
_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 100, 2


class Item(NamedTuple):
    """One line, metric or value, still under the collector's own names."""

    measurement: str
    labels: Labels
    """InfluxDB calls these tags. Here a tag is a plant signal."""
    fields: dict[str, Any]
    timestamp: object
    """A count of the source's units or RFC 3339 text; UNSTATED stands for the time of arrival."""
    quality: object = UNSTATED
    """For a format that has a place of its own for it."""


Items = Iterator[Item | str]
"""Text stands for an item that cannot be read, and says why."""


def shown(value: object) -> str:
    """Short, and with nothing in it that could steer a terminal or break JSON."""
    return _SHORT.repr(value)


def check_count(count: int, what: str = "items") -> None:
    if count > MOST_BATCH:
        raise TooLarge(f"a body can have at most {MOST_BATCH} {what}; send smaller batches")


def json_documents(body: bytes) -> list[Any]:
    """One, or several in a row. A NaN or a stray byte spoils only the item that it is in."""
    with suppress(orjson.JSONDecodeError):
        return [orjson.loads(body)]
    text, documents, end = body.decode("utf-8-sig", "replace"), list[Any](), 0
    lenient = json.JSONDecoder(strict=False, parse_int=lambda digits: (int if len(digits) < 30 else float)(digits))
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            document, end = lenient.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            cause = BadInput(f"the body is not JSON ({error if isinstance(error, ValueError) else 'nested too deep'})")
            return [*documents, cause]
        documents.append(document)
        check_count(len(documents))
    return documents
