"""From a collector's items to the hub's samples: one sample for each time, in time order."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

from softgauge.core.events import BAD, GOOD, LARGEST_VALUE
from softgauge.core.times import DAY, SECOND, format_time
from softgauge.service.clock import now, parse_time
from softgauge.service.connectors.items import UNSTATED, Item, Items, Labels, shown
from softgauge.service.connectors.quality import quality_of
from softgauge.service.connectors.source import PLAIN_FIELD, Precision, Source
from softgauge.service.errors import BadInput
from softgauge.service.hub.routing import Batch, Sample
from softgauge.service.settings import MOST_AHEAD_SECONDS, MOST_TAGS

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_EARLIEST = 365 * DAY  # A timestamp in too coarse a unit lands in January 1970.
_QUALITY_ENDINGS = ("_quality", ".quality")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+")


class _Layout(NamedTuple):
    """What the names in an item come to. A body repeats a few of these many times."""

    series: int
    """Tells one measurement and set of labels from another."""
    readings: list[tuple[str, str, str | None]]
    """A field, its tag, and the field that holds its quality."""
    quality_label: object
    fault: str | None


class _Moment(NamedTuple):
    values: dict[str, float | None]
    quality: dict[str, int]
    series: dict[str, int]
    items: dict[int, _Layout]


@dataclass
class Collected(Batch):
    """`rejected` is by item. A rejected item's other fields may still be in the samples."""

    items: int = 0
    origins: list[dict[int, _Layout]] = field(default_factory=list)

    def rejected_with(self, refused: Iterable[tuple[int, str]]) -> dict[int, str]:
        """Add the items behind the samples that the sensors refused."""
        rejected = dict(self.rejected)
        for position, reason in refused:
            items = self.origins[position].items()
            # A refused lab is named by its tag, and the inputs that came with it were used.
            named = [i for i, layout in items if any(reason.startswith(f"{tag}: ") for _, tag, _ in layout.readings)]
            for index in named or self.origins[position]:
                rejected.setdefault(index, reason)
        return dict(sorted(rejected.items()))


