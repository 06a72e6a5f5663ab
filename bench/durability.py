"""kill -9 at random moments under load, on each store: python -m bench.durability [--kills 200] [--store redis]

After each restart, every acknowledged sample and lab must be there, once. At the end, every estimate
must equal, to the bit, that of a twin that never crashed. A breach ends the run with an error.
"""

import argparse
import tempfile
from contextlib import ExitStack

from bench.tables import table
from tests.crashes import crash_repeatedly
from tests.servers import RedisServer, Service


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--store", choices=["sqlite", "redis"], action="append")
    options, rows = parser.parse_args(), []
    for store in options.store or ["sqlite", "redis"]:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            url = stack.enter_context(RedisServer(folder)).url if store == "redis" else None
            # Frequent snapshots, so that kills land on those too.
            service = stack.enter_context(Service(folder, url, "--snapshot-every", 40))
            rows.append([store, options.kills, *crash_repeatedly(service, options.kills)])
    print(table(["Store", "Kills", "Samples acknowledged and kept", "Labs acknowledged and kept"], rows))


if __name__ == "__main__":
    main()
