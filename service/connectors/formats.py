"""The wire formats that collectors speak. A new one is a file and a row here."""

from collections.abc import Callable, Container
from typing import NamedTuple

from softgauge.service.connectors import kepware, line_protocol, telegraf
from softgauge.service.connectors.assembly import Assembler, Collected
from softgauge.service.connectors.items import Items
from softgauge.service.connectors.source import Precision, Source


class Format(NamedTuple):
    title: str
    path: str
    items: Callable[[bytes], Items]
    precision: Precision
    media_type: str = "application/json"
    status: int = 200

    def read(self, body: bytes, source: Source, wanted: Container[str]) -> Collected:
        """`wanted` holds the tags that sensors read."""
        return Assembler(source, source.precision or self.precision, wanted).assemble(self.items(body))


FORMATS = {
    "influx": Format("InfluxDB line protocol", "/api/v2/write", line_protocol.read, "ns", "text/plain", 204),
    "telegraf": Format("Telegraf JSON", "/v1/telegraf", telegraf.read, "s"),
    "kepware": Format("Kepware IoT Gateway JSON", "/v1/kepware", kepware.read, "ms"),
}
