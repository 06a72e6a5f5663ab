"""Readings written as each collector writes them."""

import json
from typing import NamedTuple

from softgauge.service.connectors.formats import FORMATS
from softgauge.service.connectors.source import Source

GOOD_TEXT = "The operation succeeded. StatusGood (0x0)"
BAD_TEXT = "Communication with the data source is defined, but not established. StatusBadNoCommunication (0x80310000)"


class Reading(NamedTuple):
    tag: str
    time: int
    value: object
    good: bool = True


def escaped(name):
    return name.replace(",", r"\,").replace(" ", r"\ ").replace("=", r"\=")


def influx(readings):
    return "".join(
        rf"opcua,id=ns\=2;s\={escaped(tag)} {escaped(tag)}={json.dumps(value)},"
        f'Quality="{GOOD_TEXT if good else BAD_TEXT}" {time * 1000}\n'
        for tag, time, value, good in readings
    )


def telegraf(readings):
    metrics = [
        {
            "fields": {tag: value, "Quality": GOOD_TEXT if good else BAD_TEXT},
            "name": "opcua",
            "tags": {"host": "edge", "id": f"ns=2;s={tag}"},
            "timestamp": time // 10**6,
        }
        for tag, time, value, good in readings
    ]
    return json.dumps({"metrics": metrics})


def kepware(readings):
    values = [{"id": tag, "v": value, "q": good, "t": time // 1000} for tag, time, value, good in readings]
    return json.dumps({"timestamp": 1, "values": values})


WRITERS = {"influx": influx, "telegraf": telegraf, "kepware": kepware}


def read(format, body, wanted=(), **settings):
    return FORMATS[format].read(body.encode() if isinstance(body, str) else body, Source(**settings), set(wanted))


def readings_of(plant, start, stop):
    rows = range(start, stop)
    return [
        Reading(tag, plant.time(row), value)
        for row in rows
        for tag, value in zip(plant.tags, plant.inputs[row].tolist(), strict=True)
    ]
