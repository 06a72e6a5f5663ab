"""Time each collector's format through HTTP, beside POST /v1/samples, for a sensor with 20 inputs.

Run: python -m bench.collectors [--rows N] [--repeats N]
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from bench.tables import table
from softgauge.core.times import format_time
from softgauge.service.connectors.formats import FORMATS
from tests.plants import Plant, recent_plant, spec
from tests.servers import Service
from tests.service.connectors.wire import WRITERS, Reading, readings_of

TAGS = [f"T{number}" for number in range(20)]


def wide_lines(readings: list[Reading]) -> str:
    rows = groupby(readings, lambda reading: reading.time)
    return "".join(f"unit {','.join(f'{r.tag}={r.value}' for r in row)} {time * 1000}\n" for time, row in rows)


def bodies(plant: Plant, rows: int) -> Iterator[tuple[str, str, str]]:
    readings = readings_of(plant, 0, rows)
    yield "`/v1/samples`, a sample per time", "/v1/samples", json.dumps(plant.items(0, rows))
    singles = [{"time": format_time(r.time), "values": {r.tag: r.value}} for r in readings]
    yield "`/v1/samples`, a sample per value", "/v1/samples", json.dumps(singles)
    yield f"{FORMATS['influx'].title}, a line per time", FORMATS["influx"].path, wide_lines(readings)
    for name, wire in FORMATS.items():
        yield f"{wire.title}, an item per value with its quality", wire.path, WRITERS[name](readings)


def medians(service: Service, plant: Plant, rows: int, repeats: int) -> dict[str, str]:
    """Of one request, with its commit to SQLite. In turns, so that a busy moment does not fall on one format."""
    seconds = defaultdict(list)
    for name, path, body in list(bodies(plant, rows)) * repeats:
        service.call("PUT", "/v1/sensors/s", spec(inputs=TAGS))
        content, started = body.encode(), time.perf_counter()
        service.http.post(path, content=content).raise_for_status()
        seconds[name].append(time.perf_counter() - started)
        assert service.get("/v1/sensors/s")["counts"]["samples"] == rows
        service.call("DELETE", "/v1/sensors/s")
    return {name: f"{statistics.median(taken) * 1000:.1f} ms" for name, taken in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2500, help="times in the larger body")
    parser.add_argument("--repeats", type=int, default=5, help="of the larger body; the smaller gets 20 times as many")
    arguments = parser.parse_args()
    narrow = recent_plant(arguments.rows)
    plant = Plant(narrow.inputs.repeat(7, axis=1)[:, : len(TAGS)], narrow.truth, narrow.labs, TAGS, narrow.start)
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        small = medians(service, plant, 1, 20 * arguments.repeats)
        large = medians(service, plant, arguments.rows, arguments.repeats)
    rows = [
        (name, small[name], large[name], f"{len(body) / 1e6:.1f} MB") for name, _, body in bodies(plant, arguments.rows)
    ]
    print(table(["Body", f"{len(TAGS)} values", f"{arguments.rows * len(TAGS):,} values", "Size of the larger"], rows))


if __name__ == "__main__":
    main()
