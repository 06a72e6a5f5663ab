"""The standard template of Kepware's IoT Gateway: `{"timestamp", "values": [{"id", "v", "q", "t"}]}`."""

from itertools import starmap
from typing import Any

from softgauge.service.connectors.items import UNSTATED, Item, Items, check_count, json_documents, shown
from softgauge.service.connectors.source import PLAIN_FIELD
from softgauge.service.errors import BadInput


def read(body: bytes) -> Items:
    entries: list[tuple[Any, object]] = []
    for document in json_documents(body):
        if isinstance(document, dict) and isinstance(values := document.get("values"), list):
            check_count(len(entries) + len(values))
            entries += [(entry, document.get("timestamp")) for entry in values]
        elif isinstance(document, BadInput):
            entries.append((document, None))
        else:
            entries.append((BadInput(f'{shown(document)} is not a message, which has a list of "values"'), None))
    return starmap(_item, entries)


def _item(entry: Any, published: object) -> Item | str:
    if isinstance(entry, BadInput):
        return str(entry)
    if not isinstance(entry, dict) or not isinstance(name := entry.get("id"), str):
        return f'{shown(entry)} is not a value, which has "id", "v", "q" and "t"'
    return Item(name, (), {PLAIN_FIELD: entry.get("v")}, entry.get("t", published), entry.get("q", UNSTATED))
