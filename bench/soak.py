"""The service's memory and its store's size over a long feed: python -m bench.soak [--samples 5000000]

One sensor at its default settings gets one-minute samples, and a lab every eight hours. Linux only.
"""

import argparse
import tempfile
from pathlib import Path

import orjson
from prometheus_client.parser import text_string_to_metric_families

from bench.tables import table
from softgauge.core.times import MINUTE
from softgauge.service.clock import now
from tests.plants import Plant, lab_body, spec
from tests.servers import Service

LAB_EVERY = 480


def resident_megabytes(service: Service) -> float:
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return next(f.samples[0].value for f in families if f.name == "process_resident_memory_bytes") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5_000_000)
    batches = -(-parser.parse_args().samples // LAB_EVERY)
    plant, rows = Plant.simulate(batches * LAB_EVERY, start=(now() // MINUTE - batches * LAB_EVERY) * MINUTE), []
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        service.call("PUT", "/v1/sensors/s", spec())
        for batch in range(batches):
            row = batch * LAB_EVERY
            service.call("POST", "/v1/samples", content=orjson.dumps(plant.items(row, row + LAB_EVERY)))
            service.call("PUT", f"/v1/sensors/s/labs/{batch}", lab_body(plant.lab(row)))
            if (batch + 1) * 10 // batches > batch * 10 // batches:
                counts = service.get("/v1/sensors/s")["counts"]
                stored = sum(file.stat().st_size for file in Path(folder).glob("store.db*")) / 1e6
                rows.append([counts["samples"], counts["labs"], round(resident_megabytes(service)), round(stored)])
    print(table(["Samples", "Labs", "Resident memory, MB", "SQLite files, MB"], rows))


if __name__ == "__main__":
    main()
