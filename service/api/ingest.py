"""The one way from a body, in any format, to the hub."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from softgauge.service.hub.hub import Hub
from softgauge.service.hub.routing import Batch, Routed, Routes
from softgauge.service.settings import Caller

B = TypeVar("B", bound=Batch)
_INLINE_BYTES = 100_000  # Larger bodies are read off the event loop.


async def routed(hub: Hub, size: int, read: Callable[[Routes], B], caller: Caller) -> tuple[B, Routed]:
    """Read a body of this size and split it among the sensors, ready for `Hub.ingest`."""
    routes = hub.routes

    def work() -> tuple[B, Routed]:
        batch = read(routes)
        return batch, routes.split(batch.samples, caller.name)

    return work() if size < _INLINE_BYTES else await asyncio.to_thread(work)
