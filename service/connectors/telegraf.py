"""Telegraf's JSON: `{"metrics": [{"name", "tags", "fields", "timestamp"}]}`, or bare metrics one after another."""

from typing import Any

from softgauge.service.connectors.items import Item, Items, check_count, json_documents, shown
from softgauge.service.errors import BadInput


def read(body: bytes) -> Items:
    metrics: list[Any] = []
    for document in json_documents(body):
        inner = document.get("metrics", document) if isinstance(document, dict) else document
        metrics += inner if isinstance(inner, list) else [document]
    check_count(len(metrics))
    return map(_item, metrics)


def _item(metric: Any) -> Item | str:
    if isinstance(metric, BadInput):
        return str(metric)
    if not isinstance(metric, dict) or not isinstance(fields := metric.get("fields"), dict):
        return f'{shown(metric)} is not a metric, which has "name", "fields" and "timestamp"'
    name, labels = metric.get("name", ""), metric.get("tags") or {}
    if not isinstance(name, str) or not isinstance(labels, dict) or set(map(type, labels.values())) - {str}:
        return f'{shown(metric)}: "name" must be text, and "tags" an object of texts'
    return Item(name, tuple(sorted(labels.items())), fields, metric.get("timestamp"))
