"""Times each wire format through HTTP beside POST /v1/samples: `python -m tests.service.connectors.timing`."""

import json
import statistics
import tempfile
import time
from itertools import groupby

from softgauge.core.times import format_time
from softgauge.service.connectors.formats import FORMATS
from tests.plants import Plant, recent_plant, spec
from tests.servers import Service
from tests.service.connectors.wire import WRITERS, readings_of

TAGS = [f"T{number}" for number in range(20)]


def wide_lines(readings):
    rows = groupby(readings, lambda reading: reading.time)
    return "".join(f"unit {','.join(f'{r.tag}={r.value}' for r in row)} {time * 1000}\n" for time, row in rows)


def bodies(plant, start, stop):
    readings = readings_of(plant, start, stop)
    yield "samples", "/v1/samples", json.dumps(plant.items(start, stop))
    singles = [{"time": format_time(r.time), "values": {r.tag: r.value}} for r in readings]
    yield "samples, one per reading", "/v1/samples", json.dumps(singles)
    yield "influx, a line per time", "/api/v2/write", wide_lines(readings)
    yield from ((name, wire.path, WRITERS[name](readings)) for name, wire in FORMATS.items())


def main():
    narrow = recent_plant(9000)
    plant = Plant(narrow.inputs.repeat(7, axis=1)[:, : len(TAGS)], narrow.truth, narrow.labs, TAGS, narrow.start)
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        for rows, repeats in ((1, 100), (2500, 5)):
            seconds, sizes = {}, {}
            for _ in range(repeats):
                for name, path, body in bodies(plant, 0, rows):
                    service.call("PUT", "/v1/sensors/s", spec(inputs=TAGS))
                    content, started = body.encode(), time.perf_counter()
                    service.http.post(path, content=content).raise_for_status()
                    seconds.setdefault(name, []).append(time.perf_counter() - started)
                    assert service.get("/v1/sensors/s")["counts"]["samples"] == rows
                    service.call("DELETE", "/v1/sensors/s")
                    sizes[name] = len(content)
            for name, taken in seconds.items():
                median = statistics.median(taken) * 1000
                print(f"{rows * len(TAGS):6} readings  {name:24} {sizes[name] / 1000:8.1f} kB {median:8.1f} ms")


if __name__ == "__main__":
    main()