class Assembler:
    """For one body."""

    def __init__(self, source: Source, precision: Precision, wanted: Container[str]) -> None:
        self._source, self._precision, self._wanted, self._arrival = source, precision, wanted, now()
        self._moments: dict[int, _Moment] = {}
        self._by_timestamp: dict[int, _Moment] = {}
        self._layouts: dict[tuple[str, Labels, tuple[str, ...]], _Layout] = {}
        self._series: dict[tuple[str, Labels], int] = {}
        self._quality = lru_cache(256, typed=True)(partial(quality_of, scheme=source.quality))

    def assemble(self, items: Items) -> Collected:
        batch = Collected()
        for index, item in enumerate(items):
            batch.items += 1
            if fault := item if isinstance(item, str) else self._add(index, item):
                batch.rejected[index] = fault
        for position, (time, moment) in enumerate(sorted(self._moments.items())):
            batch.samples.append(Sample(position, time, moment.values, moment.quality))
            batch.origins.append(moment.items)
        return batch

    def _add(self, index: int, item: Item) -> str | None:
        """Gives the first fault. A reading that cannot be trusted goes in as bad, so the one before does not stand."""
        measurement, labels, fields, timestamp, stated = item
        key = measurement, labels, tuple(fields)
        layout = self._layouts.get(key) or self._layouts.setdefault(key, self._lay_out(*key))
        series, readings, quality_label, fault = layout
        if not readings:
            return fault
        if type(timestamp) is not int or not (moment := self._by_timestamp.get(timestamp)):
            try:
                time = self._time(timestamp)
            except ValueError as error:
                return f"{readings[0][1]}: timestamp {error}"
            moment = self._moments.setdefault(time, _Moment({}, {}, {}, {}))
            if type(timestamp) is int:
                self._by_timestamp[timestamp] = moment
        values, qualities, series_of, items = moment
        items[index] = layout
        stated = quality_label if stated is UNSTATED else stated
        for name, tag, quality_field in readings:
            value, quality = fields.get(name), GOOD
            try:
                if quality_field or stated is not UNSTATED:
                    said = fields[quality_field] if quality_field else stated
                    quality = self._quality(None if isinstance(said, (list, dict)) else said)
                if quality == BAD:
                    value = None
                elif type(value) is not float or not -LARGEST_VALUE < value < LARGEST_VALUE:
                    value = self._number(value, tag)
                if series_of.setdefault(tag, series) != series and values[tag] != value and tag in self._wanted:
                    series_of[tag] = -1
                    raise BadInput("two series give it different values at one time; tell them apart with a name")
            except BadInput as error:
                value, fault = None, fault or f"{tag}: {error}"
                series_of.setdefault(tag, series)
            values[tag] = value
            if value is not None and quality != GOOD:
                qualities[tag] = quality
            elif qualities:
                qualities.pop(tag, None)
        return fault

    def _lay_out(self, measurement: str, labels: Labels, fields: tuple[str, ...]) -> _Layout:
        if not 0 < len(fields) <= MOST_TAGS:
            return _Layout(0, [], UNSTATED, f"{shown(measurement)} must have 1 to {MOST_TAGS} fields")
        quality_label = next((text for key, text in labels if self._holds_quality(key)), UNSTATED)
        others = tuple(label for label in labels if not self._holds_quality(label[0]))
        series = self._series.setdefault((measurement, others), len(self._series))
        shared, present = next(filter(self._holds_quality, fields), None), set(fields)
        own = {
            name[:-8]: name
            for name in fields
            if name[-8:].lower() in _QUALITY_ENDINGS and name[:-8] in present and name not in self._wanted
        }
        qualities, by_label = {shared, *own.values()}, dict(labels)
        readings, fault = [], None
        # A quality that comes with no value is about the series itself.
        for name in [name for name in fields if name not in qualities] or [PLAIN_FIELD]:
            try:
                if tag := self._source.tag_of(measurement, by_label, name):
                    readings.append((name, tag, own.get(name, shared)))
            except BadInput as error:
                fault = fault or str(error)
        if len({tag for _, tag, _ in readings}) < len(readings):
            return _Layout(
                0, [], UNSTATED, f"two fields of {shown(measurement)} give one tag; put {{field}} in the name"
            )
        return _Layout(series, readings, quality_label, fault)

    def _holds_quality(self, name: str) -> bool:
        if self._source.quality_field:
            return name == self._source.quality_field
        return name.lower() == "quality" and name not in self._wanted  # A product's quality may be a tag.

    def _number(self, value: Any, tag: str) -> float | None:
        number = float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else value
        if isinstance(number, int | float):
            if -LARGEST_VALUE < number < LARGEST_VALUE:
                return float(number)
            raise BadInput(f"{shown(value)} is not a finite number below {LARGEST_VALUE:g}")
        if isinstance(value, bytes):
            raise BadInput(f"{shown(value.decode())} is not a number, a boolean or a quoted string")
        if tag in self._wanted:
            raise BadInput(f"{shown(value)} is not a number")
        return None  # Plants have text tags too, and no sensor reads this one.

    def _time(self, timestamp: object) -> int:
        if timestamp is UNSTATED:
            return self._arrival
        if type(timestamp) is int:
            time = timestamp * _NANOSECONDS[self._precision] // 1000
        elif isinstance(timestamp, str) and not (timestamp.isdecimal() and len(timestamp) < 20):
            time = parse_time(timestamp[:64])
        elif isinstance(timestamp, str):
            return self._time(int(timestamp))
        elif isinstance(timestamp, float) and abs(timestamp) < LARGEST_VALUE:
            time = round(timestamp * _NANOSECONDS[self._precision] / 1000)
        else:
            raise ValueError("is missing" if timestamp is None else f"{shown(timestamp)} is not a number")
        if _EARLIEST <= time <= self._arrival + MOST_AHEAD_SECONDS * SECOND:
            return time
        when = "before 1971" if time < _EARLIEST else f"in the future: the service's clock says {format_time(now())}"
        raise ValueError(f"{shown(timestamp)} is {when} (precision is {self._precision})")
