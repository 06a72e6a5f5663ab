"""The OPC UA bridge's command."""

import logging
import signal
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from softgauge.service.cli.command import Output, say
from softgauge.service.client import Client, ServiceAway
from softgauge.service.errors import BadInput, Failure


def opcua(
    config: Annotated[Path, Argument(help="A TOML file that names the server and its nodes.")],
    client: Client,
    write: Annotated[bool, Option("--write", help="Write estimates to the nodes that the file names.")] = False,
) -> Output:
    """Feed the service from an OPC UA server, until stopped."""
    import asyncio

    from softgauge.core.times import SECOND
    from softgauge.service.connectors.opcua.config import read_config

    settings = read_config(config)
    if write and not settings.write:
        raise BadInput(f"--write needs a [write.SENSOR] table in {config}")
    if not find_spec("asyncua"):
        raise Failure("this needs the opcua extra: pip install 'softgauge[opcua]'")
    from softgauge.service.connectors.opcua.bridge import Bridge

    with suppress(ServiceAway):  # A wrong --url or --token stops the command; an outage does not.
        client.call("GET", "/v2", timeout=settings.timeout / SECOND)
    bridge = Bridge(settings, client, write)
    if settings.write and not write:
        say("nothing will be written to the server without --write")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("softgauge").setLevel(logging.INFO)
    # asyncua logs whole requests, and a traceback for each lost connection.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)

    async def run() -> dict[str, int]:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        return await bridge.run(stop)

    return Output(asyncio.run(run()))
