"""Samples on their way to the service."""

import asyncio
import re
from collections import deque
from collections.abc import Mapping

import orjson

from softgauge.core.events import GOOD, UNCERTAIN
from softgauge.core.times import format_time
from softgauge.service.client import Client
from softgauge.service.connectors.opcua.faults import Faults
from softgauge.service.errors import Failure

Reading = tuple[float | None, int]
"""A value, which is None if it is bad, and its quality."""

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]++Z")  # In a reason, it would make each rejection a new fault.
_BATCH_BYTES = 2**20
_OVERHEAD_BYTES = 50  # Of a bytes object in a deque


class Outbox:
    """In memory and in order. Past its bound, the oldest samples go."""

    def __init__(self, service: Client, most_bytes: float, faults: Faults) -> None:
        self.sent = self.rejected = self.dropped = 0
        self.filled = asyncio.Event()
        self._service, self._most_bytes, self._faults = service, most_bytes, faults
        self._waiting: deque[bytes] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, time: int, readings: Mapping[str, Reading]) -> None:
        values = {tag: value for tag, (value, _) in readings.items()}
        doubts = {tag: "uncertain" if q == UNCERTAIN else "bad" for tag, (_, q) in readings.items() if q != GOOD}
        # A copy, since orjson's own result holds on to a much larger buffer.
        sample = bytes(memoryview(orjson.dumps({"time": format_time(time), "values": values, "quality": doubts})))
        self._waiting.append(sample)
        self._bytes += len(sample) + _OVERHEAD_BYTES
        self._trim()
        self.filled.set()

    async def send(self, seconds: float) -> bool:
        """Send all that waits. False if the service did not take it; sending it again is safe."""
        while self._waiting:
            batch, left = [self._take()], self._bytes - _BATCH_BYTES
            while self._waiting and self._bytes > left:
                batch.append(self._take())
            try:
                body = b"[" + b",".join(batch) + b"]"
                reply = await asyncio.to_thread(
                    self._service.call, "POST", "/v1/samples", content=body, timeout=seconds
                )
            except (Failure, asyncio.CancelledError) as error:
                self._waiting.extendleft(reversed(batch))
                self._bytes += sum(len(sample) + _OVERHEAD_BYTES for sample in batch)
                self._trim()
                if not isinstance(error, Failure):
                    raise
                self._faults.note("sending samples", str(error))
                return False
            self.sent, self.rejected = self.sent + reply["accepted"], self.rejected + len(reply["rejected"])
            self._faults.note("sending samples", None)
            reason = reply["rejected"][0]["reason"] if reply["rejected"] else None
            self._faults.note("rejected samples", reason and _TIME.sub("...", reason))
        self._faults.note("the buffer", None)
        self.filled.clear()
        return True

    def _take(self) -> bytes:
        self._bytes -= len(self._waiting[0]) + _OVERHEAD_BYTES
        return self._waiting.popleft()

    def _trim(self) -> None:
        while self._bytes > self._most_bytes and len(self._waiting) > 1:
            self._take()
            self.dropped += 1
            self._faults.note("the buffer", "full, so the oldest samples are being dropped (buffer_mib)")
